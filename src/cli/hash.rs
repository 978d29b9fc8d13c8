//! `blockmark hash`.

use std::path::PathBuf;
use std::process::ExitCode;

use super::Console;
use super::select::Selection;
use crate::code::{self, LoadOptions};
use crate::error::Result;
use crate::observer::Observer;
use crate::report::table;
use crate::report::text::plural;

/// Write a table with the hash of each machine basic block
#[derive(clap::Args)]
#[command(after_help = "Examples:
  blockmark hash app.bc --function 'parse*'
  blockmark hash ./app --format json -o app.hashes.json")]
pub struct Args {
    /// LLVM IR or bitcode, an ELF object, archive, library or executable, or a JSON table
    #[arg(required = true)]
    code: Vec<PathBuf>,
    /// How to write the table
    #[arg(long, default_value = "text", ignore_case = true)]
    format: Format,
    /// Write to this file in place of stdout
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    load: LoadOptions,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    /// For people
    Text,
    /// Reads back as CODE
    Json,
    /// As LLVM's block-hash printer writes it
    Llvm,
    /// The `f` and `h` lines of a basic-block-sections profile
    Propeller,
}

pub fn run(args: Args, console: &Console) -> Result<ExitCode> {
    if let Some(output) = &args.output {
        super::protect(output, args.code.iter().chain(&args.load.debug_file))?;
    }
    let mut program = code::load(&args.code, &args.load, console)?;
    args.selection.apply(&mut program)?;
    let mut left_out = 0;
    console.output(args.output.as_deref(), |out| match args.format {
        Format::Text => table::text(out, &program),
        Format::Json => code::table::write(out, &program),
        Format::Llvm => table::llvm(out, &program),
        Format::Propeller => table::propeller(out, &program).map(|count| left_out = count),
    })?;
    if left_out > 0 {
        console.warn(&format!(
            "left out {} whose name repeats or holds a space, which llc rejects",
            plural(left_out, "function")
        ));
    }
    // Freeing millions of blocks one by one would only delay the exit.
    std::mem::forget(program);
    Ok(ExitCode::SUCCESS)
}
