// RUN: clang -O2 -g -fdebug-info-for-profiling -c %s -o %t.o
// RUN: %exits 1 blockmark audit %t.o --deny missing-location | FileCheck %s
// CHECK: missing-location 1
// CHECK: error[missing-location]: {{[0-9]+}} instructions in a row have no location
// CHECK: in `hidden`

// Once linked, the start-up code has no rows either, but is in no unit.
// RUN: clang %t.o -o %t
// RUN: blockmark audit %t | FileCheck %s --check-prefix=LINKED
// LINKED: 3 functions audited, {{[0-9]+}} without debug info
// LINKED: missing-location 1

// RUN: clang -O2 -g -fdebug-info-for-profiling -Dnodebug=used %s -o %t.twin
// RUN: blockmark audit %t.twin --deny missing-location

int puts(const char *);
int first(void) { return puts("first") + 1; }
__attribute__((nodebug)) int hidden(void) { return puts("hidden") + 1; }
int main(void) { return 0; }
