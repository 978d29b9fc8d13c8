// A recorded profile ranks findings, and shows which shared locations lose something.
// RUN: rm -rf %t && mkdir %t && cd %t && clang -O2 -g %s -o app
// RUN: blockmark record --exact -o recording -- ./app && blockmark attribute app recording -o profile
// RUN: blockmark audit app --profile profile --rule shared-call-location | FileCheck %s

// 1,000 calls of `skewed` and 100 of `even` are usable, and the 1,210 inside them are not.
// CHECK:     executed calls 47.6% 2,310 0 0 1,210 0
// CHECK:     in `skewed`
// CHECK:     (ran 1,000), {{.*}} (ran 10)
// CHECK:     execution count 1,010, and the counts disagree
// CHECK:     in `even`
// CHECK:     execution count 200
// CHECK-NOT: disagree

volatile int sink;

__attribute__((noinline)) int rare(int at) { return sink = at % 100 == 0; }
__attribute__((noinline)) int always(int at) { sink = at; return sink == at; }

__attribute__((noinline)) void even(int at) { if (always(at)) rare(at); }
__attribute__((noinline)) void skewed(int at) { if (rare(at)) always(at); }

int main(void) {
#pragma nounroll
  for (int at = 0; at < 100; at++)
    even(at);
#pragma nounroll
  for (int at = 0; at < 1000; at++)
    skewed(at);
}
