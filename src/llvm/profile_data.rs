//! LLVM profile readers and writers.
