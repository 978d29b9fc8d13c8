//! Keeps PGO profiles attached to the right code.
#![allow(dead_code, unused_imports)]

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
#[cfg(fuzzing)]
pub mod fuzzing;
mod hash;
mod llvm;
mod profile;
mod program;
mod propagate;
mod record;
mod report;
mod samples;
mod verify;

#[doc(hidden)]
pub use cli::main as run_command_line;
pub use error::{Error, ErrorKind, Result};
pub use observer::Observer;
