//! Compiles IR in the ways that show which locations LLVM merges or drops, and where.

use std::ffi::{CStr, c_char, c_void};
use std::sync::{Mutex, PoisonError};

use inkwell::context::Context;
use inkwell::module::Module;
use llvm_sys::prelude::LLVMModuleRef;
use llvm_sys::target_machine::LLVMTargetMachineRef;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use super::codegen::{STACK_BYTES, may_outline};
use super::facts::Text;
use super::worker::Job;
use super::{Generate, module};
use crate::error::{Error, Result};
use crate::observer::Observer;
use crate::program::{Body, Name};

/// The tracer gives a lost location line 0, and as its column this plus the pass's number.
const FIRST_TAG: u32 = 0x8000;

/// What the shim says of a function that has a body.
#[repr(C)]
struct Definition {
    name: Text,
    /// Its `DICompileUnit`, or null.
    unit: *const c_void,
    unit_name: Text,
    producer: Text,
    for_profiling: bool,
    optnone: bool,
}

type OnText = extern "C" fn(&mut Vec<Name>, Text);

// The contexts that these take are opaque to the shim, which only hands them back.
#[allow(improper_ctypes)]
unsafe extern "C" {
    safe fn blockmark_set_location_options(pick: bool, flow_sensitive: bool, first_tag: u32);
    safe fn blockmark_traced_passes(names: &mut Vec<Name>, add: OnText);
    fn blockmark_optimise(
        machine: LLVMTargetMachineRef,
        module: LLVMModuleRef,
        passes: *const c_char,
        errors: &mut Vec<Name>,
        add: OnText,
    );
    fn blockmark_keep_functions(
        module: LLVMModuleRef,
        census: &mut Census,
        keep: extern "C" fn(&mut Census, &Definition) -> bool,
    );
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Mode {
    Plain,
    /// With `-pick-merged-source-locations`.
    Picking,
    /// After each pass, locations that it lost are tagged; see [`Compiled::culprit`]. Later passes
    /// can treat a tag differently from no location, so only the tags are to be trusted.
    Tracing,
}

/// Optimises a module and generates its code.
#[derive(Serialize, Deserialize)]
pub struct Compile {
    pub generate: Generate,
    /// A pipeline as `opt -passes` takes it.
    pub passes: Option<String>,
    pub fs_discriminators: bool,
    pub mode: Mode,
    /// The functions whose code is wanted, if not all.
    pub only: Option<Vec<Name>>,
}

#[derive(Serialize, Deserialize)]
pub struct Compiled {
    pub bodies: Vec<Body>,
    /// Those that have a function left after optimisation.
    pub units: Vec<CompileUnit>,
    /// The first stands for the input.
    traced_passes: Vec<Name>,
}

#[derive(Serialize, Deserialize)]
pub struct CompileUnit {
    pub name: Name,
    pub producer: String,
    /// Whether it was built with `-fdebug-info-for-profiling`.
    pub for_profiling: bool,
    pub functions: Vec<Name>,
}

/// What lost a location.
pub enum Culprit {
    Input,
    Pass(Name),
}

impl Compiled {
    /// Reads a tag that [`Mode::Tracing`] left.
    pub fn culprit(&self, line: u32, column: u32) -> Option<Culprit> {
        match column.checked_sub(FIRST_TAG).filter(|_| line == 0)? {
            0 => Some(Culprit::Input),
            number => self.traced_passes.get(number as usize).cloned().map(Culprit::Pass),
        }
    }
}

impl Job for Compile {
    const NAME: &'static str = "compile";
    type Output = Compiled;

    fn run(mut self, observer: &dyn Observer) -> Result<Compiled> {
        // LLVM's options are global, which matters where jobs share a process.
        static OPTIONS: Mutex<()> = Mutex::new(());
        let _alone = OPTIONS.lock().unwrap_or_else(PoisonError::into_inner);
        let first_tag = if self.mode == Mode::Tracing { FIRST_TAG } else { 0 };
        blockmark_set_location_options(
            self.mode == Mode::Picking,
            self.fs_discriminators,
            first_tag,
        );
        let prepared = std::thread::scope(|scope| {
            let thread = std::thread::Builder::new().stack_size(STACK_BYTES);
            let handle =
                thread.spawn_scoped(scope, || self.prepare(observer)).map_err(Error::tool)?;
            handle.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        });
        let compiled = prepared.and_then(|units| {
            let bodies = self.generate.run(observer)?.bodies;
            let mut traced_passes = Vec::new();
            blockmark_traced_passes(&mut traced_passes, push_text);
            Ok(Compiled { bodies, units, traced_passes })
        });
        blockmark_set_location_options(false, false, 0);
        compiled
    }
}

impl Compile {
    /// Replaces the IR with what the code generator is to see.
    fn prepare(&mut self, observer: &dyn Observer) -> Result<Vec<CompileUnit>> {
        let context = Context::create();
        let (module, machine) = module::load(&context, &self.generate.ir, &self.generate.options)?;
        let passes = self.passes.as_deref().map(std::ffi::CString::new).transpose();
        let passes = passes.map_err(Error::usage)?;
        let mut errors = Vec::new();
        // SAFETY: the machine, the module and the string are alive, and the shim keeps no pointer.
        unsafe {
            let passes = passes.as_deref().map_or(std::ptr::null(), CStr::as_ptr);
            blockmark_optimise(
                machine.as_mut_ptr(),
                module.as_mut_ptr(),
                passes,
                &mut errors,
                push_text,
            );
        }
        if let Some(error) = errors.first() {
            return Err(Error::usage(format_args!("LLVM cannot run these --passes ({error})"))
                .advise("give a pipeline that `opt -passes` takes, such as 'default<O2>'"));
        }
        // The machine outliner needs to see every function.
        let census = Census::take(&module, self.only.as_deref().filter(|_| !may_outline(&module)));
        if passes.is_some() && census.optnone > 0 && census.optimisable == 0 {
            observer.warn(
                "--passes changes nothing, since every function is optnone; emit the IR with \
                 -O2 -Xclang -disable-llvm-passes in place of -O0",
            );
        }
        if passes.is_some() || self.only.is_some() || self.mode == Mode::Tracing {
            // A buffer can end with a NUL that is no part of the bitcode, which is whole words.
            let bitcode = module.write_bitcode_to_memory();
            self.generate.ir = bitcode.as_slice().as_chunks::<4>().0.concat();
        }
        Ok(census.units)
    }
}

extern "C" fn push_text(names: &mut Vec<Name>, text: Text) {
    names.push(text.lossy().into());
}

#[derive(Default)]
struct Census {
    wanted: Option<FxHashSet<Name>>,
    units: Vec<CompileUnit>,
    positions: FxHashMap<*const c_void, usize>,
    optnone: usize,
    optimisable: usize,
}

impl Census {
    /// Lists the module's units, and empties the functions that are not `wanted`.
    fn take(module: &Module<'_>, wanted: Option<&[Name]>) -> Self {
        let wanted = wanted.map(|names| names.iter().cloned().collect());
        let mut census = Self { wanted, ..Self::default() };
        // SAFETY: the module is alive, and `Definition` has the layout that the shim gives it.
        unsafe { blockmark_keep_functions(module.as_mut_ptr(), &mut census, Self::count) };
        census
    }

    extern "C" fn count(&mut self, function: &Definition) -> bool {
        let name = Name::from(function.name.lossy().trim_start_matches('\u{1}'));
        *if function.optnone { &mut self.optnone } else { &mut self.optimisable } += 1;
        if !function.unit.is_null() {
            let position = *self.positions.entry(function.unit).or_insert_with(|| {
                self.units.push(CompileUnit {
                    name: function.unit_name.lossy().into(),
                    producer: function.producer.lossy().into(),
                    for_profiling: function.for_profiling,
                    functions: Vec::new(),
                });
                self.units.len() - 1
            });
            self.units[position].functions.push(name.clone());
        }
        self.wanted.as_ref().is_none_or(|wanted| wanted.contains(&name))
    }
}
