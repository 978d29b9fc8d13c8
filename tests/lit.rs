//! Runs the lit and FileCheck cases in llvm-tests/.

pub mod support;

#[test]
fn llvm_tests() {
    let status = support::llvm("lit")
        .args(["--verbose", "--succinct", "--no-progress-bar"])
        .arg(concat!("-Dblockmark=", env!("CARGO_BIN_EXE_blockmark")))
        .arg(concat!("-Dscratch=", env!("CARGO_TARGET_TMPDIR"), "/lit"))
        .arg(support::root().join("llvm-tests"))
        .status()
        .expect("lit is installed by ci/setup");
    assert!(status.success());
}
