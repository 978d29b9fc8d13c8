//! Links LLVM, and compiles what is not Rust library code: the C++ shim and the QEMU plugin.

mod llvm;
mod plugin;
mod shim;

fn main() {
    let llvm = llvm::Llvm::find();
    shim::build(&llvm);
    llvm.link();
    plugin::build();
}
