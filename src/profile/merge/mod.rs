//! Adds profiles up.
//!
//! Each part of a sum is a commutative, associative operation on its inputs: counts add and
//! saturate, origins unite, confidence takes the least, and a description the fullest. Scaling
//! rounds each input on its own. So any order and any grouping give the same bytes.

mod input;
mod sum;
#[cfg(test)]
pub(super) mod tests;

use rayon::prelude::*;

use super::Profile;
use super::file::ProfileFile;
use crate::error::{Error, Result};
use crate::files::Bytes;
use crate::observer::Observer;
pub use input::{Input, Weight};
use sum::{Sum, Term};

/// How many block runs normalising scales each input to. It is a constant, so that hosts that
/// normalise on their own agree.
pub const NORMAL_TOTAL: u64 = 1_000_000_000;

/// How many files are open at a time.
const BATCH: usize = 16;

/// The sum of profiles of one build. Memory does not depend on how many there are.
pub fn merge(inputs: &[Input], normalize: bool, observer: &dyn Observer) -> Result<Profile> {
    let mut sums = sum_files(inputs, normalize, false, observer)?;
    Ok(sums.pop().ok_or_else(nothing_to_merge)?.finish(observer))
}

/// One sum for each build among the inputs, with the name of its first input.
pub fn merge_each_build(
    inputs: &[Input],
    normalize: bool,
    observer: &dyn Observer,
) -> Result<Vec<(String, Profile)>> {
    let sums = sum_files(inputs, normalize, true, observer)?;
    Ok(sums.into_iter().map(|sum| (sum.first.clone(), sum.finish(observer))).collect())
}

/// The sum of profiles of one build that are in memory. Messages call each of them `name`.
pub fn add(
    profiles: impl IntoIterator<Item = Profile>,
    name: &str,
    observer: &dyn Observer,
) -> Result<Profile> {
    let mut sums = Vec::new();
    for profile in profiles {
        let mut bytes = Vec::new();
        profile.write(&mut bytes).map_err(|error| Error::io(name.as_ref(), error))?;
        let file = ProfileFile::parse(Bytes::new(bytes), name.to_owned())?;
        add_terms(&mut sums, vec![Term::new(file, Weight::ONE, false)?], false)?;
    }
    Ok(sums.pop().ok_or_else(nothing_to_merge)?.finish(observer))
}

fn nothing_to_merge() -> Error {
    Error::usage("there is no profile to merge")
}

fn sum_files(
    inputs: &[Input],
    normalize: bool,
    many_builds: bool,
    observer: &dyn Observer,
) -> Result<Vec<Sum>> {
    let mut sums = Vec::new();
    // The first input that counts every branch, that samples branches, and that samples plainly.
    let mut scales = [None, None, None];
    let mut done = 0;
    for batch in inputs.chunks(BATCH) {
        let open =
            |input: &Input| Term::new(ProfileFile::open(&input.path)?, input.weight, normalize);
        let terms: Vec<_> = batch.par_iter().map(open).collect();
        let terms = terms.into_iter().collect::<Result<Vec<_>>>()?;
        for (term, input) in terms.iter().zip(batch) {
            let origins = term.file.index.origins;
            let kinds = [origins.exact, origins.branch_samples, origins.plain_samples];
            if let Some(kind) = kinds.iter().position(|&is| is) {
                scales[kind].get_or_insert(&input.path);
            }
        }
        add_terms(&mut sums, terms, many_builds)?;
        done += batch.len() as u64;
        observer.progress("merging", done, inputs.len() as u64);
    }
    let weighted = normalize || inputs.iter().any(|input| input.weight != Weight::ONE);
    if let [first, second, ..] = scales.into_iter().flatten().collect::<Vec<_>>()[..]
        && !weighted
    {
        observer.warn(&format!(
            "{} and {} were recorded in different ways, so one may drown the other; consider --normalize",
            first.display(),
            second.display()
        ));
    }
    Ok(sums)
}

fn add_terms(sums: &mut Vec<Sum>, terms: Vec<Term>, many_builds: bool) -> Result<()> {
    for term in &terms {
        match (sums.iter().any(|sum| sum.admits(term)), sums.first()) {
            (true, _) => {}
            (false, Some(sum)) if !many_builds => return Err(sum.refusal(term)),
            (false, _) => sums.push(Sum::new(term)?),
        }
    }
    sums.iter_mut().try_for_each(|sum| {
        sum.add(&terms.iter().filter(|term| sum.admits(term)).collect::<Vec<_>>())
    })
}
