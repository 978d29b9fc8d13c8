// RUN: clang -fprofile-instr-generate %s -o %t.old && env LLVM_PROFILE_FILE=%t.raw %t.old
// RUN: llvm-profdata merge %t.raw -o %t.profdata && llvm-profdata merge --text %t.raw -o %t.text

// Every form of the profile and of the code gives one verdict.
// DEFINE: %{new} = clang -DNEW -fprofile-instr-generate %s
// RUN: %{new} -o %t.new && blockmark check %t.profdata %t.new > %t.verdict
// RUN: FileCheck %s < %t.verdict
// RUN: blockmark check %t.text %t.new | diff - %t.verdict
// RUN: blockmark check %t.raw %t.new | diff - %t.verdict
// RUN: sed 's/$/ \r/' %t.text | blockmark check - %t.new | diff - %t.verdict
// RUN: llvm-strip %t.new -o %t.stripped && blockmark check %t.profdata %t.stripped | diff - %t.verdict
// RUN: %{new} -O2 -c -o %t.o && blockmark check %t.profdata %t.o | diff - %t.verdict
// RUN: %{new} -O2 -c -emit-llvm -o %t.bc && blockmark check %t.profdata %t.bc | diff - %t.verdict
// RUN: %{new} -S -emit-llvm -Xclang -disable-llvm-passes -o %t.ll
// RUN: blockmark check %t.profdata %t.ll | diff - %t.verdict
// CHECK:      same 2
// CHECK:      reshaped 1
// CHECK-NEXT: missing 1
// CHECK:      reshaped instrumented.c:step
// CHECK-NEXT:   counters 2 -> 3
// CHECK-NEXT: missing gone
// CHECK:      Advice: record again

// RUN: clang -DNEW -c %s -o %t.plain.o
// RUN: %exits 2 blockmark check %t.profdata %t.plain.o 2>&1 | FileCheck %s --check-prefix=PLAIN
// PLAIN: plain.o: no instrumented function{{.*}}build the new code with -fprofile-instr-generate
// RUN: clang -DNEW -fprofile-generate %s -o %t.other
// RUN: %exits 2 blockmark check %t.profdata %t.other 2>&1 | FileCheck %s --check-prefix=KIND
// KIND: other: it was built with -fprofile-generate

// Hash version 3 differs from 4 only in its top bits, which a long function sets.
// RUN: llvm-profdata merge --write-prev-version %t.raw -o %t.v3
// RUN: blockmark check %t.v3 %t.new 2>%t.warning | diff - %t.verdict
// RUN: FileCheck %s --check-prefix=V3 < %t.warning
// RUN: hash=$(grep -A2 '^kept' %t.text | tail -1) \
// RUN:   && sed "s/^$hash\$/$((hash + (5 << 60)))/" %t.text > %t.v3.text
// RUN: blockmark check %t.v3.text %t.new 2>%t.warning | diff - %t.verdict
// RUN: FileCheck %s --check-prefix=V3 < %t.warning
// V3: warning: the profile uses the older hash version 3

int kept(int x) { return x > 3 && x < 9 ? 1 : 2; }

#ifndef NEW
static int step(int x) { if (x & 1) return 3 * x + 1; return x / 2; }
int gone(void) { return 0; }
#else
static int step(int x) { while (x > 9) x -= 9; if (x & 1) return 3 * x + 1; return x / 2; }
#define gone() 0
#endif

int main(void) {
  for (int i = 0; i < 100; i++) kept(step(i));
  return gone();
}
