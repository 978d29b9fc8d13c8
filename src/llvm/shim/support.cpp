// LLVM's own mixer, for `verify` to compare ours with.

#include "llvm/ADT/Hashing.h"

extern "C" uint64_t blockmark_hash_16_bytes(uint64_t Low, uint64_t High) {
  return llvm::hashing::detail::hash_16_bytes(Low, High);
}
