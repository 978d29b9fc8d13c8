//! Keeps PGO profiles attached to the right code.
//!
//! This carries a profile from the build that was recorded to a newer one, and writes it for clang:
//!
//! ```no_run
//! use blockmark::{Binary, Consumer, PropagateOptions, Target};
//!
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let recorded = Binary::open("app-1.0", None, &())?;
//! let profile = blockmark::attribute(&recorded, &["perf.data"], &())?;
//!
//! let newer = Binary::open("app-1.1", None, &())?;
//! let target = Target::of_binary(&newer, &());
//! let carried = blockmark::propagate(&profile, &target, &PropagateOptions::default())?;
//!
//! let exported = blockmark::export(&carried.profile, Some(&newer), Consumer::Llvm, &())?;
//! std::fs::write("app.prof", exported.text)?;
//! # Ok(())
//! # }
//! ```
//!
//! | To | Call | Which gives |
//! |-|-|-|
//! | hash IR or machine code | [`load`] | a [`Program`] |
//! | audit debug locations | [`audit()`] | each [`Finding`] |
//! | count blocks and edges | [`attribute`], [`merge`], [`Profile::open`] | a [`Profile`] |
//! | compare profiles | [`edge_overlap`] | a share |
//! | find stale functions | [`check()`] | a [`Verdict`] |
//! | carry a profile over | [`propagate()`] | a [`Propagation`] |
//! | feed a compiler or BOLT | [`export()`] | an [`Export`] |
//!
//! Nothing here prints. Warnings and progress go to an [`Observer`], and `&()` ignores them. Work
//! is shared among the threads of rayon's current pool. Before loading IR that may be corrupt, see
//! [`isolate_llvm`].

mod error;
mod files;
mod index;
mod observer;

mod audit;
mod binary;
mod bisect;
mod check;
mod cli;
mod code;
mod dwarf;
mod export;
// In test builds too, so that it keeps compiling.
#[cfg(any(fuzzing, test))]
pub mod fuzzing;
mod hash;
mod llvm;
mod profile;
mod program;
mod propagate;
mod record;
mod report;
mod samples;
mod shortcuts;
mod verify;

pub use audit::{Finding, Frame, Rule, Site};
pub use check::{FunctionCheck, Status, Verdict, check_profile as check};
#[doc(hidden)]
pub use cli::main as run_command_line;
pub use code::{Binary, LoadOptions, load};
pub use error::{Error, ErrorKind, Result};
pub use export::{Consumer, Export, export};
pub use hash::{BlendedHash, Field, fold, mix};
pub use llvm::{CodegenOptions, RelocationModel, isolate_llvm};
pub use observer::Observer;
pub use profile::attribute::attribute;
pub use profile::{CallCount, Confidence, Counts, Profile, Record};
pub use program::{
    Address, Block, BlockId, BlockIndex, BlockOrigin, Call, Condition, Exit, FileIndex, Function,
    Location, Name, Program, Scheme, Scope, ScopeIndex, Source, demangle,
};
pub use propagate::{
    Matcher, Options as PropagateOptions, Propagation, Signal, Summary, Target, propagate,
};
pub use shortcuts::{audit, edge_overlap, merge};
