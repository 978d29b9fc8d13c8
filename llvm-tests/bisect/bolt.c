// BOLT reads a trial with everything off, though it refuses an empty file.

// RUN: clang -O2 -fuse-ld=lld -Wl,--emit-relocs %s -o %t
// RUN: echo '0 [unknown] 0 1 main 0 0 7' > %t.fdata
// RUN: blockmark filter %t.fdata --pgohash qn -o %t.off
// RUN: llvm-bolt %t -data %t.fdata -o %t.out | FileCheck %s -DPROFILED=1
// RUN: llvm-bolt %t -data %t.off -o %t.out | FileCheck %s -DPROFILED=0

// CHECK: BOLT-INFO: [[PROFILED]] out of {{[0-9]+}} functions in the binary {{.*}} have non-empty execution profile

int main(void) { return 0; }
