//! Checks that need no second build: our hashing against LLVM's, and one run against another.

use serde::Serialize;

use super::{Comparison, compare};
use crate::code::{self, Input, Ir, LoadOptions};
use crate::error::{Error, Result};
use crate::hash::{FOLD_VECTORS, MIX_VECTORS, fold, mix};
use crate::llvm::{self, Generate, worker};
use crate::observer::Observer;
use crate::program::{Program, Scheme};

const STREAM_LENGTH: u64 = 100_000;

/// A claim, and whether it held.
#[derive(Debug, Serialize)]
pub struct Check {
    pub claim: String,
    pub passed: bool,
    #[serde(flatten)]
    pub comparison: Option<Comparison>,
}

impl Check {
    pub fn of(claim: String, comparison: Comparison) -> Self {
        Self { claim, passed: comparison.differences.is_empty(), comparison: Some(comparison) }
    }
}

/// The pinned constants, and our mixer against the linked LLVM's on a seeded stream.
pub fn check_mixer() -> Vec<Check> {
    use std::hint::black_box;
    let constants =
        MIX_VECTORS.iter().all(|&(low, high, result)| mix(black_box(low), high) == result)
            && FOLD_VECTORS.iter().all(|&(value, result)| fold(black_box(value)) == result);
    let mut state = 0x9e37_79b9_7f4a_7c15_u64;
    let mut next = || {
        // Marsaglia's xorshift, so that the inputs owe nothing to the mixer under test.
        state ^= state << 13;
        state ^= state >> 7;
        state ^= state << 17;
        state
    };
    let agrees = (0..STREAM_LENGTH)
        .map(|_| (next(), next()))
        .all(|(low, high)| mix(low, high) == llvm::hash_16_bytes(low, high));
    let stream = format!(
        "the mixer equals hash_16_bytes of LLVM {} on {STREAM_LENGTH} seeded inputs",
        llvm::version()
    );
    [
        ("the mixer and the fold give the four pinned constants".to_owned(), constants),
        (stream, agrees),
    ]
    .map(|(claim, passed)| Check { claim, passed, comparison: None })
    .into()
}

/// For IR: `llvm22` equals LLVM's own hashes, and the scheme repeats in a second process. For
/// machine code: the table does not depend on the number of threads. `select` narrows each table.
pub fn check_input(
    input: Input,
    options: &LoadOptions,
    select: impl Fn(&mut Program) -> Result<()>,
    observer: &dyn Observer,
) -> Result<Vec<Check>> {
    let name = input.name().to_owned();
    let mut checks = Vec::new();
    let (claim, mut first, mut second) = match input {
        Input::Ir(ir) => {
            checks.push(
                equals_llvm(&ir, options, &select, observer)
                    .map_err(|error| error.in_file(&name))?,
            );
            let load = || code::load_inputs(vec![Input::Ir(ir.clone())], options, observer);
            ("are the same in two separate processes", load()?, load()?)
        }
        Input::Elf(elf) => {
            let again = Input::Elf(elf.clone());
            let first = code::load_inputs(vec![Input::Elf(elf)], options, observer)?;
            let one_thread =
                rayon::ThreadPoolBuilder::new().num_threads(1).build().map_err(Error::tool)?;
            (
                "are the same on one thread as on all",
                first,
                one_thread.install(|| code::load_inputs(vec![again], options, &()))?,
            )
        }
        Input::Table { .. } => {
            return Err(Error::usage("a table on its own has nothing to be verified against")
                .in_file(name)
                .advise("add --against or --lock"));
        }
    };
    select(&mut first)?;
    select(&mut second)?;
    checks.push(Check::of(
        format!("{name}: {} hashes {claim}", first.scheme),
        compare(&first, &second, false),
    ));
    Ok(checks)
}

fn equals_llvm(
    ir: &Ir,
    options: &LoadOptions,
    select: impl Fn(&mut Program) -> Result<()>,
    observer: &dyn Observer,
) -> Result<Check> {
    let job = Generate {
        with_llvm_hashes: true,
        ..Generate::new(&ir.bytes, &options.codegen, Scheme::Llvm22)
    };
    let mut ours = worker::run(job, observer)?.describe(Scheme::Llvm22);
    select(&mut ours)?;
    let mut theirs = ours.clone();
    theirs.keep_embedded_hashes();
    Ok(Check::of(
        format!("{}: llvm22 hashes equal LLVM's MachineBlockHashInfo in the same process", ir.name),
        compare(&ours, &theirs, false),
    ))
}
