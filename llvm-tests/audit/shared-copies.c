// Unswitching copies a loop, and nothing tells the loader.
// DEFINE: %{cc} = clang -O3 -g -fdebug-info-for-profiling -fno-vectorize -c %s
// RUN: %{cc} -o %t.o
// RUN: %exits 1 blockmark audit %t.o --function unswitched --all \
// RUN:   --deny shared-call-location,shared-branch-location | FileCheck %s
// CHECK: -mllvm -enable-fs-discriminator
// CHECK: error[shared-call-location]: 2 calls made from one expression share its location
// CHECK: error[shared-branch-location]: 3 branches

// Flow-sensitive discriminators give each copy its own location.
// RUN: %{cc} -mllvm -enable-fs-discriminator -o %t.fs.o
// RUN: blockmark audit %t.fs.o --function unswitched \
// RUN:   --deny shared-call-location,shared-branch-location | FileCheck %s --check-prefix=FS
// RUN: %{cc} -mllvm -enable-fs-discriminator -emit-llvm -o %t.fs.bc
// RUN: blockmark audit %t.fs.bc --fs-discriminators --function unswitched \
// RUN:   --deny shared-call-location,shared-branch-location | FileCheck %s --check-prefix=FS
// FS: {{[0-9]+}} of the usable ones are copies that the loader accounts for.

// Unrolling leaves a duplication factor.
// RUN: blockmark audit %t.o --function unrolled --deny all | FileCheck %s --check-prefix=FACTOR
// FACTOR: 8 of the usable ones are copies that the loader accounts for.

void each(int), sometimes(void);

void unswitched(int count, int verbose) {
#pragma nounroll
  for (int i = 0; i < count; i++) {
    each(i);
    if (verbose)
      sometimes();
  }
}

void unrolled(volatile int *flags) {
#pragma unroll
  for (int i = 0; i < 4; i++) {
    if (flags[i])
      each(i);
    flags[i] = 0;
  }
}
