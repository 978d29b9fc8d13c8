// A small stack machine whose rare cases come first, so that a profile improves its layout. It has
// a jump table, indirect and tail calls, recursion and a callback from libc, and it prints nothing:
// its exit status says whether it computed the right value.
#include <stdlib.h>

#define KEEP __attribute__((noinline))

static unsigned stack[64], depth, faults;

KEEP static void fault(unsigned code) { faults = faults * 31 + code; }

static void push(unsigned value) {
  if (depth == 64) {
    fault(value);
    depth = 0;
  }
  stack[depth++] = value;
}

static unsigned pop(void) {
  if (depth == 0) {
    fault(1);
    return 7;
  }
  return stack[--depth];
}

KEEP static unsigned gcd(unsigned a, unsigned b) { return b ? gcd(b, a % b) : a; }
KEEP static unsigned mix(unsigned a, unsigned b) { return a * 2654435761u ^ b >> 3; }
KEEP static unsigned reduce(unsigned a, unsigned b) { return gcd(a % 97, b % 89); }
static unsigned (*volatile operations[])(unsigned, unsigned) = {mix, reduce};

KEEP unsigned execute(unsigned code) {
  if (code % 1009 == 0) fault(code);
  if (code % 1013 == 0) fault(pop());
  if (code % 1019 == 0) fault(depth);
  unsigned top = pop();
  switch (code % 61 ? 5 + code % 2 : code % 5) {
  case 0: push(top + 1); break;
  case 1: fault(top); break;
  case 2: push(top), push(top); break;
  case 3: push(top ^ pop()); break;
  case 4: return reduce(top, code);
  case 5: push(top), push(code); break;
  case 6: push(operations[code % 103 == 0](top, pop())); break;
  }
  return top;
}

static int compare(const void *a, const void *b) {
  return (*(const unsigned *)a > *(const unsigned *)b) - (*(const unsigned *)a < *(const unsigned *)b);
}

int main(void) {
  unsigned random = 1, sum = 0;
  for (int i = 0; i < 100000; i++) {
    random = random * 1664525 + 1013904223;
    sum += execute(random >> 8);
  }
  qsort(stack, 64, sizeof *stack, compare);
  return (sum ^ faults ^ stack[32]) != 4240718753u;
}
