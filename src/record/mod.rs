//! Records a command's taken branches, with the hardware's help or under QEMU.

pub mod exact;

pub use exact::ExactRecording;
