//! Finds a function's block counts in a profile.

use std::sync::atomic::{AtomicUsize, Ordering};

use rustc_hash::{FxHashMap, FxHashSet};

use crate::error::{Error, Result};
use crate::observer::Observer;
use crate::profile::{Profile, Record};
use crate::program::{Body, Function, Scheme};

pub struct Lookup<'a> {
    profile: &'a Profile,
    ran: FxHashMap<&'a str, Vec<(&'a Function, &'a Record)>>,
    cold: FxHashSet<&'a str>,
    matched: AtomicUsize,
    changed: AtomicUsize,
}

impl<'a> Lookup<'a> {
    pub fn new(profile: &'a Profile) -> Self {
        let mut ran = FxHashMap::<_, Vec<_>>::default();
        for (function, record) in profile.functions() {
            ran.entry(&*function.name).or_default().push((function, record));
        }
        let cold = profile.cold().map(|key| &*key.name).collect();
        Self { profile, ran, cold, matched: 0.into(), changed: 0.into() }
    }

    pub fn scheme(&self) -> Scheme {
        self.profile.program.scheme
    }

    /// How often each block ran, or `None` if the profile has other code under this name.
    ///
    /// Hashes decide, not addresses, so the profile of a binary also fits its objects.
    pub fn counts(&self, body: &Body) -> Option<Vec<u64>> {
        let mut counts = vec![0; body.blocks.len()];
        let namesakes = self.ran.get(&*body.name).map_or(&[][..], Vec::as_slice);
        let is_cold = self.cold.contains(&*body.name);
        // Static functions can share a name, and even their code.
        let is_unique = namesakes.len() == 1 && !is_cold;
        let ours = namesakes.iter().filter(|(function, _)| is_unique || function.unit == body.unit);
        let mut ours = ours.peekable();
        if ours.peek().is_none() {
            return is_cold.then_some(counts);
        }
        let hashes = self.scheme().hash_blocks(body);
        let entry = body.blocks.first().map(|block| block.address);
        let same = ours.filter(|(f, _)| f.blocks.iter().map(|block| &block.hash).eq(&hashes));
        let Some((_, record)) = same.min_by_key(|(f, _)| f.blocks[0].address != entry) else {
            self.changed.fetch_add(1, Ordering::Relaxed);
            return None;
        };
        self.matched.fetch_add(1, Ordering::Relaxed);
        record.counts.blocks().for_each(|(block, count)| counts[usize::from(block)] = count);
        Some(counts)
    }

    /// Complains if the profile did not fit the functions that it was asked about.
    pub fn finish(&self, name: &str, is_filtered: bool, observer: &dyn Observer) -> Result<()> {
        const REMEDY: &str = "carry it to this build with `blockmark propagate`";
        match [&self.matched, &self.changed].map(|count| count.load(Ordering::Relaxed)) {
            [0, changed] if changed > 0 || !is_filtered => {
                let cause = "no function that ran in this profile is in the audited code";
                return Err(Error::mismatch(cause).in_file(name).advise(REMEDY));
            }
            [_, 0] => {}
            [matched, changed] => observer.warn(&format!(
                "{name}: {changed} of the {} functions that ran have changed since, and their \
                 findings have no counts; {REMEDY}",
                matched + changed
            )),
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::path::{Path, PathBuf};
    use std::process::Command;
    use std::sync::Mutex;

    use super::*;
    use crate::audit::{Audit, Options, Rule, audit};
    use crate::code::{self, LoadOptions};
    use crate::profile::{Confidence, Counter};

    /// Each has three blocks with a call, and the last two calls share a location.
    const SOURCE: &str = "int a(void), b(void), c(void);
        int even(void) { if (a())
            if (b()) c(); return 0; }
        int skewed(void) { if (a())
            if (b()) c(); return RESULT; }";

    fn compile(folder: &Path, result: u32) -> PathBuf {
        let (source, object) = (folder.join("a.c"), folder.join(format!("{result}.o")));
        std::fs::write(&source, SOURCE.replace("RESULT", &result.to_string())).unwrap();
        let mut clang = Command::new("clang-22");
        assert!(
            clang
                .args(["-O2", "-g", "-c"])
                .arg(source)
                .arg("-o")
                .arg(&object)
                .status()
                .unwrap()
                .success()
        );
        object
    }

    fn profile(object: &Path, counts: [[u64; 3]; 2]) -> Profile {
        let program = code::load(&[object], &LoadOptions::default(), &()).unwrap();
        let records = (0..).zip(counts).map(|(ordinal, counts)| Record {
            ordinal,
            confidence: Confidence::FULL,
            counts: (0..3usize).map(|block| Counter::block(block.into())).zip(counts).collect(),
        });
        Profile::estimated(&program, records)
    }

    #[derive(Default)]
    struct Warnings(Mutex<Vec<String>>);

    impl Observer for Warnings {
        fn warn(&self, message: &str) {
            self.0.lock().unwrap().push(message.to_owned());
        }
    }

    fn run(object: PathBuf, profile: &Profile, observer: &dyn Observer) -> Result<Audit> {
        audit(&[object], &Options { profile: Some((profile, "p")), ..Options::default() }, observer)
    }

    fn groups(audit: &Audit) -> Vec<(&str, Option<u64>, Option<bool>)> {
        let shared = audit.findings.iter().filter(|f| f.rule == Rule::SharedCallLocation);
        shared.map(|f| (&*f.function, f.site.count, f.counts_disagree)).collect()
    }

    #[test]
    fn counts_rank_findings_and_show_which_collisions_matter() {
        let folder = tempfile::tempdir().unwrap();
        let object = compile(folder.path(), 1);
        let profile = profile(&object, [[100, 100, 98], [2000, 1000, 10]]);
        let audit = run(object, &profile, &()).unwrap();
        let expected = [("skewed", Some(1010), Some(true)), ("even", Some(198), Some(false))];
        assert_eq!(groups(&audit), expected);
        let calls = audit.summary.executed.unwrap().calls;
        assert_eq!((calls.total, calls.usable, calls.shared), (3308, 2100, 1208));
    }

    #[test]
    fn changed_functions_get_no_counts() {
        let folder = tempfile::tempdir().unwrap();
        let [old, new] = [1, 2].map(|result| compile(folder.path(), result));
        let warnings = Warnings::default();
        let audit = run(new.clone(), &profile(&old, [[9; 3]; 2]), &warnings).unwrap();
        assert_eq!(groups(&audit), [("even", Some(18), Some(false)), ("skewed", None, None)]);
        assert!(warnings.0.lock().unwrap()[0].starts_with("p: 1 of the 2 functions"));

        let error = run(new, &profile(&old, [[0; 3], [9; 3]]), &()).unwrap_err();
        assert!(error.to_string().contains("no function that ran"), "{error}");
    }
}
