// DEFINE: %{cc} = clang -O2 -g -fdebug-info-for-profiling -c
// RUN: rm -rf %t && mkdir %t && cd %t && %{cc} %s -o old.o
// RUN: %exits 1 blockmark audit old.o --deny all
// RUN: blockmark audit old.o --baseline known.json --update-baseline
// RUN: blockmark audit old.o --format json -o report.json

// Every line moves, in functions too. A report serves as a baseline, and so does a stored one.
// RUN: sed 's/^\( *\)/\n\1\1/' %s > shifted.c && %{cc} shifted.c
// RUN: blockmark audit shifted.o --baseline known.json | FileCheck %s --check-prefix=KNOWN
// RUN: blockmark audit shifted.o --baseline report.json | FileCheck %s --check-prefix=KNOWN
// RUN: blockmark audit shifted.o --baseline %S/Inputs/baseline-v1.json | FileCheck %s --check-prefix=KNOWN
// KNOWN: Against the baseline: 0 new, 1 known, 0 fixed.
// KNOWN: No new findings.

// A second finding of the same kind in the same function is new.
// RUN: %{cc} -DMORE %s -o new.o
// RUN: %exits 1 blockmark audit new.o --baseline known.json --deny line-zero-call \
// RUN:   | FileCheck %s --check-prefix=NEW
// RUN: blockmark audit new.o --baseline known.json --deny line-before-function
// NEW:     error[line-zero-call]
// NEW-NOT: line-zero-call]

// RUN: %exits 2 blockmark audit old.o --baseline %s 2>&1 | FileCheck %s --check-prefix=BAD
// BAD: baseline.c: this is not an audit baseline {{.*}} --update-baseline

void left(void), right(void);

void f(void (*handler)(void), int a, int b) {
  if (a) {
    left();
    handler();
  } else {
    right();
    handler();
  }
#ifdef MORE
  if (b) {
    right();
    handler();
  } else {
    left();
    handler();
  }
#endif
  left();
}
