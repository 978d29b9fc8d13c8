//! Everything that calls into LLVM. All FFI is here.

pub mod layout;
pub mod profile_data;

/// The version of the linked LLVM.
pub fn version() -> String {
    let (major, minor, patch) = inkwell::support::get_llvm_version();
    format!("{major}.{minor}.{patch}")
}
