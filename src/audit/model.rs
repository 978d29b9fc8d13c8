//! What an audit returns. Field names are those of the JSON report.

use std::collections::BTreeMap;
use std::ops::AddAssign;

use serde::{Serialize, Serializer};

use super::Rule;
use crate::program::{Address, Name};

#[derive(Debug, Default, Serialize)]
pub struct Audit {
    pub inputs: Vec<String>,
    pub summary: Summary,
    /// The flags that would help, the most useful first.
    pub advice: Vec<Advice>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub comparison: Option<Comparison>,
    /// The functions that have findings, worst first.
    pub functions: Vec<FunctionSummary>,
    /// Worst first.
    pub findings: Vec<Finding>,
    /// Every call and branch, if they were asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sites: Option<Vec<ListedSite>>,
}

impl Audit {
    pub const FORMAT: &str = "blockmark-audit";
    pub const VERSION: u32 = 1;
}

#[derive(Debug, Default, Serialize)]
pub struct Summary {
    /// How many were audited.
    pub functions: usize,
    /// Those outside every unit, such as the C library's start-up code.
    pub functions_without_debug_info: usize,
    pub undecodable_functions: Vec<Name>,
    #[serde(flatten)]
    pub sites: Tallies,
    /// The same, with each call and branch counted as often as it ran.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub executed: Option<Tallies>,
    /// How many findings each rule has.
    pub rules: BTreeMap<Rule, usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub baseline: Option<BaselineSummary>,
}

#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct BaselineSummary {
    pub new: usize,
    pub known: usize,
    /// In the baseline, and gone now.
    pub fixed: usize,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Tallies {
    pub calls: Tally,
    pub branches: Tally,
}

/// Calls or branches by [`Status`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Tally {
    pub total: u64,
    /// Distinct, or a copy that is accounted for.
    pub usable: u64,
    /// The part of `usable` that is copies.
    pub accounted_copies: u64,
    pub line_zero: u64,
    pub missing: u64,
    pub shared: u64,
    pub wrapped: u64,
}

impl Tally {
    /// The usable share. With nothing to count, nothing is lost.
    pub fn share(&self) -> f64 {
        if self.total == 0 { 1.0 } else { self.usable as f64 / self.total as f64 }
    }

    pub fn affected(&self) -> u64 {
        self.total - self.usable
    }

    pub(super) fn of(status: Status, count: u64) -> Self {
        let mut tally = Self { total: count, ..Self::default() };
        match status {
            Status::Distinct => tally.usable = count,
            Status::AccountedCopy => (tally.usable, tally.accounted_copies) = (count, count),
            Status::LineZero => tally.line_zero = count,
            Status::Missing => tally.missing = count,
            Status::Shared => tally.shared = count,
            Status::Wrapped => tally.wrapped = count,
        }
        tally
    }
}

impl AddAssign for Tally {
    fn add_assign(&mut self, other: Self) {
        self.total = self.total.saturating_add(other.total);
        self.usable = self.usable.saturating_add(other.usable);
        self.accounted_copies = self.accounted_copies.saturating_add(other.accounted_copies);
        self.line_zero = self.line_zero.saturating_add(other.line_zero);
        self.missing = self.missing.saturating_add(other.missing);
        self.shared = self.shared.saturating_add(other.shared);
        self.wrapped = self.wrapped.saturating_add(other.wrapped);
    }
}

impl Tallies {
    pub(super) fn add(&mut self, kind: Kind, status: Status, count: u64) {
        let tally = if kind.is_call() { &mut self.calls } else { &mut self.branches };
        *tally += Tally::of(status, count);
    }

    pub fn affected(&self) -> u64 {
        self.calls.affected().saturating_add(self.branches.affected())
    }
}

impl AddAssign for Tallies {
    fn add_assign(&mut self, other: Self) {
        self.calls += other.calls;
        self.branches += other.branches;
    }
}

#[derive(Debug, Serialize)]
pub struct FunctionSummary {
    pub name: Name,
    pub input: Name,
    pub findings: usize,
    #[serde(flatten)]
    pub sites: Tallies,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub executed: Option<Tallies>,
}

#[derive(Debug, Serialize)]
pub struct Advice {
    pub flag: &'static str,
    pub effect: &'static str,
    /// How many findings are of the kind that it removes.
    pub findings: usize,
}

/// What the second of two builds gained or lost.
#[derive(Debug, Default, Serialize)]
pub struct Comparison {
    pub second: String,
    /// The second build's own summary.
    pub summary: Summary,
    pub paired_blocks: usize,
    /// Blocks of the first build that have no single counterpart.
    pub unpaired_blocks: usize,
    pub unstable_blocks: usize,
    /// Paired calls and branches that have a line in the second build only.
    pub gained_lines: usize,
    /// Those that have one in the first build only.
    pub lost_lines: usize,
    /// Paired functions that are declared on another line, which a profile survives.
    pub moved_functions: usize,
}

/// What an instruction is to a profile.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    IndirectCall,
    IndirectTailCall,
    Call,
    TailCall,
    IndirectBranch,
    ConditionalBranch,
    /// Neither a call nor a branch.
    Instruction,
}

impl Kind {
    pub fn is_call(self) -> bool {
        self <= Self::TailCall
    }

