// clang merges an indirect call in both arms of an `if`, and gives the result line 0.
// DEFINE: %{cc} = clang -O2 -g -fdebug-info-for-profiling -c %s
// RUN: %{cc} -o %t.o
// RUN: %exits 1 blockmark audit %t.o --deny line-zero-call | FileCheck %s
// CHECK: -mllvm -pick-merged-source-locations
// CHECK: error[line-zero-call]: indirect call is on line 0, so it cannot be promoted
// CHECK: the last real line before it

// With the flag it has a line and a column, and the same ones each time.
// RUN: %{cc} -mllvm -pick-merged-source-locations -o %t.pick.o
// RUN: %{cc} -mllvm -pick-merged-source-locations -o %t.again.o
// RUN: blockmark audit %t.pick.o --against %t.again.o --deny line-zero-call,unstable-location \
// RUN:   --format json --sites | FileCheck %s --check-prefix=PICKED
// RUN: blockmark audit %t.o --against %t.pick.o | FileCheck %s --check-prefix=GAINED
// GAINED: line-zero-call 1 0 -1
// GAINED: Paired calls and branches: 1 gained a line, 0 lost one.

// From IR, we learn the pass and what the flag would keep.
// RUN: %{cc} -emit-llvm -Xclang -disable-llvm-passes -o %t.bc
// RUN: blockmark audit %t.bc --passes 'default<O2>' --rule line-zero-call --format json \
// RUN:   | FileCheck %s --check-prefix=IR
// RUN: %{cc} -emit-llvm -o %t.optimised.bc
// RUN: blockmark audit %t.optimised.bc | FileCheck %s --check-prefix=LATE
// LATE: indirect call is on line 0, so it cannot be promoted; it had no line in the input

// Calls of two different functions stay apart.
// RUN: %{cc} -DTWIN -o %t.twin.o
// RUN: blockmark audit %t.twin.o --deny line-zero-call

int other(int, int);

int dispatch(int (*handler)(int), int *left, int *right, int which) {
  int result;
  if (which) {
    *left = 1;
    result = handler(which);
    // PICKED:      "sites"
    // PICKED:      "kind": "indirect-call"
    // PICKED:      "line": [[@LINE-3]],
    // PICKED-NEXT: "column": 14,
    // IR:      "how": "merged",
    // IR-NEXT: "pass": "simplifycfg",
    // IR:      "line": [[@LINE-7]],
    // IR-NEXT: "column": 14,
    // IR:      "repeatable": true
  } else {
    *right += 2;
#ifdef TWIN
    result = other(which, 3);
#else
    result = handler(which);
#endif
  }
  return result + 1;
}
