//! Trials of a real command, in a folder that holds their profiles, logs and journal.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use super::formats::Subject;
use super::id::Id;
use super::journal::Journal;
use super::process::{self, Ending};
use super::search::{Oracle, Run};
use crate::error::{Error, Result};
use crate::files::write_whole;
use crate::observer::Observer;

const JOURNAL: &str = "journal.json";

/// The command to run, and how.
pub struct Setup {
    pub command: Vec<OsString>,
    pub timeout: Option<Duration>,
    pub folder: PathBuf,
    /// Whether to ignore the results of earlier searches.
    pub fresh: bool,
}

/// A finished run, for those who watch the search.
pub struct Progress {
    /// How many runs this search has made or replayed, this one included.
    pub runs: usize,
    pub decisions_on: usize,
    pub ending: Ending,
    /// None if the result came from the journal.
    pub time: Option<Duration>,
    pub trials_left: u32,
}

pub struct Trials<'a> {
    subject: &'a Subject,
    setup: &'a Setup,
    observer: &'a dyn Observer,
    watch: &'a dyn Fn(&Progress),
    /// Absolute, since the command may change its folder.
    folder: PathBuf,
    journal: Journal,
    pub runs: usize,
    pub replayed: usize,
    _lock: File,
}

impl<'a> Trials<'a> {
    pub fn new(
        subject: &'a Subject,
        setup: &'a Setup,
        observer: &'a dyn Observer,
        watch: &'a dyn Fn(&Progress),
    ) -> Result<Self> {
        let in_folder = |error| Error::io(&setup.folder, error);
        fs::create_dir_all(&setup.folder).map_err(in_folder)?;
        let folder = fs::canonicalize(&setup.folder).map_err(in_folder)?;
        let lock = File::open(&folder).map_err(in_folder)?;
        if let Err(fs::TryLockError::WouldBlock) = lock.try_lock() {
            return Err(Error::usage("another search is using this folder")
                .in_file(setup.folder.display())
                .advise("choose another with -o"));
        }
        let is_plain = |c: char| c.is_alphanumeric() || "/._-+,:@=".contains(c);
        let is_script = |word: &str| word.contains("{}") && word.contains(' ');
        if !folder.to_string_lossy().chars().all(is_plain)
            && setup.command.iter().any(|word| is_script(&word.to_string_lossy()))
        {
            observer.warn(
                "the trial profile's path has characters that a shell would interpret; \
                 inside a script, write \"$BLOCKMARK_PROFILE\" instead of {}",
            );
        }

        let here = std::env::current_dir().map_err(|error| Error::io(Path::new("."), error))?;
        let mut journal = Journal::new(&setup.command, &here, setup.timeout);
        match if setup.fresh { None } else { Journal::open(&folder.join(JOURNAL))? } {
            Some(earlier) if earlier.holds_for(&journal) => journal = earlier,
            Some(_) => observer.warn("the command has changed, so earlier results are not used"),
            None => {}
        }
        Ok(Self {
            subject,
            setup,
            observer,
            watch,
            folder,
            journal,
            runs: 0,
            replayed: 0,
            _lock: lock,
        })
    }

    /// Where a run's output is, as the user would write it.
    pub fn log(&self, number: usize) -> PathBuf {
        self.setup.folder.join(format!("run-{number}.log"))
    }

    pub fn ending(&self, run: Run) -> Ending {
        self.journal.ending(run.number)
    }

    /// Drops the results, for when the user has to repair something before the next search.
    pub fn forget(&self) -> Result<()> {
        let path = self.folder.join(JOURNAL);
        fs::remove_file(&path).map_err(|error| Error::io(&path, error))
    }

    fn execute(&mut self, profile: &[u8], hash: Id) -> Result<(usize, Ending)> {
        let number = self.journal.next_number();
        // With a new name for new content, any build system sees that it has to rebuild.
        let path = self.folder.join(format!("trial-{hash}.{}", self.subject.extension()));
        write_whole(&path, |out| out.write_all(profile))?;
        let log_path = self.log(number);
        let in_log = |error| Error::io(&log_path, error);
        let log = File::create(&log_path).map_err(in_log)?;

        let mut words = self.setup.command.iter().map(|word| substitute(word, path.as_os_str()));
        let program = words.next().expect("a command");
        let mut command = Command::new(&program);
        command.args(words).env("BLOCKMARK_PROFILE", &path).stdin(Stdio::null());
        command.stdout(log.try_clone().map_err(in_log)?).stderr(log);
        let ending = process::run(&mut command, self.setup.timeout);
        // The command may have moved it.
        let _ = fs::remove_file(&path);
        let ending = ending.map_err(|error| {
            Error::io(Path::new(&program), error)
                .advise("give a program and its arguments after --")
        })?;
        let ending = ending
            .ok_or_else(|| Error::tool("interrupted").advise("run the same command to resume"))?;
        self.journal.add(hash, ending, &self.setup.command);
        self.journal.save(&self.folder.join(JOURNAL))?;
        Ok((number, ending))
    }
}

impl Oracle for Trials<'_> {
    fn run(&mut self, on: &[bool], trials_left: u32) -> Result<Run> {
        let done = self.runs as u64;
        self.runs += 1;
        let task = format!("run {}", self.runs);
        self.observer.progress(&task, done, done + 1 + u64::from(trials_left));
        let profile = self.subject.write(on)?;
        let (hash, started) = (Id::BASIS.bytes(&profile), Instant::now());
        let ((number, ending), time) = match self.journal.replay(hash) {
            Some(result) => (result, None),
            None => (self.execute(&profile, hash)?, Some(started.elapsed())),
        };
        self.replayed += usize::from(time.is_none());
        let decisions_on = on.iter().filter(|&&on| on).count();
        (self.watch)(&Progress { runs: self.runs, decisions_on, ending, time, trials_left });
        Ok(Run { outcome: ending.outcome(), number })
    }
}

/// Replaces each `{}` in `word`.
fn substitute(word: &OsStr, path: &OsStr) -> OsString {
    let (mut rest, mut result) = (word.as_bytes(), Vec::new());
    while let Some(at) = memchr::memmem::find(rest, b"{}") {
        result.extend([&rest[..at], path.as_bytes()].concat());
        rest = &rest[at + 2..];
    }
    result.extend(rest);
    OsString::from_vec(result)
}
