// A stripped file without unwind tables hides its static functions, and a warning says so.
// RUN: clang -shared -fPIC -fno-asynchronous-unwind-tables %s -o %t.so
// RUN: blockmark hash %t.so 2>&1 | FileCheck %s --check-prefix=WHOLE
// RUN: llvm-strip %t.so && blockmark hash %t.so 2>&1 | FileCheck %s
// CHECK: warning: {{.*}}.so: {{99|100}}% of its code has neither symbols nor unwind tables and is left out

// RUN: clang -shared -fPIC -s %s -o %t.so
// RUN: blockmark hash %t.so 2>&1 | FileCheck %s --check-prefix=WHOLE
// WHOLE-NOT: warning
// WHOLE:     Scheme portable

static void hidden(void) { __asm__(".fill 20000, 1, 0x90"); }
void exported(void) { hidden(); }
