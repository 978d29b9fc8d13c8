//! `blockmark audit`.

use std::path::PathBuf;
use std::process::ExitCode;

use clap::ValueEnum;
use clap::builder::{PossibleValuesParser, TypedValueParser};

use super::select::Selection;
use super::{Console, verdict};
use crate::audit::{self, Audit, Baseline, Options, Rule};
use crate::code::LoadOptions;
use crate::error::{Error, Result};
use crate::files::write_whole;
use crate::llvm::CodegenOptions;
use crate::profile::Profile;
use crate::report::audit::{self as report, View};
use crate::report::text::plural;

/// Check that debug locations are fit for sample PGO
#[derive(clap::Args)]
#[command(after_help = "Examples:
  blockmark audit ./app --profile app.profile
  blockmark audit before.o --against after.o
  blockmark audit app.bc --passes 'default<O2>'
  blockmark audit ./app --deny line-zero-call --baseline audit-baseline.json
  blockmark audit --explain line-zero-call")]
pub struct Args {
    /// LLVM IR or bitcode, or an ELF object, archive, library or executable
    #[arg(required_unless_present = "explain")]
    code: Vec<PathBuf>,
    /// A second build: report unstable locations, and what it gained or lost; may be repeated
    #[arg(long, value_name = "CODE")]
    against: Vec<PathBuf>,
    /// Rank findings by how often they ran in this profile
    #[arg(long, value_name = "FILE")]
    profile: Option<PathBuf>,
    /// A separate debug file, a .dwp package, or a folder to search for either
    #[arg(long, value_name = "PATH")]
    debug_file: Option<PathBuf>,
    #[command(flatten)]
    selection: Selection,
    /// Say what a rule finds, what that costs and what to do
    #[arg(long, value_name = "RULE", conflicts_with = "code")]
    explain: Option<Rule>,

    /// How to write the report
    #[arg(long, default_value = "text", ignore_case = true, help_heading = "Output")]
    format: Format,
    /// Write to this file in place of stdout
    #[arg(short, long, value_name = "FILE", help_heading = "Output")]
    output: Option<PathBuf>,
    /// List only these rules' findings
    #[arg(long = "rule", value_name = "RULE", value_delimiter = ',', help_heading = "Output")]
    #[arg(hide_possible_values = true)]
    rules: Vec<Rule>,
    /// How many findings the text report shows
    #[arg(long, value_name = "N", default_value_t = 5, help_heading = "Output")]
    top: usize,
    /// Show every finding in the text report
    #[arg(long, conflicts_with = "top", help_heading = "Output")]
    all: bool,
    /// List every call and branch in the JSON report
    #[arg(long, help_heading = "Output")]
    sites: bool,

    /// Exit 1 if these rules, or `all`, have findings [default with --baseline: all]
    #[arg(long, value_name = "RULE", value_delimiter = ',', help_heading = "Checks for CI")]
    #[arg(value_parser = rule_or_all(), hide_possible_values = true)]
    deny: Vec<Option<Rule>>,
    /// Let only findings that are not in this file fail the check
    #[arg(long, value_name = "FILE", help_heading = "Checks for CI")]
    baseline: Option<PathBuf>,
    /// Write today's findings to the baseline
    #[arg(long, alias = "update", requires = "baseline", help_heading = "Checks for CI")]
    #[arg(conflicts_with = "patterns")]
    update_baseline: bool,

    #[command(flatten)]
    codegen: CodegenOptions,
    /// Optimise first with this pipeline, such as 'default<O2>'
    #[arg(long, value_name = "PIPELINE")]
    passes: Option<String>,
    /// Use flow-sensitive discriminators, as -mllvm -enable-fs-discriminator does
    #[arg(long)]
    fs_discriminators: bool,
    /// Audit an object's embedded bitcode in place of its machine code
    #[arg(long)]
    ir: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    /// A summary and the worst findings
    Text,
    /// Every finding
    Json,
    /// SARIF 2.1.0
    Sarif,
}

