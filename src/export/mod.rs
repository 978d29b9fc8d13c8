//! Writes a profile for a compiler or an optimiser.

mod bolt;
mod propeller;
mod sample_profile;
mod trace;

use rustc_hash::FxHashMap;

use crate::code::Binary;
use crate::error::{Error, Result};
use crate::observer::Observer;
use crate::profile::{Build, Profile};
use crate::program::{Block, Function, FunctionIndex, Scheme};
use crate::propagate;
use trace::Trace;

/// Whose format to write.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
#[non_exhaustive]
pub enum Consumer {
    /// A sample profile in text, for clang's -fprofile-sample-use and rustc
    Llvm,
    /// A cluster file for -fbasic-block-sections=list=, and a symbol order for the linker
    Propeller,
    /// Branch data (.fdata) for llvm-bolt
    Bolt,
}

/// A profile in another tool's format.
#[non_exhaustive]
pub struct Export {
    /// The content of the file.
    pub text: String,
    /// For Propeller, the content of the linker's `--symbol-ordering-file`.
    pub symbol_order: Option<String>,
}

/// Writes `profile` for `consumer`. `binary` is the profile's build; only Propeller can do without.
pub fn export(
    profile: &Profile,
    binary: Option<&Binary>,
    consumer: Consumer,
    observer: &dyn Observer,
) -> Result<Export> {
    let located = binary.map(|binary| Ok((binary, routines_of(profile, binary)?))).transpose()?;
    let with_edges = profile.origins.plain_samples.then(|| propagate::with_edges(profile));
    let profile = with_edges.as_ref().unwrap_or(profile);
    let trace = || {
        let (binary, routines) = located.as_ref().ok_or_else(|| {
            Error::usage("this format needs the binary").advise("name it with --binary")
        })?;
        Trace::new(profile, binary, routines)
    };
    let text = match consumer {
        Consumer::Llvm => sample_profile::write(&trace()?, observer)?,
        Consumer::Bolt => bolt::write(&trace()?),
        Consumer::Propeller => {
            return propeller::write(
                profile,
                located.as_ref().map(|(binary, routines)| (*binary, &routines[..])),
                observer,
            );
        }
    };
    if text.is_empty() {
        return Err(Error::mismatch("the profile has no counts that this format can hold")
            .advise("record for longer"));
    }
    Ok(Export { text, symbol_order: None })
}

/// The binary's routine for each of the profile's functions, if the profile is of that build.
pub(crate) fn routines_of(profile: &Profile, binary: &Binary) -> Result<Vec<FunctionIndex>> {
    let build = Build::of_binary(&binary.image.elf);
    let refusal = || {
        Error::mismatch(format_args!(
            "the profile is of another build ({}) than {} ({build})",
            profile.build,
            binary.name()
        ))
        .advise(format_args!(
            "carry it over first, with `blockmark propagate PROFILE {} -o NEW`",
            binary.name()
        ))
    };
    // One that was carried to IR, objects or a table suits any binary with the same blocks.
    let is_same_build = profile.build == build;
    if !is_same_build && (!profile.origins.propagated || profile.build.scheme != Scheme::Portable) {
        return Err(refusal());
    }
    let roster = binary.roster();
    let by_key: FxHashMap<_, _> = roster.iter().zip(0..).collect();
    let routine = |(function, record): (&Function, _)| {
        let routine = FunctionIndex(*by_key.get(profile.key(record))?);
        let essence = |block: &Block| (block.id, block.hash, block.successors.clone());
        let decoded = || Some(binary.image.decode(routine).ok()?.describe(Scheme::Portable).blocks);
        (is_same_build || decoded()?.iter().map(essence).eq(function.blocks.iter().map(essence)))
            .then_some(routine)
    };
    profile.functions().map(routine).collect::<Option<_>>().ok_or_else(|| match is_same_build {
        true => other_symbols(binary),
        false => refusal(),
    })
}

fn other_symbols(binary: &Binary) -> Error {
    Error::mismatch(format_args!(
        "{} has the profile's code, but other symbols or blocks",
        binary.name()
    ))
    .advise("give the copy that it was attributed with, stripped or not")
}
