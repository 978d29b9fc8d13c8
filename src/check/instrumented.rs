//! Checks clang's instrumented profile by clang's own function hashes, and so predicts which
//! functions clang will ignore it for.

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Changes, FunctionCheck, Status, Verdict, Weighting, data_records};
use crate::code::Input;
use crate::error::{Error, Result};
use crate::llvm::instrumented::{DataRecord, NameRef};
use crate::llvm::profile_data::instrumented::{Function, InstrumentedProfile};
use crate::observer::Observer;

/// The front end's hash version in clang 22.
const CURRENT_VERSION: u32 = 4;
/// Version 4 is version 3 cut to these bits. IR-level hashes keep flags above them.
const HASH_BITS: u64 = (1 << 60) - 1;
/// Marks an IR-level record from `-fcs-profile-generate`.
const CONTEXT_SENSITIVE: u64 = 1 << 60;
/// This many functions that all kept their counters but changed their hash are no coincidence.
const WITNESSES: usize = 5;
/// A front-end hash with more counters than this went through MD5, which versions 2 and 3 feed
/// differently.
const SHORT_HASH_COUNTERS: usize = 11;

type Records = FxHashMap<NameRef, Vec<DataRecord>>;

pub fn check(
    profile: &InstrumentedProfile,
    code: &[Input],
    observer: &dyn Observer,
) -> Result<Verdict> {
    let hash_version = hash_version(profile);
    if let Some(version @ ..3) = hash_version {
        return Err(Error::unsupported(format_args!(
            "it uses the older hash version {version}, which cannot be compared with the version \
             {CURRENT_VERSION} hashes in instrumented code; that does not make it stale"
        ))
        .advise(
            "clang still reads it, and -Wprofile-instr-out-of-date counts its stale functions",
        ));
    }
    let records = read_records(profile, code, observer)?;
    let functions = comparable_functions(profile, &records, observer);
    if functions.iter().all(|function| weight(function) == 0) {
        return Err(
            Error::mismatch("it has no counts").advise("run the instrumented program first")
        );
    }
    require_same_hashing(&functions, &records, profile.is_ir_level)?;
    if hash_version == Some(3) {
        observer.warn(&format!(
            "the profile uses the older hash version 3; comparing the 60 bits that version {CURRENT_VERSION} keeps"
        ));
    }

    let checks: Vec<_> = functions
        .chunk_by(|a, b| a.name == b.name)
        .map(|same| check_function(same, &records))
        .collect();
    let found = checks.iter().filter(|check| check.status != Status::Missing).count();
    let mut locals = checks.iter().filter(|check| check.name.contains([';', ':'])).peekable();
    if let Some(example) = locals.peek().map(|check| &check.name)
        && found > 0
        && locals.all(|check| check.status == Status::Missing)
    {
        observer.warn(&format!(
            "every static function is missing, such as {example}; their names hold the source's path, \
             so check that both builds spell it alike"
        ));
    }
    Ok(Verdict::new(Weighting::Counters, hash_version, checks, records.len().saturating_sub(found)))
}

/// The version of the front end's hash, where the profile shows it.
fn hash_version(profile: &InstrumentedProfile) -> Option<u32> {
    let is_uncut = profile.functions.iter().any(|function| function.hash > HASH_BITS);
    match profile.indexed_version {
        _ if profile.is_ir_level => None,
        Some(..=4) => Some(1),
        Some(5) => Some(2),
        Some(6..=12) => Some(3),
        _ if is_uncut => Some(3),
        version => version.map(|_| CURRENT_VERSION),
    }
}

fn read_records(
    profile: &InstrumentedProfile,
    code: &[Input],
    observer: &dyn Observer,
) -> Result<Records> {
    let flag =
        |is_ir_level| if is_ir_level { "-fprofile-generate" } else { "-fprofile-instr-generate" };
    let remedy = format!("build the new code with {}", flag(profile.is_ir_level));
    let parts: Vec<_> = code.par_iter().map(|input| data_records::read(input, observer)).collect();
    let mut records = Records::default();
    for (part, input) in parts.into_iter().zip(code) {
        let part = part?;
        if !part.records.is_empty() && part.is_ir_level == Some(!profile.is_ir_level) {
            let cause = format!(
                "it was built with {}, whose hashes differ from the profile's",
                flag(!profile.is_ir_level)
            );
            return Err(Error::mismatch(cause).in_file(input.name()).advise(remedy));
        }
        part.records
            .into_iter()
            .for_each(|record| records.entry(record.name).or_default().push(record));
    }
    if records.is_empty() {
        let more = if code.len() > 1 { " and the other code" } else { "" };
        return Err(Error::mismatch(
            "no instrumented function was found, and the profile is clang's",
        )
        .in_file(format_args!("{}{more}", code[0].name()))
        .advise(remedy));
    }
    Ok(records)
}

