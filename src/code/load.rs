//! Hashes inputs of any kind into one program.

use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::input::parse;
use super::{Binary, Input, Ir};
use crate::binary::Elf;
use crate::error::{Error, Result};
use crate::files::Bytes;
use crate::llvm::{self, CodegenOptions, Generate, worker};
use crate::observer::Observer;
use crate::program::{Program, Scheme};

/// How to hash CODE.
#[derive(Clone, Debug, Default, clap::Args)]
#[command(about = None, long_about = None)]
#[non_exhaustive]
pub struct LoadOptions {
    /// The hash scheme [default: stable for IR, portable for machine code, a table's own]
    #[arg(long, ignore_case = true)]
    pub scheme: Option<Scheme>,
    /// Hash an object's embedded bitcode in place of its machine code
    #[arg(long)]
    pub ir: bool,
    /// The separate debug file of the binary, if it cannot be found by debuglink or build ID
    #[arg(long, value_name = "FILE")]
    pub debug_file: Option<PathBuf>,
    /// How IR is compiled.
    #[command(flatten)]
    pub codegen: CodegenOptions,
}

impl LoadOptions {
    /// The defaults, with this scheme.
    pub fn with_scheme(scheme: Scheme) -> Self {
        Self { scheme: Some(scheme), ..Self::default() }
    }
}

/// Hashes LLVM IR, ELF files, archives and hash tables into one program.
pub fn load(
    paths: &[impl AsRef<Path>],
    options: &LoadOptions,
    observer: &dyn Observer,
) -> Result<Program> {
    load_inputs(open_all(paths, options, observer)?, options, observer)
}

/// Opens each path, and takes an object's bitcode where the options call for that.
pub fn open_all(
    paths: &[impl AsRef<Path>],
    options: &LoadOptions,
    observer: &dyn Observer,
) -> Result<Vec<Input>> {
    parse_all(paths, Bytes::open, options, observer)
}

/// As [`open_all`], with each path's bytes from `read`.
pub fn parse_all(
    paths: &[impl AsRef<Path>],
    read: impl Fn(&Path) -> Result<Bytes>,
    options: &LoadOptions,
    observer: &dyn Observer,
) -> Result<Vec<Input>> {
    let wants_ir =
        options.ir || matches!(options.scheme, Some(Scheme::Stable | Scheme::StableCumulative));
    let mut inputs = Vec::new();
    for path in paths {
        for input in parse(read(path.as_ref())?, path.as_ref(), observer)? {
            match input {
                Input::Elf(elf) if wants_ir => {
                    inputs.extend(embedded_ir(&elf)?.into_iter().map(Input::Ir))
                }
                input => inputs.push(input),
            }
        }
    }
    inputs.retain(Input::may_hold_code);
    if inputs.is_empty() {
        let names: Vec<_> = paths.iter().map(|path| path.as_ref().display().to_string()).collect();
        return Err(no_functions().in_file(names.join(", ")));
    }
    Ok(inputs)
}

fn embedded_ir(elf: &Elf) -> Result<Vec<Ir>> {
    let modules = Ir::embedded_in(elf)?;
    if modules.is_empty() && elf.has_code() {
        return Err(Error::mismatch(
            "it has no embedded bitcode, which --ir and the stable schemes need",
        )
        .in_file(&elf.name)
        .advise("use --scheme portable, or give its IR (clang -emit-llvm, rustc --emit=llvm-bc)"));
    }
    Ok(modules)
}

fn no_functions() -> Error {
    Error::mismatch("no function that can be hashed was found")
        .advise("give the file that holds the code, not a debug file, a header or gcc's LTO output")
}

/// The scheme that suits all of these inputs.
pub fn default_scheme<'a>(inputs: impl IntoIterator<Item = &'a Input>) -> Scheme {
    let mut scheme = Scheme::Stable;
    for input in inputs {
        match input {
            Input::Table { program, .. } => return program.scheme,
            Input::Elf(_) => scheme = Scheme::Portable,
            Input::Ir(_) => {}
        }
    }
    scheme
}

/// As [`load`], for inputs that are already open. There must be at least one.
pub fn load_inputs(
    inputs: Vec<Input>,
    options: &LoadOptions,
    observer: &dyn Observer,
) -> Result<Program> {
    let loader = Loader {
        scheme: options.scheme.unwrap_or_else(|| default_scheme(&inputs)),
        options,
        observer,
    };
    let names: Vec<_> = inputs.iter().map(|input| input.name().to_owned()).collect();
    let parts: Vec<_> = inputs.into_par_iter().map(|input| loader.program(input)).collect();

    let mut whole = None::<Program>;
    for (part, name) in parts.into_iter().zip(&names) {
        let part = part.map_err(|error| error.in_file(name))?;
        let Some(whole) = &mut whole else {
            whole = Some(part);
            continue;
        };
        if whole.architecture() != part.architecture() {
            let cause =
                format!("it is for {}, but {} is for {}", part.triple, names[0], whole.triple);
            return Err(Error::mismatch(cause).in_file(name).advise("hash each target on its own"));
        }
        whole.build_id = None;
        whole.llvm_version = whole.llvm_version.take().or(part.llvm_version);
        whole.functions.extend(part.functions);
    }
    whole
        .filter(|whole| !whole.functions.is_empty())
        .ok_or_else(|| no_functions().in_file(names.join(", ")))
}

struct Loader<'a> {
    scheme: Scheme,
    options: &'a LoadOptions,
    observer: &'a dyn Observer,
}

impl Loader<'_> {
    fn program(&self, input: Input) -> Result<Program> {
        let program = match input {
            Input::Ir(ir) => self.compile(&ir)?,
            Input::Elf(elf) => self.decode(elf)?,
            Input::Table { program, .. } => program,
        };
        match self.scheme {
            scheme if scheme == program.scheme => Ok(program),
            Scheme::Llvm22 => self.embedded(program),
            scheme => Err(Error::mismatch(format_args!(
                "it holds {} hashes, and {scheme} ones are needed",
                program.scheme
            ))
            .advise(format_args!("hash the code again with --scheme {scheme}"))),
        }
    }

    fn compile(&self, ir: &Ir) -> Result<Program> {
        let job = Generate::new(&ir.bytes, &self.options.codegen, self.scheme);
        let mut generated = worker::run(job, self.observer)?;
        let Some(object) = generated.object.take() else {
            return Ok(generated.describe(self.scheme));
        };
        let decoded =
            self.decode(Elf::parse(Bytes::new(object), Path::new(&ir.name), ir.name.clone())?)?;
        Ok(Program { triple: generated.triple, llvm_version: Some(llvm::version()), ..decoded })
    }

    fn decode(&self, elf: Elf) -> Result<Program> {
        let debug_file = self.options.debug_file.as_deref();
        Ok(Binary::new(elf, debug_file, self.observer)?.program(self.observer))
    }

    /// Replaces each hash with the one that LLVM embedded.
    fn embedded(&self, mut program: Program) -> Result<Program> {
        let before = program.functions.len();
        program.keep_embedded_hashes();
        if program.functions.is_empty() && before > 0 {
            return Err(Error::mismatch("it has no address map with hashes, which the llvm22 scheme needs")
                .advise("build it with `llc -basic-block-address-map -emit-bb-hash`, or use --scheme portable"));
        }
        if program.functions.len() < before {
            let missing = before - program.functions.len();
            self.observer.warn(&format!(
                "{missing} of {before} functions have no embedded hashes and are left out"
            ));
        }
        Ok(program)
    }
}
