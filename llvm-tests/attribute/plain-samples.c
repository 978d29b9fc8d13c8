// The real perf, on a timer: a file, a compressed file with call chains, a pipe, and their text.

// RUN: rm -rf %t && mkdir %t && cd %t && clang -O1 %s -o app
// RUN: perf record -q -N -e cpu-clock:u -o plain.data -- ./app
// RUN: perf record -q -N -e cpu-clock:u,task-clock:u -g -z -o packed.data -- ./app
// RUN: perf record -q -N -e cpu-clock:u -o - -- sh -c './app; ./app' | cat > piped.data
// RUN: for name in plain packed piped; do \
// RUN:   blockmark attribute app $name.data -o $name 2>&1 | FileCheck %s && \
// RUN:   perf script -i $name.data --show-mmap-events | blockmark attribute app - -o - | cmp - $name && \
// RUN:   blockmark show $name | FileCheck %s --check-prefix=HOTTEST || exit 1; done

// CHECK: warning: {{.*}} no branch stacks, so they give only block counts, and less accurate ones
// CHECK-NOT: invalid
// CHECK: % used, in app
// CHECK-NOT: invalid

// HOTTEST-NOT: light
// HOTTEST: heavy

volatile unsigned sum;

__attribute__((noinline)) void light(void) {
  for (int i = 0; i < 1000000; i++) sum = sum * 3 + 1;
}

__attribute__((noinline)) void heavy(void) {
  for (int i = 0; i < 30000000; i++) sum = sum * 5 + 1;
}

int main(void) { light(), heavy(); }
