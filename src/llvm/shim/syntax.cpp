// LLVM's C API reports a syntax error in IR without its line.

#include "llvm/AsmParser/Parser.h"
#include "llvm/IR/LLVMContext.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/SourceMgr.h"

// Text[Size] must be NUL.
extern "C" int blockmark_syntax_error_line(const char *Text, size_t Size) {
  llvm::LLVMContext Context;
  llvm::SMDiagnostic Error;
  llvm::parseAssemblyString({Text, Size}, Error, Context);
  return Error.getLineNo();
}
