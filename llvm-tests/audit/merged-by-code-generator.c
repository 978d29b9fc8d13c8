// With no optimiser pass to sink them, it is tail merging that joins these calls.
// RUN: clang -O2 -g -fdebug-info-for-profiling -emit-llvm -c \
// RUN:   -Xclang -disable-llvm-passes %s -o %t.bc
// RUN: blockmark audit %t.bc --passes sroa --rule line-zero-call | FileCheck %s
// RUN: blockmark audit %t.bc --passes sroa -O0 --deny line-zero-call
// RUN: %exits 2 blockmark audit %t.bc --passes nonsense 2>&1 | FileCheck %s --check-prefix=BAD
// BAD: error: {{.*}}.bc: LLVM cannot run these --passes (unknown pass name 'nonsense')

void left(void), right(void), both(int, int, int), last(void);

void f(int which) {
  if (which) {
    left();
    // CHECK: call to `both` is on line 0, {{.*}}; merged by branch-folder, and picking keeps [[@LINE+1]]:5
    both(1, 2, 3);
  } else {
    right();
    both(1, 2, 3);
  }
  last();
}
