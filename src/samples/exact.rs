//! Picks each subject's counts out of an exact recording.

use std::os::unix::ffi::OsStrExt;

use super::Request;
use super::reading::{Fate, Method, Reading, Taken, add};
use super::subject::{Likeness, Module, Subject};
use crate::error::Result;
use crate::record::exact::{ExactRecording, Location};

pub(super) fn read(recording: &ExactRecording, request: Request) -> Result<Vec<Reading>> {
    request.without_filter()?;
    let modules = recording.modules.iter().map(|module| Module {
        path: module.path.as_os_str().as_bytes().to_vec(),
        build_id: module.build_id.clone(),
        inode: None,
    });
    let modules: Vec<_> = modules.collect();
    Ok(request.subjects.iter().map(|subject| reading(recording, &modules, subject)).collect())
}

fn reading(recording: &ExactRecording, modules: &[Module], subject: &Subject) -> Reading {
    let likeness: Vec<_> = modules.iter().map(|module| subject.likeness(module)).collect();
    let best = likeness.iter().copied().fold(Likeness::Likely, Ord::max);
    let address = |at: Location| {
        subject.address_at(at.offset).filter(|_| likeness[usize::from(at.module)] == best)
    };
    let other = modules.iter().zip(&likeness).find(|(_, like)| **like == Likeness::OtherBuild);
    let mut reading = Reading {
        method: Method::Exact,
        has_mappings: true,
        other_build: other.map(|(module, _)| (module.name(), module.build_id.clone())),
        ..Reading::default()
    };
    let mut elsewhere = vec![0u64; modules.len()];
    for branch in &recording.branches {
        let (from, to) = (address(branch.from), address(branch.to));
        reading.traces.branch(from, to, Taken { count: branch.count, mispredicted: 0 });
        if from.or(to).is_some() {
            reading.account.add(Fate::Used, branch.count);
        } else {
            let sum = &mut elsewhere[usize::from(branch.from.module)];
            *sum = sum.saturating_add(branch.count);
        }
    }
    for (module, count) in modules.iter().zip(elsewhere) {
        reading.account.add(Fate::Elsewhere(module.name()), count);
    }
    for range in &recording.ranges {
        reading.traces.range(address(range.start), address(range.end), range.count);
    }
    for start in &recording.starts {
        if let Some(at) = address(start.at) {
            add(&mut reading.traces.starts, at, start.count);
        }
    }
    reading
}
