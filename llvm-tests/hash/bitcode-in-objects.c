// RUN: clang -O2 -emit-llvm -c %s -o %t.bc
// RUN: clang -O2 -flto=thin -c %s -o %t.thin.o
// RUN: clang -O2 -flto -ffat-lto-objects -c %s -o %t.fat.o
// RUN: clang -O2 -fembed-bitcode -c %s -o %t.embedded.o
// RUN: rm -f %t.a && llvm-ar rc %t.a %t.thin.o
// RUN: blockmark verify %t.a --against %t.bc | FileCheck %s
// RUN: blockmark verify %t.fat.o --ir --against %t.bc | FileCheck %s
// RUN: blockmark verify %t.embedded.o --scheme stable --against %t.bc | FileCheck %s
// CHECK: ok {{.*}} the same stable hashes

// The linker joins the modules of its inputs.
// RUN: clang -O2 -fembed-bitcode -Dtwice=other -c %s -o %t.other.o
// RUN: clang -shared %t.embedded.o %t.other.o -o %t.so
// RUN: blockmark hash %t.so --ir | FileCheck %s --check-prefix=BOTH
// BOTH: twice (machine IR)
// BOTH: other (machine IR)

// RUN: clang -O2 -c %s -o %t.o
// RUN: %exits 2 blockmark hash %t.o --scheme stable 2>&1 | FileCheck %s --check-prefix=BARE
// BARE: error: {{.*}}.o: it has no embedded bitcode{{.*}}; use --scheme portable

int twice(int x) { return x + x; }