/// A context-sensitive profile holds the counts of two builds, and the code is only one of them.
fn comparable_functions<'a>(
    profile: &'a InstrumentedProfile,
    records: &Records,
    observer: &dyn Observer,
) -> Vec<&'a Function> {
    let stage = |hash: u64| profile.is_ir_level && hash & CONTEXT_SENSITIVE != 0;
    let stages: FxHashSet<_> =
        records.values().flatten().map(|record| stage(record.hash)).collect();
    let (kept, others): (Vec<_>, Vec<_>) =
        profile.functions.iter().partition(|function| stages.contains(&stage(function.hash)));
    if !others.is_empty() {
        observer.warn(&format!(
            "left out {} records from the other stage of context-sensitive profiling",
            others.len()
        ));
    }
    kept
}

fn namesakes<'a>(function: &Function, records: &'a Records) -> &'a [DataRecord] {
    records.get(&NameRef::of(function.name.as_bytes())).map_or(&[], Vec::as_slice)
}

fn has_same_counters(function: &Function, record: &DataRecord) -> bool {
    function.counters.len() == record.counters as usize
}

fn applies(function: &Function, record: &DataRecord) -> bool {
    has_same_counters(function, record) && (function.hash ^ record.hash) & HASH_BITS == 0
}

fn weight(function: &Function) -> u64 {
    function.counters.iter().copied().fold(0, u64::saturating_add)
}

/// Text profiles and IR-level ones do not name their hash. An edit changes some hashes, and mostly
/// the counters with them. Another definition of the hash changes all hashes and no counters.
fn require_same_hashing(
    functions: &[&Function],
    records: &Records,
    is_ir_level: bool,
) -> Result<()> {
    let all_changed = |fewest: usize| {
        let (mut witnesses, mut resized) = (0, 0);
        for function in functions.iter().filter(|function| function.counters.len() > fewest) {
            let namesakes = namesakes(function, records);
            if namesakes.iter().any(|record| applies(function, record)) {
                return None;
            }
            let is_witness = namesakes.iter().any(|record| has_same_counters(function, record));
            witnesses += usize::from(is_witness);
            resized += usize::from(!is_witness && !namesakes.is_empty());
        }
        (witnesses >= WITNESSES && witnesses > resized).then_some(witnesses)
    };
    let Some(witnesses) = all_changed(1).or_else(|| all_changed(SHORT_HASH_COUNTERS)) else {
        return Ok(());
    };
    let (cause, remedy) = match is_ir_level {
        true => (
            "another hash version",
            "build with the compiler and flags that the profile was recorded with",
        ),
        false => (
            "an older hash version",
            "check the indexed profile that its own llvm-profdata wrote, or record again",
        ),
    };
    Err(Error::mismatch(format_args!(
        "it seems to use {cause} than the code: {witnesses} functions have the same counters but \
         other hashes, and none like them matches"
    ))
    .advise(remedy))
}

/// `versions` share a name, as in a profile merged from several builds. Clang uses the one that fits.
fn check_function(versions: &[&Function], records: &Records) -> FunctionCheck {
    let namesakes = namesakes(versions[0], records);
    let fitting =
        versions.iter().find(|function| namesakes.iter().any(|record| applies(function, record)));
    let heaviest = versions.iter().max_by_key(|function| weight(function));
    let function = fitting.or(heaviest).expect("a name has at least one version");
    let new = namesakes.iter().find(|record| applies(function, record)).or(namesakes.first());
    let (status, counters) = match (fitting, new) {
        (Some(_), _) => (Status::Same, None),
        (None, Some(new)) => {
            (Status::Reshaped, Some([function.counters.len(), new.counters as usize]))
        }
        (None, None) => (Status::Missing, None),
    };
    FunctionCheck {
        name: function.name.as_str().into(),
        unit: None,
        status,
        old_hash: function.hash,
        new_hash: new.map(|record| record.hash),
        weight: weight(function),
        surviving: fitting.map_or(0, |function| weight(function)),
        changes: Changes { counters, ..Changes::default() },
    }
}
