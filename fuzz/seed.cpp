// A small program with inlining, a jump table, an indirect call and a landing pad.

static volatile int sink;

static inline int twice(int x) { return sink ? x * 2 : x + sink; }

static int wrap(int x) { return twice(x) + twice(x + 1); }

[[gnu::noinline]] int check(int x) {
  if (x < 0) throw x;
  return wrap(x);
}

int (*volatile hook)(int) = check;

int main() {
  for (int at = 0; at < 20000; at++) {
    try {
      switch (at % 6) {
        case 0: sink = hook(at); break;
        case 1: sink = wrap(at); break;
        case 2: sink = check(7); break;
        case 3: sink ^= 9; break;
        case 4: sink += at; break;
      }
    } catch (int) {
      return 1;
    }
  }
}
