//! Builds the QEMU plugin, a shared library that `src/record/qemu.rs` embeds.

use std::env;
use std::ffi::OsString;
use std::process::Command;

pub fn build() {
    println!("cargo::rerun-if-changed=src/record/plugin");
    println!("cargo::rerun-if-changed=src/record/arena.rs");
    let variable = |name| env::var_os(name).expect("cargo sets it for build scripts");
    let mut rustc = Command::new(variable("RUSTC"));
    rustc.args(["src/record/plugin/mod.rs", "--crate-name=plugin", "--crate-type=cdylib"]);
    // Optimised in every profile: it runs for each block that the guest executes.
    rustc.args(["--edition=2024", "-Copt-level=3", "-Clto", "-Cpanic=abort", "-Cstrip=symbols"]);
    rustc.arg("--target").arg(variable("TARGET")).arg("--out-dir").arg(variable("OUT_DIR"));
    if let Some(linker) = env::var_os("RUSTC_LINKER") {
        rustc.arg(OsString::from_iter(["-Clinker=".into(), linker]));
    }
    assert!(rustc.status().expect("rustc runs").success(), "the QEMU plugin did not compile");
}
