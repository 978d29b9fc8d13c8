//! Finds the decisions in a profile that make a build fail, by turning parts of the profile off.

mod decision;
mod formats;
mod id;
mod journal;
mod pattern;
mod process;
mod search;
mod trials;

use std::fs;
use std::path::{Path, PathBuf};

pub use decision::{Claim, DecisionIndex, Decisions, Location};
pub use formats::Subject;
pub use pattern::Pattern;
pub use search::{FailingSet, Findings, Limits, Outcome};
pub use trials::{Progress, Setup};

use crate::error::{Error, Result};
use crate::files::{Bytes, write_whole};
use crate::observer::Observer;
use search::{Run, Stop};
use trials::Trials;

/// How much of a command's output an error quotes.
const QUOTED_LINES: usize = 8;
/// How many suspects an error lists.
const LISTED_SUSPECTS: usize = 8;

/// What a search found, and the profiles that it wrote.
pub struct Bisection {
    pub findings: Findings,
    pub runs: usize,
    /// How many of the runs had their result in the journal.
    pub replayed: usize,
    /// The profile with only the smallest failing set, and the pattern that makes it.
    pub smallest: (PathBuf, String),
    /// The profile without the culprits, and the pattern that makes it.
    pub workaround: (PathBuf, String),
}

/// Searches `subject`, which was read from `source`, and writes the results to the setup's folder.
pub fn bisect(
    subject: &Subject,
    source: &Path,
    setup: &Setup,
    limits: Limits,
    observer: &dyn Observer,
    watch: &dyn Fn(&Progress),
) -> Result<Bisection> {
    let [smallest, workaround] = ["smallest", "workaround"]
        .map(|name| setup.folder.join(name).with_extension(subject.extension()));
    let is_source =
        |path| fs::canonicalize(path).is_ok_and(|p| fs::canonicalize(source).ok() == Some(p));
    if is_source(&smallest) || is_source(&workaround) {
        return Err(Error::usage("a result of the search would replace this profile")
            .in_file(source.display())
            .advise("choose another folder with -o"));
    }
    let decisions = &subject.decisions;
    let mut trials = Trials::new(subject, setup, observer, watch)?;
    let findings = match search::search(decisions, &mut trials, limits) {
        Ok(findings) => findings,
        Err(stop) => {
            // Results from a command that needs repair would mislead the next search.
            if !matches!(stop, Stop::Failed(_) | Stop::SetTooLarge) {
                trials.forget()?;
            }
            return Err(explain(stop, decisions, &trials, limits));
        }
    };

    let members = findings.sets.iter().map(FailingSet::members).min_by_key(Vec::len);
    let (members, culprits) = (members.expect("a failing set"), findings.culprits());
    let save = |path: PathBuf, on: &[bool], sign, named: &[DecisionIndex]| {
        let profile = subject.write(on)?;
        write_whole(&path, |out| out.write_all(&profile))?;
        Ok((path, Pattern::naming(sign, named.iter().map(|&index| decisions[index].id))))
    };
    Ok(Bisection {
        smallest: save(smallest, &decisions.only(&members), '+', &members)?,
        workaround: save(workaround, &decisions.without(&culprits), '-', &culprits)?,
        findings,
        runs: trials.runs,
        replayed: trials.replayed,
    })
}

fn explain(stop: Stop, decisions: &Decisions, trials: &Trials, limits: Limits) -> Error {
    let result =
        |run: Run| format!("{}, see {}", trials.ending(run), trials.log(run.number).display());
    let quoting = |run: Run, remedy: &str| {
        let log = Bytes::open(&trials.log(run.number)).unwrap_or_else(|_| Bytes::new([]));
        let lines = log.trim_ascii_end().rsplit(|&byte| byte == b'\n').take(QUOTED_LINES);
        let quote = lines.filter(|line| !line.is_empty()).fold(String::new(), |quote, line| {
            format!("\n  | {:.200}{quote}", String::from_utf8_lossy(line))
        });
        format!("{remedy}{quote}")
    };
    match stop {
        Stop::Failed(error) => error,
        Stop::AllOnDoesNotFail(run) => {
            let cause = format!("the command does not fail with everything on ({})", result(run));
            Error::mismatch(cause).advise(quoting(
                run,
                "it must rebuild with the profile in {} or $BLOCKMARK_PROFILE, \
                 and report the failure with an exit status other than 0 and 125",
            ))
        }
        Stop::AllOffDoesNotPass(run) => {
            let cause = format!("the command does not pass with everything off ({})", result(run));
            Error::mismatch(cause).advise(quoting(
                run,
                "either no decision causes the failure, or the command does not rebuild \
                 with the profile in {} or $BLOCKMARK_PROFILE",
            ))
        }
        Stop::Flaky { good, bad } => Error::tool(format!(
            "the command is flaky: with the same profile it both passed ({}) and failed ({})",
            result(good),
            result(bad)
        ))
        .advise("make it dependable, for example by running its test many times over"),
        Stop::Undecided(suspects) => {
            let (count, ids) = (suspects.len(), suspects.iter().map(|&index| decisions[index].id));
            let cause = "the command cannot tell (exit status 125) however the last";
            Error::tool(format!("{cause} {count} suspects are split")).advise(match count {
                ..=LISTED_SUSPECTS => {
                    format!(
                        "`blockmark filter --pgohash v{}` lists them",
                        Pattern::naming('+', ids)
                    )
                }
                _ => "make it judge more of the trials".to_owned(),
            })
        }
        Stop::SetTooLarge => {
            let limit = limits.set_size;
            Error::unsupported(format!("the failure needs more than {limit} decisions together"))
                .advise("raise --max-set-size, and the search resumes")
        }
    }
}
