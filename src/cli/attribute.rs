//! `blockmark attribute`.

use std::process::ExitCode;

use super::Console;
use crate::error::{Error, Result};

#[derive(clap::Args)]
#[command(hide = true)]
pub struct Args {}

pub fn run(_: Args, _: &Console) -> Result<ExitCode> {
    Err(Error::usage("this build has no `attribute` command"))
}
