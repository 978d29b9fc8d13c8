// An output is whole or as it was before.
// RUN: rm -rf %t && mkdir -p %t/out && cd %t && clang -O2 -g -c %s -o a.o

// At the limit on a file's size, a write fails as on a full disk, or a signal kills the writer.
// RUN: for command in 'hash a.o -o' 'audit a.o --format sarif -o' 'verify a.o --update --lock' \
// RUN:     'audit a.o --update-baseline --baseline'; do \
// RUN:   echo earlier > out/file; \
// RUN:   (trap '' XFSZ; ulimit -f 1; %exits 2 blockmark $command out/file) 2>&1 | FileCheck %s || exit; \
// RUN:   test "$(ls -A out)" = file && grep -qx earlier out/file || exit; \
// RUN:   (ulimit -c 0 -f 1; %exits 153 env --default-signal=XFSZ blockmark $command out/file) | count 0 || exit; \
// RUN:   grep -qx earlier out/file && rm out/.blockmark-* || exit; \
// RUN: done
// CHECK: error: out/file: File too large

// RUN: %exits 2 blockmark hash a.o 2>&1 > /dev/full | FileCheck %s --check-prefix=FULL
// FULL: error: stdout: No space left on device

// No output replaces an input.
// RUN: cp a.o kept.o && ln -s a.o link
// RUN: for command in 'hash a.o -o' 'audit a.o -o' 'check kept.o a.o -o' 'filter a.o -o' \
// RUN:     'verify a.o --update --lock' 'audit a.o --update-baseline --baseline'; do \
// RUN:   %exits 2 blockmark $command link 2>&1 | FileCheck %s --check-prefix=INPUT || exit; \
// RUN: done
// RUN: cmp a.o kept.o
// INPUT: error: link: it is an input

int a(void), b(void);

#define ONE(name) int name(void) { return a() ? b() + a() : b() - 1; }
#define FOUR(name) ONE(name##0) ONE(name##1) ONE(name##2) ONE(name##3)
FOUR(f) FOUR(g) FOUR(h)
