// What the tracer of lost locations shares with the code generator's driver.

#pragma once

#include <vector>

namespace llvm {
class Function;
class Pass;
} // namespace llvm

namespace blockmark {

// Replaces a function's body with `unreachable`. Its linkage and attributes stay.
void empty(llvm::Function &F);

// If tracing is on, follows each pass of a code generator's pipeline with one that tags the
// locations that it lost.
void addTracers(std::vector<llvm::Pass *> &Passes);

} // namespace blockmark
