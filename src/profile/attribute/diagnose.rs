//! Says why a recording does not suit a binary.

use super::Checked;
use crate::binary::{Elf, hex};
use crate::error::{Error, Result};
use crate::samples::{Fate, Method, Reading};

/// Hardware loses a branch now and then, but never this share of them.
const MAX_IMPOSSIBLE: f64 = 0.25;

/// Refuses a recording of another build.
pub fn fit(elf: &Elf, reading: &Reading, checked: &Checked) -> Result<()> {
    const REMEDY: &str = "give the binary that was recorded, then carry its profile to this one with `blockmark propagate`";
    if let Some((path, id)) = reading.other_build.as_ref().filter(|_| checked.sound == 0) {
        let own = hex(elf.build_id.as_deref().unwrap_or_default());
        let cause = format!(
            "it recorded {path} with build ID {}, but {} has build ID {own}",
            hex(id),
            elf.name
        );
        return Err(Error::mismatch(cause).advise(REMEDY));
    }
    let impossible = checked.impossible() as f64;
    let share = impossible / (impossible + checked.sound as f64);
    if share > MAX_IMPOSSIBLE {
        let what = if reading.method == Method::Plain { "samples" } else { "ranges and branches" };
        let cause = format!(
            "{:.0}% of its {what} are impossible in {}, so that is the wrong binary",
            share * 100.0,
            elf.name
        );
        return Err(Error::mismatch(cause).advise(REMEDY));
    }
    Ok(())
}

/// Why no function of the binary got a count.
pub fn emptiness(elf: &Elf, reading: &Reading, checked: &Checked) -> Error {
    let (account, binary) = (&reading.account, &elf.name);
    let commonest = account.0.iter().max_by_key(|&(_, count)| count).map(|(fate, _)| fate);
    let nothing = |why: &str| Error::mismatch(format_args!("no sample lies in {binary}: {why}"));
    match commonest {
        None => Error::mismatch("it holds no samples").advise("record for longer, or with a shorter period"),
        _ if checked.stray != 0 && reading.has_mappings => {
            Error::mismatch(format_args!("its samples lie in no function of {binary}")).advise("give the binary with its symbols, or name its debug file with --debug-file")
        }
        Some(Fate::Unreadable) => Error::malformed("this is not a recording").advise(
            "give perf.data, the output of `perf script --show-mmap-events -F ip,brstack`, BOLT's pre-aggregated text or an exact recording",
        ),
        Some(Fate::Filtered) => nothing("--pid or --comm left them out").advise("`perf script -F comm,pid` lists the processes that were recorded"),
        Some(Fate::Kernel) => nothing("they are in the kernel").advise("record user space, with `-j any,u`"),
        Some(Fate::NoBranchStack) => nothing("they have no branch stacks or addresses").advise("record with `-j any,u`"),
        Some(Fate::Elsewhere(_)) => {
            let files: Vec<_> = account.elsewhere().into_iter().take(3).map(|(path, _)| path).collect();
            nothing(&format!("most are in {}", files.join(", "))).advise("if it had another name when it was recorded, give that with --mapped-as")
        }
        _ if !reading.has_mappings => nothing("the recording does not say where it was loaded").advise("print it with `perf script --show-mmap-events`"),
        Some(Fate::Unmapped | Fate::Used) => nothing("their addresses are not its own").advise("give the binary that was recorded"),
    }
}

/// What the user should know about a recording that was used.
pub fn doubts(elf: &Elf, reading: &Reading) -> impl Iterator<Item = String> {
    let plain = (reading.method == Method::Plain).then(|| {
        "its samples have no branch stacks, so they give only block counts, and less accurate ones; `blockmark record` gets branch stacks on any machine".to_owned()
    });
    let mixed = reading.other_build.as_ref().map(|(path, id)| {
        format!(
            "the samples of {path} with build ID {} are left out, since {} is another build",
            hex(id),
            elf.name
        )
    });
    plain.into_iter().chain(mixed)
}
