//! Compiles the C++ shim against LLVM.

use std::fs;
use std::path::PathBuf;

use crate::llvm::Llvm;

const SHIM: &str = "src/llvm/shim";

pub fn build(llvm: &Llvm) {
    println!("cargo::rerun-if-changed={SHIM}");
    let mut sources: Vec<PathBuf> = fs::read_dir(SHIM)
        .expect("the shim's folder")
        .map(|entry| entry.expect("a folder entry").path())
        .filter(|path| path.extension().is_some_and(|extension| extension == "cpp"))
        .collect();
    sources.sort();

    let mut build = cc::Build::new();
    // As system headers, LLVM's own raise no warnings.
    build.cpp(true).flag("-isystem").flag(llvm.ask(&["--includedir"])).files(sources);
    for flag in llvm.ask(&["--cxxflags"]).split_whitespace().filter(|flag| !flag.starts_with("-I"))
    {
        build.flag(flag);
    }
    // The time is spent inside libLLVM, so optimising the shim harder only slows the build.
    build.opt_level(1).compile("blockmark_shim");
}
