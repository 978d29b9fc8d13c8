//! Compiles the C++ shim against the LLVM that llvm-sys links.

use std::path::{Path, PathBuf};
use std::process::{Command, exit};
use std::{env, fs};

const SHIM: &str = "src/llvm/shim";

pub fn build() {
    println!("cargo::rerun-if-changed={SHIM}");
    let config = env::var("DEP_LLVM_22_CONFIG_PATH")
        .unwrap_or_else(|_| missing("llvm-config for LLVM 22 was not found"));
    let ask = |option| match Command::new(&config).arg(option).output() {
        Ok(output) if output.status.success() => {
            String::from_utf8_lossy(&output.stdout).trim().to_owned()
        }
        _ => missing(&format!("`{config} {option}` failed")),
    };
    let include = ask("--includedir");
    if !Path::new(&include).join("llvm/CodeGen/MachineBlockHashInfo.h").exists() {
        missing(&format!("{include} does not hold LLVM 22's headers"));
    }
    let mut sources: Vec<PathBuf> = fs::read_dir(SHIM)
        .expect("the shim's folder")
        .map(|entry| entry.expect("a folder entry").path())
        .filter(|path| path.extension().is_some_and(|extension| extension == "cpp"))
        .collect();
    sources.sort();

    let mut build = cc::Build::new();
    // As system headers, LLVM's own raise no warnings.
    build.cpp(true).flag("-isystem").flag(&include).files(sources);
    for flag in ask("--cxxflags").split_whitespace().filter(|flag| !flag.starts_with("-I")) {
        build.flag(flag);
    }
    // The time is spent inside libLLVM, so optimising the shim harder only slows the build.
    build.opt_level(1).compile("blockmark_shim");
}

fn missing(cause: &str) -> ! {
    eprintln!(
        "{cause}. blockmark needs LLVM 22: install Debian's llvm-22-dev and libzstd-dev, \
         or set LLVM_SYS_221_PREFIX to the folder that holds bin/llvm-config."
    );
    exit(1)
}
