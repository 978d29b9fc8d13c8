//! `blockmark completions`.

use std::process::ExitCode;

use clap_complete::{Generator, Shell};

use super::Console;
use crate::error::Result;

/// Write a shell's completion script
#[derive(clap::Args)]
#[command(after_help = "Examples:
  source <(blockmark completions bash)
  blockmark completions fish > ~/.config/fish/completions/blockmark.fish")]
pub struct Args {
    /// The shell to complete commands in
    #[arg(ignore_case = true)]
    shell: Shell,
}

pub fn run(args: Args, console: &Console) -> Result<ExitCode> {
    let mut command = super::command().bin_name("blockmark");
    command.build();
    // Some generators panic if a write fails, as it does on a closed pipe.
    let mut script = Vec::new();
    args.shell.generate(&command, &mut script);
    console.output(None, |out| out.write_all(&script))?;
    Ok(ExitCode::SUCCESS)
}
