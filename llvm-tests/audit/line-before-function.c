// RUN: clang -O2 -g -fdebug-info-for-profiling -DLINE=90 -c %s -o %t.o
// RUN: %exits 1 blockmark audit %t.o --deny line-before-function | FileCheck %s
// CHECK: error[line-before-function]: line 90 is before `f`, which starts on line 100, so its offset wraps to 65526

// RUN: clang -O2 -g -fdebug-info-for-profiling -DLINE=65636 -c %s -o %t.far.o
// RUN: blockmark audit %t.far.o | FileCheck %s --check-prefix=FAR
// FAR: line 65636 is over 65,535 lines after the start of `f`, so its offset wraps to 0

// RUN: clang -O2 -g -fdebug-info-for-profiling -DLINE=65635 -c %s -o %t.twin.o
// RUN: blockmark audit %t.twin.o --deny line-before-function

int g(void);

#line 100
int f(void) {
#line LINE
  return g() + 1; }
