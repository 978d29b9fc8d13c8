//! Turns recordings into a profile of one binary, or of several in one pass.

mod counting;
mod diagnose;
mod listings;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::{Build, Confidence, Counts, Description, Origins, Profile, Record};
use crate::code::Binary;
use crate::error::{Error, Result};
use crate::observer::Observer;
use crate::program::{FunctionIndex, Scheme};
use crate::samples::{self, Account, Fate, Filter, Method, Reading, Subject};
use counting::Counted;
pub use counting::{Checked, Flaw};
use listings::Listings;

/// A binary to attribute samples to.
pub struct Request<'a> {
    pub binary: &'a Binary,
    /// Other paths, or file names, that it had when it was recorded.
    pub mapped_as: Vec<PathBuf>,
}

/// A profile, and what became of each recording's samples.
pub struct Attribution {
    pub profile: Profile,
    pub recordings: Vec<Statement>,
}

/// What became of one recording's samples.
pub struct Statement {
    pub name: String,
    pub method: Method,
    pub account: Account,
    /// What the used samples held.
    pub checked: Checked,
}

/// Makes a profile of `binary` from recordings of any kind: perf.data, `perf script` text, BOLT's
/// pre-aggregated text or exact recordings.
pub fn attribute(
    binary: &Binary,
    recordings: &[impl AsRef<Path>],
    observer: &dyn Observer,
) -> Result<Profile> {
    let request = Request { binary, mapped_as: Vec::new() };
    Ok(attribute_each(&[request], recordings, &Filter::default(), observer)?.remove(0).profile)
}

/// One attribution for each request.
pub fn attribute_each(
    requests: &[Request],
    recordings: &[impl AsRef<Path>],
    filter: &Filter,
    observer: &dyn Observer,
) -> Result<Vec<Attribution>> {
    let subject =
        |request: &Request| Subject::new(&request.binary.image.elf, request.mapped_as.clone());
    let subjects = requests.iter().map(subject).collect::<Result<Vec<_>>>()?;
    let mut sums: Vec<_> = requests.iter().map(|request| Sum::new(request.binary)).collect();
    for path in recordings {
        let readings = samples::read(path.as_ref(), &subjects, filter, observer)?;
        for (sum, reading) in sums.iter_mut().zip(readings) {
            sum.add(samples::name_of(path.as_ref()), reading, observer)?;
        }
    }
    sums.into_iter().map(|sum| sum.finish(observer)).collect()
}

/// One binary's counts so far.
struct Sum<'a> {
    binary: &'a Binary,
    listings: Listings<'a>,
    /// By routine. `None` is code that belongs to none.
    counts: BTreeMap<Option<FunctionIndex>, Counts>,
    statements: Vec<Statement>,
    /// Why each recording that gave nothing did so.
    disappointments: Vec<Error>,
}

impl<'a> Sum<'a> {
    fn new(binary: &'a Binary) -> Self {
        Self {
            binary,
            listings: Listings::new(binary),
            counts: BTreeMap::new(),
            statements: Vec::new(),
            disappointments: Vec::new(),
        }
    }

    fn add(&mut self, name: String, reading: Reading, observer: &dyn Observer) -> Result<()> {
        let mut counted = self.count(&reading.traces);
        if let Some(other) = reading.as_offsets.as_ref().map(|traces| self.count(traces))
            && other.checked.sound > counted.checked.sound
        {
            counted = other;
        }
        let elf = &self.binary.image.elf;
        diagnose::fit(elf, &reading, &counted.checked).map_err(|error| error.in_file(&name))?;
        if counted.counters.keys().flatten().next().is_none() {
            self.disappointments
                .push(diagnose::emptiness(elf, &reading, &counted.checked).in_file(&name));
        } else {
            diagnose::doubts(elf, &reading)
                .for_each(|doubt| observer.warn(&format!("{name}: {doubt}")));
        }
        for (routine, counters) in counted.counters {
            let sum = self.counts.entry(routine).or_default();
            *sum = std::mem::take(sum).0.into_iter().chain(counters).collect();
        }
        let Reading { method, account, .. } = reading;
        self.statements.push(Statement { name, method, account, checked: counted.checked });
        Ok(())
    }

    fn count(&mut self, traces: &samples::Traces) -> Counted {
        self.listings.decode_for(traces);
        counting::count(&self.listings, traces)
    }

    fn finish(mut self, observer: &dyn Observer) -> Result<Attribution> {
        if self.disappointments.len() == self.statements.len() {
            return Err(self
                .disappointments
                .into_iter()
                .next()
                .unwrap_or_else(|| Error::usage("there is no recording to read")));
        }
        self.disappointments.iter().for_each(|error| observer.warn(&error.to_string()));
        self.listings
            .failures()
            .for_each(|error| observer.warn(&format!("{error}; its samples are left out")));
        self.binary.warn_of_debug_fault(observer);

        let stray = self.counts.remove(&None).unwrap_or_default();
        let describe = |(routine, counts)| {
            let routine = Option::expect(routine, "only stray counts have no routine");
            let listing = self.listings.get(routine).expect("only decoded routines have counts");
            let record = Record { ordinal: routine.0, confidence: Confidence::FULL, counts };
            (Description::of(listing.body.describe(Scheme::Portable)), record)
        };
        let functions: Vec<_> = self.counts.into_par_iter().map(describe).collect();

        let used = |methods: &[Method]| {
            let alike =
                self.statements.iter().filter(|statement| methods.contains(&statement.method));
            alike
                .filter(|statement| statement.checked.sound != 0)
                .map(|statement| statement.account.of(&Fate::Used))
                .reduce(u64::saturating_add)
        };
        let origins = Origins {
            branch_samples: used(&[Method::BranchStacks, Method::Preaggregated]).is_some(),
            exact: used(&[Method::Exact]).is_some(),
            plain_samples: used(&[Method::Plain]).is_some(),
            propagated: false,
        };
        if [origins.branch_samples, origins.exact, origins.plain_samples]
            .iter()
            .filter(|&&is| is)
            .count()
            > 1
        {
            observer.warn("the recordings were made in different ways, so one may drown another; attribute each alone and use `merge --normalize`");
        }
        let profile = Profile::new(
            Build::of_binary(&self.binary.image.elf),
            self.binary.roster(),
            origins,
            functions,
        );
        let samples = used(&[Method::BranchStacks, Method::Plain]).unwrap_or(0);
        Ok(Attribution {
            profile: Profile { samples, stray, ..profile },
            recordings: self.statements,
        })
    }
}
