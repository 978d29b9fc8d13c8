// No debug info is an error, never a clean audit.
// RUN: rm -rf %t && mkdir %t && cd %t
// RUN: clang -O2 -c %s -o bare.o && clang -O2 -c -emit-llvm %s -o bare.bc
// RUN: clang -O2 -g -c %s -o full.o && llvm-ar rc bare.a bare.o && llvm-ar rc mixed.a bare.o full.o
// RUN: %exits 2 blockmark audit bare.o 2>&1 | FileCheck %s
// RUN: %exits 2 blockmark audit bare.bc 2>&1 | FileCheck %s
// RUN: %exits 2 blockmark audit bare.a 2>&1 | FileCheck %s
// RUN: %exits 2 blockmark audit full.o bare.o 2>&1 | FileCheck %s
// RUN: %exits 2 blockmark audit full.o --against bare.o 2>&1 | FileCheck %s
// CHECK: error: bare.{{o|bc|a}}: it has no debug info; compile with -g

// RUN: blockmark audit mixed.a 2>&1 | FileCheck %s --check-prefix=MIXED
// MIXED: warning: 1 of the 2 members of mixed.a have no debug info and are left out, such as mixed.a(bare.o)
// MIXED: mixed.a: 1 function audited, 1 without debug info

// RUN: blockmark hash full.o --format json -o table.json
// RUN: %exits 2 blockmark audit table.json 2>&1 | FileCheck %s --check-prefix=TABLE
// TABLE: table.json: a hash table has no instructions to audit

// RUN: %exits 2 blockmark audit full.o --function g 2>&1 | FileCheck %s --check-prefix=NONE
// NONE: full.o: no function with debug info matches --function

// RUN: %exits 2 blockmark audit full.o --passes sroa 2>&1 | FileCheck %s --check-prefix=PASSES
// PASSES: full.o: it is machine code, and --passes applies to IR

// RUN: %exits 2 blockmark audit full.o --deny unstable-location
// RUN: %exits 2 blockmark audit full.o --deny no-such-rule

// RUN: blockmark audit --explain line-zero-call | FileCheck %s --check-prefix=EXPLAIN
// EXPLAIN: line-zero-call: A call is on line 0
// EXPLAIN: What to do
// EXPLAIN: -pick-merged-source-locations

int f(int x) { return x + 1; }
