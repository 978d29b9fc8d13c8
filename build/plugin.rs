//! Builds the QEMU plugin.

pub fn build() {}
