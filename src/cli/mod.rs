//! The command line: one file for each subcommand. Nothing else in the crate prints.

mod attribute;
mod audit;
mod bisect;
mod check;
mod completions;
mod console;
mod diff;
mod export;
mod filter;
mod hash;
mod man;
mod merge;
mod propagate;
mod record;
mod report;
mod select;
mod show;
mod verify;

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::error::{Error, Result};
use crate::llvm;
use console::Console;

/// Keeps PGO profiles attached to the right code
#[derive(Parser)]
#[command(name = "blockmark", max_term_width = 100)]
#[command(after_help = "Exit status: 0 fine, 1 a check found something, 2 an error.

Example:
  blockmark record -o perf.data -- ./app
  blockmark attribute ./app perf.data -o app.profile
  blockmark export app.profile --binary ./app --to llvm -o app.prof")]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    /// How many threads to use [default: one for each core]
    #[arg(short, long, global = true, value_name = "N", help_heading = "Global options")]
    jobs: Option<NonZeroUsize>,
    /// Print only results and errors
    #[arg(short, long, global = true, help_heading = "Global options")]
    quiet: bool,
}

#[derive(Subcommand)]
enum Command {
    Hash(hash::Args),
    Verify(verify::Args),
    Audit(audit::Args),
    Record(record::Args),
    Attribute(attribute::Args),
    Export(export::Args),
    Merge(merge::Args),
    Show(show::Args),
    Diff(diff::Args),
    Check(check::Args),
    Propagate(propagate::Args),
    Bisect(bisect::Args),
    Filter(filter::Args),
    Report(report::Args),
    Completions(completions::Args),
    Man(man::Args),
}

/// The two forms that most results come in.
#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    /// For people
    Text,
    /// For programs
    Json,
}

/// The exit status of a check: 1 if it found something.
fn verdict(found_something: bool) -> ExitCode {
    ExitCode::from(u8::from(found_something))
}

/// Refuses an output that would replace one of the inputs.
fn protect<'a>(output: &Path, inputs: impl IntoIterator<Item = &'a PathBuf>) -> Result<()> {
    let Some(target) = output.canonicalize().ok().filter(|target| target.is_file()) else {
        return Ok(());
    };
    if inputs.into_iter().any(|input| input.canonicalize().is_ok_and(|input| input == target)) {
        return Err(Error::usage("it is an input, and the output would replace it")
            .in_file(output.display())
            .advise("choose another name for the output"));
    }
    Ok(())
}

/// Refuses two results that would go to one place.
fn keep_apart<'a>(outputs: impl IntoIterator<Item = &'a Path>) -> Result<()> {
    let mut places = std::collections::BTreeSet::new();
    for output in outputs {
        let place = output.canonicalize().or_else(|_| std::path::absolute(output));
        if place.is_ok_and(|place| place != Path::new("/dev/null") && !places.insert(place)) {
            return Err(Error::usage("two results would go there")
                .in_file(output.display())
                .advise("give each its own file"));
        }
    }
    Ok(())
}

fn command() -> clap::Command {
    let version = format!("{} (LLVM {})", env!("CARGO_PKG_VERSION"), llvm::version());
    Arguments::command().version(version)
}

/// Runs the `blockmark` command on this process's arguments.
pub fn main() -> ExitCode {
    let mut words = std::env::args_os().skip(1);
    if words.next().is_some_and(|word| word == llvm::worker::FLAG) {
        return llvm::serve(&words.next().unwrap_or_default().to_string_lossy());
    }
    llvm::isolate_llvm("/proc/self/exe");

    let arguments =
        Arguments::from_arg_matches(&command().get_matches()).unwrap_or_else(|error| error.exit());
    let console = Console::new(arguments.quiet);
    run(arguments, &console).unwrap_or_else(|error| {
        console.error(&error);
        ExitCode::from(2)
    })
}

fn run(arguments: Arguments, console: &Console) -> Result<ExitCode> {
    if let Some(jobs) = arguments.jobs {
        rayon::ThreadPoolBuilder::new()
            .num_threads(jobs.get())
            .build_global()
            .map_err(Error::usage)?;
    }
    match arguments.command {
        Command::Hash(args) => hash::run(args, console),
        Command::Verify(args) => verify::run(args, console),
        Command::Audit(args) => audit::run(args, console),
        Command::Record(args) => record::run(args, console),
        Command::Attribute(args) => attribute::run(args, console),
        Command::Export(args) => export::run(args, console),
        Command::Merge(args) => merge::run(args, console),
        Command::Show(args) => show::run(args, console),
        Command::Diff(args) => diff::run(args, console),
        Command::Check(args) => check::run(args, console),
        Command::Propagate(args) => propagate::run(args, console),
        Command::Bisect(args) => bisect::run(args, console),
        Command::Filter(args) => filter::run(args, console),
        Command::Report(args) => report::run(args, console),
        Command::Completions(args) => completions::run(args, console),
        Command::Man(args) => man::run(args, console),
    }
}

#[cfg(test)]
mod tests {
    /// The words of an example from `start` on, up to the shell's next operator or a comment.
    fn words<'a>(line: &'a str, start: &str) -> Option<Vec<&'a str>> {
        let words = line[line.find(start)?..].split_whitespace();
        let words = words.take_while(|word| !["|", ">", "&&", "#"].contains(word));
        Some(words.map(|word| word.trim_matches(['\'', ')'])).collect())
    }

    #[test]
    fn every_help_has_examples_that_parse() {
        let root = super::command();
        for command in root.get_subcommands().chain([&root]) {
            let name = command.get_name();
            let help = command.get_after_help().map(ToString::to_string).unwrap_or_default();
            let examples = help.split_once("Example").map_or("", |(_, examples)| examples);
            let examples = examples.replace("\\\n", " ");
            let examples: Vec<_> =
                examples.lines().filter_map(|l| words(l, "blockmark ")).collect();
            assert!(examples.iter().any(|words| words[..2].contains(&name)), "{name} has none");
            for words in examples {
                if let Err(error) = root.clone().try_get_matches_from(&words) {
                    panic!("{}: {error}", words.join(" "));
                }
            }
        }
    }
}