    pub fn is_indirect_call(self) -> bool {
        self <= Self::IndirectTailCall
    }

    pub fn noun(self) -> &'static str {
        match self {
            Self::IndirectCall => "indirect call",
            Self::IndirectTailCall => "indirect tail call",
            Self::Call => "call",
            Self::TailCall => "tail call",
            Self::IndirectBranch => "indirect branch",
            Self::ConditionalBranch => "conditional branch",
            Self::Instruction => "instruction",
        }
    }
}

/// Whether a profile can use a call's or branch's location.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    Distinct,
    /// A duplication factor or a flow-sensitive discriminator tells the loader about its twins.
    AccountedCopy,
    LineZero,
    Missing,
    Shared,
    /// Its line offset, or that of a call that it was inlined at, wraps.
    Wrapped,
}

/// One level of an inline stack.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Frame {
    /// The source function's linkage name.
    pub function: Name,
    /// The source file's path.
    pub file: Name,
    /// 0 where the compiler gave none.
    pub line: u32,
    /// 0 if unknown.
    pub column: u32,
    /// As DWARF has it.
    pub discriminator: u32,
    /// The line that the function is declared on.
    pub decl_line: u32,
    /// The line as a profile stores it.
    pub offset: u16,
}

/// An instruction and where it came from.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Site {
    /// In an object, the offset in its section; in IR, the position in its function.
    #[serde(serialize_with = "hex")]
    pub address: Address,
    pub(crate) kind: Kind,
    /// The function that a direct call calls.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub callee: Option<Name>,
    /// Innermost first, and empty if it has no location.
    pub location: Vec<Frame>,
    /// How often it ran, if the profile knows.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub count: Option<u64>,
}

#[derive(Debug, Serialize)]
pub struct ListedSite {
    pub input: Name,
    pub function: Name,
    #[serde(flatten)]
    pub site: Site,
    pub status: Status,
}

/// Why several instructions have one location.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Collision {
    /// They are different operations in the source.
    SameLine,
    /// The compiler copied or split one operation.
    Duplicated,
}

/// How an instruction lost its location, as found by compiling IR.
#[derive(Clone, Debug, Serialize)]
pub struct Loss {
    pub how: LossKind,
    /// The last pass to do so, if that could be traced.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pass: Option<Name>,
    /// Its location with `-pick-merged-source-locations`. Empty if that does not help.
    pub kept: Vec<Frame>,
    /// Whether a second process kept the same line and column.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub repeatable: Option<bool>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum LossKind {
    /// Location picking gives it a line.
    Merged,
    /// It has none even then.
    Dropped,
    /// It had none in the input.
    Earlier,
}

/// A debug location that sample PGO cannot use.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Finding {
    /// What is wrong.
    pub rule: Rule,
    /// The file, with the member in brackets if it is an archive.
    pub input: Name,
    /// The symbol of the function that holds it.
    pub function: Name,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) section: Option<Name>,
    /// The first instruction concerned. For a group, its count is the sum of the members'.
    #[serde(flatten)]
    pub site: Site,
    /// The finding in a sentence.
    pub message: String,
    /// The nearest real line on each path to an instruction that has none.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub nearby: Vec<Frame>,
    /// The instructions that share a location.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub members: Vec<Site>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) collision: Option<Collision>,
    /// Whether the members' counts differ by more than sampling explains.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) counts_disagree: Option<bool>,
    /// The same instruction in the second build.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) second: Option<Box<Site>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) loss: Option<Box<Loss>>,
    /// The unit that a `no-discriminators` finding is about.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) unit: Option<Name>,
    /// Whether the baseline lacks it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) new: Option<bool>,
    /// What it is, with no line, column, address or path in it. Findings can share one.
    #[serde(serialize_with = "digits")]
    pub(crate) fingerprint: u64,
    /// Where it is in its function, to tell apart findings that share a fingerprint.
    #[serde(serialize_with = "digits")]
    pub(crate) position: u64,
}

impl Finding {
    pub(super) fn new(
        rule: Rule,
        input: &Name,
        function: &Name,
        section: &Option<Name>,
        site: Site,
        message: String,
    ) -> Self {
        Self {
            rule,
            input: input.clone(),
            function: function.clone(),
            section: section.clone(),
            site,
            message,
            nearby: Vec::new(),
            members: Vec::new(),
            collision: None,
            counts_disagree: None,
            second: None,
            loss: None,
            unit: None,
            new: None,
            fingerprint: 0,
            position: 0,
        }
    }

    /// The best place in the source to show: a real line of its own, or else a near one.
    pub fn place(&self) -> Option<&Frame> {
        let kept = self.loss.iter().flat_map(|loss| &loss.kept);
        let own = &self.site.location;
        let mut frames = own.iter().take(1).chain(kept).chain(&self.nearby).chain(own);
        frames.find(|frame| frame.line != 0)
    }

    /// Whether it makes a check that denies `rules` fail.
    pub(crate) fn fails(&self, rules: &[Rule]) -> bool {
        self.new != Some(false) && rules.contains(&self.rule)
    }
}

fn hex<S: Serializer>(address: &Address, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(address)
}

fn digits<S: Serializer>(hash: &u64, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&format_args!("{hash:016x}"))
}
