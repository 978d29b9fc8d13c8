//! Brings a profile up to date with a binary, and names the hot functions that had changed.
//!
//!     cargo run --example refresh -- last-month.profile ./app app.profile

use std::process::ExitCode;

use blockmark::{Observer, Profile, PropagateOptions, Target, demangle};

struct Warnings;

impl Observer for Warnings {
    fn warn(&self, message: &str) {
        eprintln!("warning: {message}");
    }
}

fn refresh(old: &str, code: &str, output: &str) -> blockmark::Result<()> {
    let profile = Profile::open(old)?;
    let target = Target::load(&[code], &Default::default(), &Warnings)?;

    let verdict = blockmark::check(&profile, &target.program, &Warnings)?;
    println!("{:.1}% of the profile still applied", 100.0 * verdict.valid());
    for function in verdict.functions.iter().filter(|function| function.status.is_stale()).take(5) {
        println!("  {} is {}", demangle(&function.name), function.status);
    }

    let carried = blockmark::propagate(&profile, &target, &PropagateOptions::default())?;
    println!(
        "{:.1}% of the new one is in blocks that match exactly",
        100.0 * carried.summary.exact
    );
    carried.profile.save(output)
}

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [old, code, output] = &arguments[..] else {
        eprintln!("usage: refresh PROFILE CODE NEW-PROFILE");
        return ExitCode::from(2);
    };
    refresh(old, code, output).map_or_else(
        |error| {
            eprintln!("error: {error}");
            ExitCode::from(2)
        },
        |()| ExitCode::SUCCESS,
    )
}
