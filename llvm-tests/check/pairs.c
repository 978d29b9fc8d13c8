// Each pair has the same calls and conditions in another structure.

// DEFINE: %{level} =
// DEFINE: %{differ} = blockmark check --format json
// DEFINE: %{check} = clang %{level} -c %s -o %t.old.o && clang %{level} -DNEW -c %s -o %t.new.o \
// DEFINE:   && clang %{level} -S -emit-llvm %s -o %t.old.ll \
// DEFINE:   && clang %{level} -DNEW -S -emit-llvm %s -o %t.new.ll \
// DEFINE:   && %{differ} %t.old.o %t.new.o | FileCheck %s \
// DEFINE:   && %{differ} %t.old.ll %t.new.ll | FileCheck %s \
// DEFINE:   && %{differ} %t.old.ll %t.new.ll --scheme stable | FileCheck %s \
// DEFINE:   && %{differ} %t.old.ll %t.new.o | FileCheck %s \
// DEFINE:   && %{differ} %t.new.ll %t.new.o | FileCheck %s --check-prefix=ALIKE

// REDEFINE: %{level} = -O0
// RUN: %{check}
// REDEFINE: %{level} = -O2
// RUN: %{check}
// REDEFINE: %{level} = -O0 --target=aarch64-linux-gnu
// RUN: %{check}
// REDEFINE: %{level} = -O2 --target=aarch64-linux-gnu
// RUN: %{check}

// CHECK: "valid": 0.0,
// CHECK-COUNT-3: "status": "reshaped"
// ALIKE: "valid": 1.0,

int foo(void), bar(void), baz(void);

#ifndef NEW
void loops(void) { while (foo()) { while (bar()) {} } }
void arms(void) { if (foo()) bar(); baz(); }
void exits(void) { while (foo()) { if (bar()) {} baz(); } }
#else
void loops(void) { while (foo()) {} while (bar()) {} }
void arms(void) { if (foo()) bar(); else baz(); }
void exits(void) { while (foo()) { if (bar()) continue; baz(); } }
#endif
