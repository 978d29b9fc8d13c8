//! `blockmark report`.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use super::show::Reading;
use super::{Console, protect};
use crate::audit;
use crate::code::{self, Binary, Input, LoadOptions};
use crate::error::{Error, Result};
use crate::export::routines_of;
use crate::observer::Observer;
use crate::profile::Profile;
use crate::propagate::{self, Propagation, Target};
use crate::report::html::{self, Build, Contents, MachineCode};
use crate::report::sources::file_name;
use crate::report::text::{count, plural, printable};

/// Write a profile as one HTML page, with graphs, source, disassembly and audit findings
///
/// The page needs no server and makes no network requests. It holds the source lines around the
/// code that it shows, unless you give --no-source.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  blockmark report app.profile --binary ./app -o app.html
  blockmark report last-month.profile --against ./app -o changes.html")]
pub struct Args {
    /// A profile
    profile: PathBuf,
    /// The binary that the profile is of; adds disassembly and audit findings
    #[arg(long)]
    binary: Option<PathBuf>,
    /// The binary's separate debug file, if it cannot be found by debuglink or build ID
    #[arg(long, value_name = "FILE", requires = "binary")]
    debug_file: Option<PathBuf>,
    /// A newer build to carry the profile to, and draw beside the old one; may be repeated
    #[arg(long, value_name = "CODE")]
    against: Vec<PathBuf>,
    /// Where to write the page
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// Only the N hottest functions
    #[arg(long, value_name = "N", default_value = "1000")]
    top: NonZeroUsize,
    #[command(flatten)]
    reading: Reading,
    /// Leave the text of the source out of the page
    #[arg(long, conflicts_with = "source_map")]
    no_source: bool,
}

pub fn run(args: Args, console: &Console) -> Result<ExitCode> {
    let inputs = args.binary.iter().chain(&args.debug_file).chain(&args.against);
    protect(&args.output, inputs.chain([&args.profile]))?;
    let profile = Profile::open(&args.profile)?;
    let own_code = args.binary.as_deref().map(|path| {
        let binary = Binary::open(path, args.debug_file.as_deref(), console)?;
        machine_code((binary, path), args.debug_file.as_deref(), &profile, console)
    });
    let in_profile = |error: Error| error.in_file(args.profile.display());
    let own_code = own_code.transpose().map_err(in_profile)?;
    let newer = (!args.against.is_empty()).then(|| carry(&profile, &args.against, console));
    let newer = newer.transpose().map_err(in_profile)?;

    let profile_name = name_of([&args.profile]);
    let own_name = name_of([args.binary.as_ref().unwrap_or(&args.profile)]);
    let newer_name = name_of(&args.against);
    let contents = Contents {
        profile_name: &profile_name,
        own: Build { name: &own_name, profile: &profile, machine_code: own_code.as_ref() },
        newer: newer.as_ref().map(|(propagation, code)| {
            let profile = &propagation.profile;
            (Build { name: &newer_name, profile, machine_code: code.as_ref() }, propagation)
        }),
        is_chosen: &args.reading.chooser()?,
        top: args.top.get(),
    };
    let mut sources = args.reading.sources();
    let page = html::page(&contents, Some(&mut sources).filter(|_| !args.no_source))?;
    if page.functions.is_empty() {
        return Err(in_profile(args.reading.nothing_chosen(&profile)?));
    }
    console.output(Some(&args.output), |out| page.write(out))?;

    if let Some(complaint) = sources.complaint() {
        console.warn(&complaint);
    }
    let (kept, all) = (page.functions.len(), page.functions_run);
    let hint = if kept < all && kept == contents.top { "; --top sets how many" } else { "" };
    console.note(&format!(
        "Wrote {} with {} of the {} that ran{hint}.",
        args.output.display(),
        count(kept as u64),
        plural(all, "function")
    ));
    Ok(ExitCode::SUCCESS)
}

/// Files as a page calls them. Their folders are nothing to those whom it is sent to.
fn name_of<'a>(paths: impl IntoIterator<Item = &'a PathBuf>) -> String {
    let name = |path: &PathBuf| printable(file_name(&path.to_string_lossy())).into_owned();
    paths.into_iter().map(name).collect::<Vec<_>>().join(", ")
}

/// Checks that a binary is the profile's, and audits it.
fn machine_code(
    (binary, path): (Binary, &Path),
    debug_file: Option<&Path>,
    profile: &Profile,
    console: &Console,
) -> Result<MachineCode> {
    let routines = routines_of(profile, &binary)?;
    let options = audit::Options {
        load: LoadOptions { debug_file: debug_file.map(Into::into), ..LoadOptions::default() },
        profile: Some((profile, "the profile")),
        ..audit::Options::default()
    };
    // Counts and instructions are worth seeing even where the debug info is missing or faulty.
    let audit = audit::audit(&[path.into()], &options, &())
        .inspect_err(|error| console.warn(&format!("{error} (going on without the audit)")));
    Ok(MachineCode { binary, routines, audit: audit.ok() })
}

/// Propagates a profile to a newer build, which has machine code to show if it is linked.
fn carry(
    profile: &Profile,
    paths: &[PathBuf],
    console: &Console,
) -> Result<(Propagation, Option<MachineCode>)> {
    let load = LoadOptions::default();
    let binary = match &code::open_all(paths, &load, &())?[..] {
        [Input::Elf(elf)] if !elf.is_relocatable() => {
            Some(Binary::new(elf.clone(), None, console)?)
        }
        _ => None,
    };
    let target = match &binary {
        Some(binary) => Target::of_binary(binary, console),
        None => Target::load(paths, &load, console)?,
    };
    let propagation = propagate::propagate(profile, &target, &propagate::Options::default())?;
    let code =
        binary.map(|new| machine_code((new, &paths[0]), None, &propagation.profile, console));
    let code = code.transpose()?;
    Ok((propagation, code))
}