/// Parses a rule, or `all` as `None`.
fn rule_or_all() -> impl TypedValueParser<Value = Option<Rule>> {
    let names = Rule::value_variants().iter().map(|rule| rule.explanation().name);
    PossibleValuesParser::new(names.chain(["all"])).map(|name| Rule::from_str(&name, false).ok())
}

impl Args {
    fn denied(&self) -> Vec<Rule> {
        let all = self.deny.contains(&None) || self.deny.is_empty() && self.baseline.is_some();
        if all {
            Rule::value_variants().to_vec()
        } else {
            self.deny.iter().flatten().copied().collect()
        }
    }

    fn audit(&self, console: &Console) -> Result<Audit> {
        let known = self.baseline.as_deref().filter(|_| !self.update_baseline);
        let baseline = known.map(Baseline::open).transpose()?;
        let profile = self.profile.as_deref().map(Profile::open).transpose()?;
        let profile_name = self.profile.as_ref().map(|path| path.display().to_string());
        let select = self.selection.matcher()?;
        let options = Options {
            load: LoadOptions {
                ir: self.ir,
                debug_file: self.debug_file.clone(),
                codegen: self.codegen.clone(),
                ..LoadOptions::default()
            },
            passes: self.passes.clone(),
            fs_discriminators: self.fs_discriminators,
            against: &self.against,
            profile: profile.as_ref().zip(profile_name.as_deref()),
            baseline: baseline.as_ref(),
            select: if self.selection.is_everything() { None } else { Some(&select) },
            list_sites: self.sites,
        };
        audit::audit(&self.code, &options, console)
    }
}

pub fn run(args: Args, console: &Console) -> Result<ExitCode> {
    let output = args.output.as_deref();
    if let Some(rule) = args.explain {
        console.output(output, |out| report::explain(out, rule))?;
        return Ok(ExitCode::SUCCESS);
    }
    if args.sites && args.format != Format::Json {
        return Err(Error::usage("only the JSON report lists --sites").advise("add --format json"));
    }
    let inputs =
        || args.code.iter().chain(&args.against).chain(&args.profile).chain(&args.debug_file);
    if let Some(output) = output {
        super::protect(output, inputs().chain(&args.baseline))?;
    }
    if let Some(baseline) = args.baseline.as_deref().filter(|_| args.update_baseline) {
        super::protect(baseline, inputs())?;
    }
    let denied = args.denied();
    if args.deny.contains(&Some(Rule::UnstableLocation)) && args.against.is_empty() {
        let cause = "--deny unstable-location can find nothing in one build";
        return Err(Error::usage(cause).advise("name a second one with --against"));
    }
    let mut audit = args.audit(console)?;
    if let Some(path) = args.baseline.as_deref().filter(|_| args.update_baseline) {
        let baseline = Baseline::of(&audit);
        write_whole(path, |out| report::baseline(out, &baseline))?;
        baseline.apply(&mut audit);
        let written = plural(audit.findings.len(), "finding");
        console.note(&format!("Wrote {written} to {}.", path.display()));
    }
    let failures = audit.findings.iter().filter(|finding| finding.fails(&denied)).count();
    audit.findings.retain(|finding| args.rules.is_empty() || args.rules.contains(&finding.rule));

    let top = if args.all { usize::MAX } else { args.top };
    let view = View { top, denied: &denied, colours: console.colours(output) };
    console.output(output, |out| match args.format {
        Format::Text => report::text(out, &audit, &view),
        Format::Json => report::json(out, &audit),
        Format::Sarif => report::sarif(out, &audit, &denied),
    })?;
    if failures > 0 {
        let noun = if args.baseline.is_some() { "new finding" } else { "denied finding" };
        console.note(&format!("The audit failed with {}.", plural(failures, noun)));
    }
    // The process is about to end, which frees all of the findings at once.
    std::mem::forget(audit);
    Ok(verdict(failures > 0))
}
