// One program, changed in one way at a time. Each signal must carry the change that it is for.

// RUN: rm -rf %t && mkdir %t && cd %t && PATH=%S/Inputs:$PATH
// RUN: profile old %s

// RUN: profile renamed %s -Dclassify=sort_out
// RUN: overlap old renamed --explain sort_out | FileCheck %s --check-prefixes=RENAMED,EXACT
// RUN: overlap old renamed --without renames | FileCheck %s --check-prefix=WORSE
// RENAMED: sort_out: was classify, paired by content, callers and callees; confidence 1.00; entry count 40,000

// RUN: profile suffixed %s -funique-internal-linkage-names
// RUN: overlap old suffixed --explain 'classify*' | FileCheck %s --check-prefixes=SUFFIXED,CLOSE
// SUFFIXED: was classify, paired by

// Each inlined copy gets its call site's share of the counts, and the function gets them back.
// RUN: profile inlined %s -DCLASSIFY=always_inline
// RUN: overlap old inlined --explain main | FileCheck %s --check-prefixes=INLINED,CLOSE
// RUN: %exits 2 blockmark propagate old.profile inlined --without inlining -o nothing
// INLINED: in classify {{.*}} inlining
// RUN: overlap inlined old --explain classify | FileCheck %s --check-prefixes=OUTLINED,CLOSE
// OUTLINED: classify: was inlined in its callers; {{.*}} entry count 40,000

// A new function is counted from its calls, and says that the rest is a guess.
// RUN: profile grown %s -DGROWN
// RUN: overlap old grown --explain audit | FileCheck %s --check-prefix=GROWN
// GROWN: audit: new; counted from its callers; confidence 0.00; entry count 10,000
// GROWN: inferred

// RUN: profile unoptimised %s -O0
// RUN: overlap unoptimised old | grep -x 'overlap 0.9[89].'

// EXACT: overlap 1.000
// CLOSE: overlap {{1.000|0.99}}
// WORSE: overlap 0.{{[0-8]}}

#ifndef CLASSIFY
#define CLASSIFY noinline
#endif

volatile unsigned small, odd, large, rounds = 10000;

__attribute__((CLASSIFY)) static void classify(unsigned value) {
  if (value % 10 == 0) {
    small += value;
    return;
  }
  if (value % 7 == 3)
    odd ^= value;
#pragma clang loop unroll(disable)
  for (unsigned left = value % 13; left > 0; left--)
    large += left;
}

__attribute__((noinline)) static void audit(void) {
  if (large == 77)
    odd = 0;
}

int main(void) {
  for (unsigned at = 0; at < 3 * rounds; at++)
    classify(at);
  for (unsigned at = 0; at < rounds; at++) {
    classify(at + 70000);
#ifdef GROWN
    audit();
#endif
  }
}
