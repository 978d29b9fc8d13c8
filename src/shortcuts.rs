//! The public forms of analyses whose full options and results are the command line's alone.

use std::path::Path;

use crate::audit::{Finding, Options};
use crate::error::Result;
use crate::observer::Observer;
use crate::profile::merge::Input;
use crate::profile::{Profile, compare, merge};

/// Audits the debug locations of IR, objects, archives or a binary, and gives the worst finding
/// first. With a profile, that is the one that ran most.
pub fn audit(
    paths: &[impl AsRef<Path>],
    profile: Option<&Profile>,
    observer: &dyn Observer,
) -> Result<Vec<Finding>> {
    let paths: Vec<_> = paths.iter().map(|path| path.as_ref().to_owned()).collect();
    let options =
        Options { profile: profile.map(|profile| (profile, "the profile")), ..Options::default() };
    Ok(crate::audit::audit(&paths, &options, observer)?.findings)
}

/// The sum of profile files of one build. Memory does not depend on how many there are.
pub fn merge(paths: &[impl AsRef<Path>], observer: &dyn Observer) -> Result<Profile> {
    let inputs: Vec<_> = paths.iter().map(|path| Input::plain(path.as_ref())).collect();
    merge::merge(&inputs, false, observer)
}

/// How alike two profiles of one build are, from 0 to 1: the sum, over edges, of the smaller of the
/// edge's two shares of its profile's total. `None` if either has no edges.
pub fn edge_overlap(first: &Profile, second: &Profile) -> Result<Option<f64>> {
    Ok(compare::compare(first, second)?.edge_overlap)
}
