//! An ELF file together with its debug info.

use std::path::Path;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};

use rayon::prelude::*;

use crate::binary::{Elf, Image};
use crate::dwarf::{self, DebugInfo};
use crate::error::{Error, Result};
use crate::observer::Observer;
use crate::program::{Body, FunctionIndex, FunctionKey, Program, Scheme};

/// Machine code whose functions are decoded, and given source locations, on demand.
pub struct Binary {
    pub(crate) image: Image,
    pub(crate) debug: Option<DebugInfo>,
    /// Hashes and counts do not need locations, so faulty debug info does not prevent them.
    debug_fault: OnceLock<Error>,
}

impl Binary {
    /// Opens an executable or a shared library. `debug_file` is its separate debug file, if that
    /// cannot be found by debuglink or build ID.
    pub fn open(
        path: impl AsRef<Path>,
        debug_file: Option<&Path>,
        observer: &dyn Observer,
    ) -> Result<Self> {
        Self::new(Elf::open(path.as_ref())?, debug_file, observer)
    }

    pub(crate) fn new(
        elf: Elf,
        debug_file: Option<&Path>,
        observer: &dyn Observer,
    ) -> Result<Self> {
        let (debug, image) = rayon::join(
            || DebugInfo::load(&elf, debug_file, observer),
            || image(elf.clone(), debug_file),
        );
        let (debug, debug_fault) = match debug {
            Err(error) if debug_file.is_none() => (None, error.into()),
            debug => (debug?, OnceLock::new()),
        };
        let image = image?;
        if let Some(version) = image.unsupported_map_version {
            observer.warn(&format!(
                "{}: its address map has version {version}, and only 2 to 5 are read; recovering blocks by decoding",
                elf.name
            ));
        }
        if let Some(share) = image.undiscovered_share() {
            observer.warn(&format!(
                "{}: {:.0}% of its code has neither symbols nor unwind tables and is left out; \
                 give an unstripped copy, or its debug file with --debug-file",
                elf.name,
                100.0 * share
            ));
        }
        Ok(Self { image, debug, debug_fault })
    }

    /// What messages call it.
    pub(crate) fn name(&self) -> &str {
        &self.image.elf.name
    }

    /// The key of each of the image's routines.
    pub(crate) fn roster(&self) -> Vec<FunctionKey> {
        FunctionKey::list(
            self.image.routines().iter().map(|routine| (&routine.name, &routine.unit)),
        )
    }

    /// A routine's instructions, with whatever locations they have.
    pub(crate) fn body(&self, index: FunctionIndex) -> Result<Body> {
        let mut body = self.image.decode(index)?;
        if let Some(Err(error)) = self.debug.as_ref().map(|debug| debug.annotate(&mut body)) {
            self.debug_fault.get_or_init(|| error);
        }
        Ok(body)
    }

    /// What was wrong with the debug info that has been read so far.
    pub(crate) fn debug_fault(&self) -> Option<&Error> {
        self.debug_fault.get()
    }

    pub(crate) fn warn_of_debug_fault(&self, observer: &dyn Observer) {
        if let Some(error) = self.debug_fault() {
            observer.warn(&format!("{error} (going on without source locations)"));
        }
    }

    /// All functions that can be decoded, with `portable` hashes.
    pub(crate) fn program(&self, observer: &dyn Observer) -> Program {
        let (done, total) = (AtomicU64::new(0), self.image.routines().len());
        let describe = |index: usize| {
            let done = done.fetch_add(1, Ordering::Relaxed) + 1;
            if done % 256 == 0 || done == total as u64 {
                observer.progress("decoding", done, total as u64);
            }
            Ok(self.body(index.into())?.describe(Scheme::Portable))
        };
        let results: Vec<Result<_>> = (0..total).into_par_iter().map(describe).collect();
        let functions = results.into_iter().filter_map(|result| {
            result.inspect_err(|error| observer.warn(&format!("{error}; it is left out"))).ok()
        });
        let program = self.image.program(functions.collect());
        self.warn_of_debug_fault(observer);
        program
    }
}

/// The image of a file. A stripped one takes its symbols from its separate debug file, if any.
pub fn image(mut elf: Elf, debug_file: Option<&Path>) -> Result<Image> {
    // Loading the debug info is what warns about a debug file that does not fit.
    if elf.section_named(".symtab").is_none()
        && let Ok(Some(debug)) = dwarf::separate_debug_file(&elf, debug_file, &())
    {
        elf.symbols = debug.symbols;
    }
    Image::new(elf)
}
