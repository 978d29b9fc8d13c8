//! How to match.

/// How [`propagate`](super::propagate) matches code.
#[derive(Clone, Debug, Default, clap::Args)]
#[command(about = None, long_about = None)]
#[non_exhaustive]
pub struct Options {
    /// How blocks are paired
    #[arg(long, default_value = "graph", ignore_case = true)]
    pub matcher: Matcher,
    /// Ignore a kind of evidence, to see what it contributes; may be repeated
    #[arg(long, value_name = "SIGNAL", ignore_case = true, value_delimiter = ',')]
    pub without: Vec<Signal>,
}

impl Options {
    pub(super) fn uses(&self, signal: Signal) -> bool {
        self.matcher == Matcher::Graph && !self.without.contains(&signal)
    }
}

/// A rule for pairing blocks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
#[non_exhaustive]
pub enum Matcher {
    /// Align the two control-flow graphs, using every signal
    #[default]
    Graph,
    /// LLVM's rule: equal opcodes, then the nearest hash, each block on its own
    Llvm,
}

/// A kind of evidence.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, clap::ValueEnum, serde::Serialize,
)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Signal {
    /// Block hashes
    Hashes,
    /// The functions that a block calls
    Callees,
    /// Constants, field offsets, strings and globals
    Literals,
    /// Source locations, aligned as a diff would align them
    Locations,
    /// Paired neighbours and switch cases
    Edges,
    /// Code that became inlined or outlined
    Inlining,
    /// Functions whose name changed
    Renames,
    /// The calls that the new build makes to a function
    Callers,
}
