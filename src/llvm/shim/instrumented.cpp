// The hash by which instrumented code names its functions.

#include "llvm/ADT/StringRef.h"
#include "llvm/Support/MD5.h"

extern "C" uint64_t blockmark_md5_prefix(const char *Data, size_t Size) {
  return llvm::MD5Hash({Data, Size});
}
