// DEFINE: %{cc} = clang -O2 -g -fdebug-info-for-profiling -c
// DEFINE: %{against} = blockmark audit %t/first.o --deny unstable-location --against
// RUN: rm -rf %t && mkdir -p "%t/other földer" && cd %t
// RUN: %{cc} %s -o first.o

// RUN: sed 's/^  int sum/\n&/' %s > line.c && %{cc} line.c
// RUN: %exits 1 %{against} line.o | FileCheck %s --check-prefix=LINE
// LINE: error[unstable-location]: call has another line in line.o: f+1:13 here, f+2:13 there

// RUN: sed 's/^  int sum/  &/' %s > column.c && %{cc} column.c
// RUN: %exits 1 %{against} column.o | FileCheck %s --check-prefix=COLUMN
// COLUMN: call has another column in column.o: f+1:13 here, f+1:15 there

// RUN: sed 's/= g(x)/= wrapper(x)/' %s > stack.c && %{cc} stack.c
// RUN: %exits 1 %{against} stack.o | FileCheck %s --check-prefix=STACK
// STACK: call has another inline stack in stack.o: f+1:13 here, f+1:13 > wrapper+0:36 there

// Another folder is no difference, nor is a function that moved as a whole.
// RUN: cd "other földer" && (echo; cat %s) > moved.c && %{cc} moved.c
// RUN: %{against} moved.o | FileCheck %s --check-prefix=SAME
// SAME: Blocks: 1 paired by hash, 0 of them with another location; 0 unpaired.
// SAME: 1 function moved to another line

int g(int);
static int wrapper(int x) { return g(x); }

int f(int x) {
  int sum = g(x);
  return sum + 1;
}
