//! Links LLVM, and compiles what is not Rust library code: the C++ shim and the QEMU plugin.

mod llvm;
mod plugin;
mod shim;

fn main() {
    let llvm = llvm::Llvm::find();
    // Clippy links nothing, and keeps its own copy of this script's output.
    if !cfg!(clippy) {
        shim::build(&llvm);
    }
    llvm.link();
    plugin::build();
}
