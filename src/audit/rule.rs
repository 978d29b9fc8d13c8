//! The rules, with what each costs and what to do about it.

use std::fmt;

use serde::Serialize;

/// Something wrong with a debug location. The more costly come first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Rule {
    /// A call is on line 0.
    LineZeroCall,
    /// The same code has another location in a second build.
    UnstableLocation,
    /// A conditional or indirect branch is on line 0.
    LineZeroBranch,
    /// A unit was built without `-fdebug-info-for-profiling`.
    NoDiscriminators,
    /// No line row covers some code.
    MissingLocation,
    /// Several calls have one location.
    SharedCallLocation,
    /// Several branches have one location.
    SharedBranchLocation,
    /// A line offset wraps around.
    LineBeforeFunction,
    /// A block's count cannot be recovered.
    UnanchoredBlock,
}

/// A rule's manual entry.
pub struct Explanation {
    pub name: &'static str,
    pub title: &'static str,
    pub cause: &'static str,
    pub cost: &'static str,
    pub remedy: &'static str,
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.explanation().name)
    }
}

impl Rule {
    pub(crate) fn explanation(self) -> Explanation {
        match self {
            Self::LineZeroCall => Explanation {
                name: "line-zero-call",
                title: "A call is on line 0",
                cause: "When LLVM merges two calls into one, or moves a call to another block, \
                        no single line is right for the result, so it gives it line 0.",
                cost: "The next build finds no count and no targets for the calls in the source. \
                       It cannot inline them by the profile, and an indirect call cannot be \
                       promoted to a direct one.",
                remedy: "Build with -mllvm -pick-merged-source-locations (LLVM 21 or later), \
                         which keeps one of the two locations. To keep both, mark the calls \
                         [[clang::nomerge]].",
            },
            Self::LineZeroBranch => Explanation {
                name: "line-zero-branch",
                title: "A conditional or indirect branch is on line 0",
                cause: "LLVM merged two branches, or made a new one and gave it no location.",
                cost: "The branch's count goes to no source line, so the next build has to guess \
                       its probabilities from the code around it.",
                remedy: "Build with -mllvm -pick-merged-source-locations (LLVM 21 or later). \
                         For those that remain, audit the IR to learn which pass dropped them.",
            },
            Self::MissingLocation => Explanation {
                name: "missing-location",
                title: "No line row covers some code",
                cause: "A unit has line tables, but not for this code: it is marked nodebug, is \
                        top-level assembly, or was made by the compiler. In IR, a call or branch \
                        has no location and will get line 0 or the line before it.",
                cost: "Its samples are thrown away, or counted for another line.",
                remedy: "Remove __attribute__((nodebug)), or move hot code out of top-level \
                         assembly. Code that is never hot can stay as it is.",
            },
            Self::SharedBranchLocation => Explanation {
                name: "shared-branch-location",
                title: "Several branches have one location",
                cause: "They have the same inline stack, line offset and discriminator. Either \
                        they are different tests on one line (same-line), or the compiler copied \
                        or split one test (duplicated). Copies that a duplication factor or \
                        flow-sensitive discriminators account for are not reported.",
                cost: "A profile keeps only the largest of their counts, which overstates the \
                       colder tests and understates a test that was copied.",
                remedy: "Build with -fdebug-info-for-profiling for tests on one line, and with \
                         -mllvm -enable-fs-discriminator for copies.",
            },
            Self::SharedCallLocation => Explanation {
                name: "shared-call-location",
                title: "Several calls have one location",
                cause: "They have the same inline stack, line offset and discriminator. Either \
                        they are different calls on one line (same-line), or the compiler copied \
                        one call (duplicated). Copies that a duplication factor or \
                        flow-sensitive discriminators account for are not reported.",
                cost: "A profile pools their targets, so the next build may inline or promote a \
                       callee at the wrong call.",
                remedy: "Build with -fdebug-info-for-profiling for calls on one line, and with \
                         -mllvm -enable-fs-discriminator for copies.",
            },
            Self::UnanchoredBlock => Explanation {
                name: "unanchored-block",
                title: "A block's count cannot be recovered",
                cause: "Each of its instructions is on line 0 or at a location that another \
                        block has too, and its count does not follow from the counts of the \
                        blocks that do have a location of their own.",
                cost: "No profile can say how often it ran, so its layout rests on a guess.",
                remedy: "Fix the line-zero and shared findings around it. \
                         -mllvm -enable-fs-discriminator gives most blocks their own location.",
            },
            Self::LineBeforeFunction => Explanation {
                name: "line-before-function",
                title: "A line offset wraps around",
                cause: "A profile stores a line as its distance from the function's first, in 16 \
                        bits. This line is above the function, as with #include or #line in a \
                        body, or is over 65,535 lines below it, or is an inlined call on line 0.",
                cost: "The counts are lost as soon as the function or the line moves. Those \
                       under a call on line 0 never match at all.",
                remedy: "Move included code into a function of its own, or drop the #line \
                         directives. For line 0, use -mllvm -pick-merged-source-locations.",
            },
            Self::NoDiscriminators => Explanation {
                name: "no-discriminators",
                title: "A unit was built without -fdebug-info-for-profiling",
                cause: "The unit needs discriminators and has none, or its functions lack the \
                        declaration lines that offsets are counted from.",
                cost: "All blocks and calls on one line get one count, and unrolled or \
                       vectorised loops look colder than they are.",
                remedy: "Build with -fdebug-info-for-profiling; in Rust, \
                         -Zdebug-info-for-profiling.",
            },
            Self::UnstableLocation => Explanation {
                name: "unstable-location",
                title: "The same code has another location in the other build",
                cause: "Two blocks have the same hash, but an instruction in them has another \
                        line offset, column, discriminator or inline stack. Another build \
                        directory, or a function that moved as a whole, is no difference.",
                cost: "A profile of one build puts those counts on other code in the other.",
                remedy: "Use the same debug flags for the profiled and the optimised build. If \
                         source and flags were the same, the compiler is not deterministic.",
            },
        }
    }
}
