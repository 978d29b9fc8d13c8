// Every feature of the map leaves the same blocks.
// RUN: clang -O2 -emit-llvm -c %s -o %t.bc
// RUN: llc -O2 -relocation-model=pic -filetype=obj -basic-block-address-map %t.bc -o %t.o
// RUN: llc -O2 -relocation-model=pic -filetype=obj -basic-block-address-map -emit-bb-hash \
// RUN:   -pgo-analysis-map=all -function-sections %t.bc -o %t.all.o
// RUN: blockmark verify %t.o --against %t.all.o
// RUN: blockmark hash %t.all.o | FileCheck %s --check-prefix=MAP
// MAP: pick (.text.pick, address map)

// Several ranges make one function, and without the map their symbols do.
// RUN: llc -O2 -relocation-model=pic -filetype=obj -basic-block-address-map -basic-block-sections=all %t.bc -o %t.parts.o
// RUN: clang -shared %t.parts.o -nostdlib -o %t.so
// RUN: blockmark hash %t.so | FileCheck %s --check-prefix=PARTS -DORIGIN="address map"
// RUN: llvm-objcopy -R .llvm_bb_addr_map %t.so
// RUN: blockmark hash %t.so | FileCheck %s --check-prefix=PARTS -DORIGIN=recovered
// PARTS: : 1 function,
// PARTS: pick ([[ORIGIN]])
// PARTS: {{ [0-9]+,[0-9]+,[0-9]+,[0-9]+}}

// RUN: llc -O2 -relocation-model=pic -filetype=obj -basic-block-address-map -pgo-analysis-map=func-entry-count \
// RUN:   -basic-block-address-map-skip-bb-entries %t.bc -o %t.omitted.o
// RUN: blockmark hash %t.omitted.o | FileCheck %s --check-prefix=OMITTED
// OMITTED: pick (.text, recovered)

void a(void), b(void), c(void), d(void);

int pick(int x) {
  switch (x) {
  case 0: a(); return 4;
  case 1: b(); return 9;
  case 2: c(); return 1;
  case 3: d(); return 3;
  }
  return 0;
}
