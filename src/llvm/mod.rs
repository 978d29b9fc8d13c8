//! Everything that calls into LLVM. All FFI is here.

mod codegen;
mod facts;
pub mod instrumented;
pub mod layout;
mod locations;
mod machine_ir;
pub mod merged;
mod module;
pub mod profile_data;
pub mod worker;

use std::process::ExitCode;

pub use codegen::Generate;
pub use module::{CodegenOptions, RelocationModel};
pub use worker::isolate_llvm;

/// The version of the linked LLVM.
pub fn version() -> String {
    let (major, minor, patch) = inkwell::support::get_llvm_version();
    format!("{major}.{minor}.{patch}")
}

/// The linked LLVM's own mixer.
pub fn hash_16_bytes(low: u64, high: u64) -> u64 {
    facts::blockmark_hash_16_bytes(low, high)
}

/// The `main` of a worker process, which runs one job of the named kind.
pub fn serve(name: &str) -> ExitCode {
    let kinds = [
        worker::answer::<instrumented::ReadInstrumentation>,
        worker::answer::<Generate>,
        worker::answer::<merged::Compile>,
        worker::answer::<profile_data::Pass>,
    ];
    let served = kinds.iter().find_map(|answer| answer(name));
    ExitCode::from(if matches!(served, Some(Ok(()))) { 0 } else { 2 })
}
