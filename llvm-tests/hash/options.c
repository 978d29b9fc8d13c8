// Each code-generation option gives what llc gives with it, and changes the result.
// RUN: clang -O2 -fPIC -emit-llvm -c %s -o %t.bc
// RUN: same() { llc -basic-block-address-map -filetype=obj $2 %t.bc -o %t.o && \
// RUN:   blockmark verify %t.bc $1 --against %t.o; }; \
// RUN: other() { %exits 1 blockmark verify %t.bc --against %t.o; }; \
// RUN: same "" "-O2 -relocation-model=pic" && \
// RUN: same "-O0" "-O0 -relocation-model=pic" && other && \
// RUN: same "--mattr +bmi2" "-O2 -relocation-model=pic -mattr=+bmi2" && other && \
// RUN: same "--relocation-model static" "-O2 -relocation-model=static" && other

// RUN: llvm-dis %t.bc -o - | sed 's/"target-[a-z]*"="[^"]*"//g' > %t.ll
// RUN: llc -O2 -relocation-model=pic -mcpu=haswell -basic-block-address-map -filetype=obj %t.ll -o %t.o
// RUN: blockmark verify %t.ll --mcpu haswell --against %t.o
// RUN: %exits 1 blockmark verify %t.ll --against %t.o
// RUN: blockmark hash %t.bc --mcpu haswell 2>&1 | FileCheck %s --check-prefix=CPU
// CPU: warning: as with llc, --mcpu does not apply to functions with a target-cpu attribute

static int table[64];

int shift(int by, int at) { return table[at]++ << by; }
