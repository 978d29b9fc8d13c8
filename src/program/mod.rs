//! The one model of code, at two depths.
//!
//! A [`Body`] is one function with its instructions, as the decoder or LLVM's code generator gave
//! it. It is large, so it is made on demand and dropped. A [`Function`] is what remains: blocks,
//! edges, hashes and source anchors. Hash tables and profiles store that, and a [`Program`] is a
//! list of them.

mod body;
mod describe;
mod function;
mod name;
mod scheme;
pub mod shape;
mod source;

pub use body::{Body, BodyBlock, Flow, Fragment, Instruction, Positions, Role, drop_aside};
pub(crate) use describe::distinct;
pub use function::{
    Address, Block, BlockId, BlockIndex, BlockOrigin, Call, Condition, Exit, Function,
    FunctionIndex, FunctionKey, Program,
};
pub use name::{Name, base_name, demangle, is_rust};
pub use scheme::Scheme;
pub use source::{FileIndex, Location, Scope, ScopeIndex, Source};
