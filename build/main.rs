//! Compiles what is not Rust library code: the C++ shim and the QEMU plugin.

mod plugin;
mod shim;

fn main() {
    shim::build();
    plugin::build();
}
