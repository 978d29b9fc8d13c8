// The counts are known: `step` runs 1,000 times and goes to `rare` on every fourth.
// RUN: rm -rf %t && mkdir %t && cd %t
// RUN: clang -O1 -g %s -o program
// RUN: blockmark record -q --engine=qemu --exact -o recording -- ./program
// RUN: blockmark attribute -q program recording -o p

// RUN: blockmark show p --top 2 | FileCheck %s --check-prefix=TABLE
// TABLE:      Origin: exact counts
// TABLE:      share total weight entries blocks run source function
// TABLE-NEXT: 1,000 {{.*}} counts.c:{{[0-9]+}} step
// TABLE-NEXT: 1 {{.*}} main
// TABLE:      --all lists the other

// RUN: blockmark show p --function step | FileCheck %s --check-prefix=STEP
// STEP:      entry count 1,000
// STEP:      0 0x{{.*}} 1,000 counts.c:{{[0-9]+}} | {{.*}}int step
// STEP:      750 -> {{[0-9]+}} 75.0%
// STEP-NEXT: 250 -> {{[0-9]+}} 25.0%
// STEP:      500 calls even 66.7%
// STEP-NEXT: 250 calls odd 33.3%

// RUN: blockmark show p --function step --format json | FileCheck %s --check-prefix=JSON
// JSON:      "format": "blockmark-show"
// JSON:      "name": "step"
// JSON:      "entry": 1000
// JSON:      "count": 250,{{[[:space:]]+}}"probability": 0.25
// JSON:      "callee": "even",{{[[:space:]]+}}"count": 500

// RUN: blockmark show p --dot | dot -Tplain | FileCheck %s --check-prefix=DOT
// DOT:     node f0_0 {{.*}}block 0: 1,000
// DOT-DAG: edge f0_0 {{.*}} 75.0%
// DOT-DAG: edge f0_0 {{.*}} 25.0%

// RUN: blockmark show p --function step --source-map %S=%t 2>&1 | FileCheck %s --check-prefix=MOVED
// MOVED: warning: 1 of 1 source file cannot be read, such as {{.*}}counts.c

// RUN: %exits 2 blockmark show p --function idle 2>&1 | FileCheck %s --check-prefix=COLD
// COLD: error: p: idle has no counts
// RUN: %exits 2 blockmark show p --function ste 2>&1 | FileCheck %s --check-prefix=NONE
// NONE: error: p: no function matches ste;
// RUN: %exits 2 blockmark show p -o p
// RUN: %exits 2 blockmark show program

volatile int sink;
void idle(void) { sink = 0; }
void even(void) { sink = 1; }
void odd(void) { sink = 2; }
__attribute__((noinline)) void rare(void) { sink = 3; }
void (*volatile handlers[])(void) = {idle, even, odd, even};

__attribute__((noinline)) int step(int turn) {
  if (turn % 4 == 0)
    rare();
  else
    handlers[turn % 4]();
  return sink;
}

int main(void) {
  for (int turn = 0; turn < 1000; turn++)
    step(turn);
}
