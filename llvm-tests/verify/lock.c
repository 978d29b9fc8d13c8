// RUN: rm -f %t.lock && clang -O2 -emit-llvm -c %s -o %t.bc
// RUN: %exits 2 blockmark verify %t.bc --lock %t.lock 2>&1 | FileCheck %s --check-prefix=ABSENT
// ABSENT: error: {{.*}}.lock: No such file{{.*}}; create it with --update
// RUN: blockmark verify %t.bc --lock %t.lock --update
// RUN: blockmark verify %t.bc --lock %t.lock

// RUN: clang -O2 -emit-llvm -c -DSTEP=5 %s -o %t.edited.bc
// RUN: %exits 1 blockmark verify %t.edited.bc --lock %t.lock 2>&1 | FileCheck %s --check-prefix=EDITED
// EDITED:     1 of 2 functions differ
// EDITED:     The instructions field (bits 32-47) differs
// EDITED:     Likely cause in 1 function: the code changed.
// EDITED:     instructions the code changed walk
// EDITED-NOT: steady
// EDITED:     If the change is meant, run the same command with --update

// RUN: clang -O2 -g -emit-llvm -c %s -o %t.g.bc
// RUN: %exits 1 blockmark verify %t.g.bc --lock %t.lock --format json | FileCheck %s --check-prefix=DEBUG
// DEBUG:      "causes": [
// DEBUG-NEXT: "debug-info"
// DEBUG-NEXT: ]

// A table of another LLVM, in which each opcode has another number.
// RUN: sed -E 's/"llvm_version":"22/"llvm_version":"21/; s/"hash":"0x.{12}/"hash":"0x123456789abc/' %t.lock > %t.21
// RUN: %exits 1 blockmark verify %t.bc --against %t.21 | FileCheck %s --check-prefix=OTHER
// OTHER: Likely cause in 2 functions: another LLVM renumbered the opcodes.

// RUN: %exits 1 blockmark verify %t.bc --scheme llvm22 | FileCheck %s --check-prefix=POINTERS
// POINTERS: ok {{.*}} equal LLVM's MachineBlockHashInfo
// POINTERS: FAILED {{.*}} llvm22 hashes are the same in two separate processes
// POINTERS: LLVM 22's pointer hashing

// RUN: blockmark verify %t.edited.bc --lock %t.lock --update
// RUN: blockmark verify %t.edited.bc --lock %t.lock

// A lock of version 1 must always open, and still fit the code that it was made from.
// RUN: blockmark verify %S/../hash/schemes.ll --lock %S/Inputs/schemes.v1.lock

#ifndef STEP
#define STEP 3
#endif

void visit(int);

void walk(int end) {
  for (int at = 0; at < end; at += STEP)
    visit(at);
}

int steady(int x) { return x * 9; }
