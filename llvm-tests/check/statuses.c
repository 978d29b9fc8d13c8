// RUN: clang -O1 -g -c %s -o %t.old.o && clang -O1 -g -DNEW -c %s -o %t.new.o
// RUN: blockmark check %t.old.o %t.new.o --format json > %t.json
// RUN: grep -E '"(name|status)"' %t.json | paste - - | sort | FileCheck %s --check-prefix=JSON
// JSON:      "callee", "status": "edited"
// JSON-NEXT: "constant", "status": "edited"
// JSON-NEXT: "gone", "status": "missing"
// JSON-NEXT: "grown", "status": "reshaped"
// JSON-NEXT: "inverted", "status": "same"
// JSON-NEXT: "negated", "status": "edited"
// JSON-NEXT: "old_name", "status": "missing"

// RUN: blockmark check %t.old.o %t.new.o | FileCheck %s
// CHECK:      same 1
// CHECK-NEXT: edited 3
// CHECK-NEXT: reshaped 1
// CHECK-NEXT: missing 2
// CHECK:      The new code also has 1 new function.
// CHECK:      reshaped grown
// CHECK-NEXT:   loops 0 -> 1, conditions 0 -> 1
// CHECK-NEXT:   more calls of foo
// CHECK-NEXT:   fewer calls of baz
// CHECK-NEXT:   1 block changed, the heaviest at statuses.c:{{[0-9]+}} in the old source
// CHECK:      missing old_name
// CHECK-NEXT:   new_name has the same code
// CHECK:      Advice: propagate

// RUN: blockmark check %t.old.o %t.new.o --fail-under 40%%
// RUN: %exits 1 blockmark check %t.old.o %t.new.o --fail-under 90
// RUN: %exits 2 blockmark check %t.old.o %t.new.o --fail-under 101

// A table stands in for the old code, even through a pipe.
// RUN: blockmark hash %t.old.o --format json | blockmark check - %t.new.o --format json | diff - %t.json

// RUN: clang --target=aarch64-linux-gnu -c %s -o %t.arm.o
// RUN: %exits 2 blockmark check %t.old.o %t.arm.o 2>&1 | FileCheck %s --check-prefix=TARGET
// TARGET: old.o: it is for x86_64{{.*}}, but the new code is for aarch64
// RUN: printf 'main:10:1\n 1: 10\n' > %t.prof
// RUN: %exits 2 blockmark check %t.prof %t.new.o 2>&1 | FileCheck %s --check-prefix=SAMPLE
// SAMPLE: .prof: LLVM's sample profile does not describe the code

int foo(int), bar(int), baz(int);

#ifndef NEW
int constant(int x) { return foo(x + 3) * 5; }
int callee(int x) { return foo(x); }
void inverted(int x) { if (__builtin_expect(foo(x), 1)) bar(1); else baz(2); }
void negated(int x) { if (foo(x)) bar(1); else baz(2); }
int grown(int x) { return baz(bar(bar(x))) + 1; }
int old_name(int x) { return x * x + 11; }
int gone(void) { return 4; }
#else
int constant(int x) { return foo(x + 4) * 77; }
int callee(int x) { return bar(x); }
void inverted(int x) { if (__builtin_expect(foo(x), 0)) bar(1); else baz(2); }
void negated(int x) { if (!foo(x)) bar(1); else baz(2); }
int grown(int x) { while (foo(x)) {} return bar(bar(x)) + 1; }
int new_name(int x) { return x * x + 11; }
#endif
