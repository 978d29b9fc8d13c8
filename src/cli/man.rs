//! `blockmark man`.

use std::path::PathBuf;
use std::process::ExitCode;
use std::{fs, iter};

use clap_mangen::Man;

use super::Console;
use crate::error::{Error, Result};

/// Write manual pages
#[derive(clap::Args)]
#[command(after_help = "Examples:
  blockmark man audit | man -l -
  blockmark man -o ~/.local/share/man/man1")]
pub struct Args {
    /// The command whose page goes to stdout [default: blockmark itself]
    command: Option<String>,
    /// Write every page into this folder
    #[arg(short, long, value_name = "FOLDER", conflicts_with = "command")]
    output: Option<PathBuf>,
}

pub fn run(args: Args, console: &Console) -> Result<ExitCode> {
    let mut root = super::command().disable_help_subcommand(true);
    root.build();
    let source = format!("blockmark {}", env!("CARGO_PKG_VERSION"));
    let page = |command: &clap::Command| Man::new(command.clone()).source(&source);
    if let Some(folder) = &args.output {
        fs::create_dir_all(folder).map_err(|error| Error::io(folder, error))?;
        for page in iter::once(&root).chain(root.get_subcommands()).map(page) {
            console.output(Some(&folder.join(page.get_filename())), |out| page.render(out))?;
        }
        return Ok(ExitCode::SUCCESS);
    }
    let command = match &args.command {
        None => &root,
        Some(name) => root.find_subcommand(name).ok_or_else(|| {
            Error::usage(format_args!("there is no command named {name}"))
                .advise("`blockmark --help` lists them")
        })?,
    };
    console.output(None, |out| page(command).render(out))?;
    Ok(ExitCode::SUCCESS)
}
