// Without the flag, a line's calls and tests collide, and the unit is reported once.
// RUN: clang -O2 -g -c %s -o %t.o
// RUN: %exits 1 blockmark audit %t.o --deny no-discriminators --all | FileCheck %s
// CHECK:      no-discriminators 1
// CHECK-NEXT: shared-call-location 2
// CHECK-NEXT: shared-branch-location 1
// CHECK:      -fdebug-info-for-profiling
// CHECK:      error[no-discriminators]: {{.*}}no-discriminators.c was built without
// CHECK:      warning[shared-call-location]: 2 calls on one line share a discriminator
// CHECK:      warning[shared-branch-location]: 2 branches
// RUN: clang -O2 -g -emit-llvm -c %s -o %t.bc
// RUN: %exits 1 blockmark audit %t.bc --deny no-discriminators --all | FileCheck %s

// RUN: clang -O2 -g -fdebug-info-for-profiling -c %s -o %t.twin.o
// RUN: blockmark audit %t.twin.o --deny no-discriminators,shared-call-location,shared-branch-location

// Code that needs no discriminators has none even with the flag.
// RUN: clang -O2 -g -fdebug-info-for-profiling -DPLAIN -c %s -o %t.plain.o
// RUN: blockmark audit %t.plain.o --deny all

// With line tables only, it still needs the flag for its functions' first lines.
// RUN: clang -O2 -gline-tables-only -DPLAIN -c %s -o %t.lines.o
// RUN: %exits 1 blockmark audit %t.lines.o --deny no-discriminators
// RUN: clang -O2 -gline-tables-only -fdebug-info-for-profiling -DPLAIN -c %s -o %t.lines.o
// RUN: blockmark audit %t.lines.o --deny all

int a(void), b(void);
void c(void);

#ifdef PLAIN
int plain(void) {
  return a() + 1;
}
#else
int sum(void) { return a() + b(); }

void both(void) {
  if (a() && b())
    c();
}
#endif
