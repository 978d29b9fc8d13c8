// Static functions that share a name stay apart, and a COMDAT function is found in its group.
// RUN: rm -rf %t && mkdir %t && cp %s %t/one.cpp && cp %s %t/two.cpp
// RUN: clang -O0 -fPIC -DENTRY=one -c %t/one.cpp -o %t/one.o
// RUN: clang -O0 -fPIC -DENTRY=two -c %t/two.cpp -o %t/two.o
// RUN: clang -shared -nostdlib %t/one.o %t/two.o -o %t/both.so
// RUN: blockmark hash %t/both.so --function helper | FileCheck %s
// RUN: llvm-ar rcT %t/thin.a %t/one.o %t/two.o
// RUN: blockmark hash %t/thin.a --function '_ZL*' | FileCheck %s
// CHECK: 2 functions
// CHECK: helper(int) (one.cpp,
// CHECK: helper(int) (two.cpp,

// RUN: blockmark hash %t/both.so --function 'help*' --format propeller | FileCheck %s --check-prefix=PROPELLER
// PROPELLER:      m one.cpp
// PROPELLER-NEXT: f _ZL6helperi
// PROPELLER:      m two.cpp
// PROPELLER-NEXT: f _ZL6helperi

// RUN: blockmark hash %t/one.o --function 'shared(int)' | FileCheck %s --check-prefix=COMDAT
// COMDAT: shared(int) (.text._Z6sharedi, recovered)

// A stripped file's functions come from its unwind tables.
// RUN: llvm-strip %t/both.so && blockmark hash %t/both.so --function 'sub_*' | FileCheck %s --check-prefix=STRIPPED
// STRIPPED: 2 functions

// RUN: %exits 2 blockmark hash %t/one.o --function nothing 2>&1 | FileCheck %s --check-prefix=NOTHING
// NOTHING: error: no function matches nothing

inline int shared(int x) { return x * 3; }
static int helper(int x) { return shared(x) + 1; }
int ENTRY(int x) { return helper(x); }
