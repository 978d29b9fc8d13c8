// Each compiler reads a table in its own way at each level. All six cases must be found.
// RUN: for cc in clang gcc "clang --target=aarch64-linux-gnu" aarch64-linux-gnu-gcc; do \
// RUN:   for flags in "-O0 -fPIE -pie" "-O2 -fPIE -pie" "-O0 -fno-pic -no-pie" "-O2 -fno-pic -no-pie"; do \
// RUN:     echo $cc $flags; $cc $flags -w -c %s -o %t.o && $cc $flags %t.o -o %t && \
// RUN:     blockmark hash %t.o --function run | FileCheck %s && \
// RUN:     blockmark hash %t --function run | FileCheck %s || exit; \
// RUN:   done; \
// RUN: done
// CHECK: {{ ([0-9]+,){5}[0-9]+$}}

volatile int sink;

__attribute__((noinline)) void run(int x) {
  switch (x) {
  case 0: case 6: case 12: case 18: case 24: sink += 3; break;
  case 1: case 7: case 13: case 19: case 25: sink *= 5; break;
  case 2: case 8: case 14: case 20: case 26: sink -= x; break;
  case 3: case 9: case 15: case 21: case 27: sink ^= 77; break;
  case 4: case 10: case 16: case 22: case 28: sink <<= 2; break;
  case 5: case 11: case 17: case 23: case 29: sink /= x; break;
  }
}

int main(int count, char **words) { run(count); }
