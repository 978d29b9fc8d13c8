// RUN: rm -rf %t && mkdir %t && cd %t
// RUN: clang -O2 -g -c %s -o full.o && clang -O2 -c %s -o bare.o && llvm-ar rc mixed.a bare.o full.o

// Help, results, warnings and errors are coloured on a terminal, unless NO_COLOR is set.
// RUN: unset NO_COLOR CLICOLOR CLICOLOR_FORCE; export TERM=xterm
// RUN: for command in --help 'audit full.o' 'audit mixed.a -o report' 'hash absent'; do \
// RUN:   script -qc "blockmark $command" /dev/null < /dev/null > terminal; \
// RUN:   NO_COLOR=1 script -qc "blockmark $command" /dev/null < /dev/null > plain; \
// RUN:   blockmark $command > piped 2>&1; \
// RUN:   grep -qP '\e\[[0-9;]*m' terminal && test -s plain && not grep -P '\e\[[0-9;]*m' plain piped || exit; \
// RUN: done

// --quiet drops warnings and notes, and keeps results and errors.
// RUN: blockmark audit mixed.a > loud 2> warnings && grep warning: warnings
// RUN: blockmark audit mixed.a --quiet 2>&1 | cmp - loud
// RUN: blockmark -q verify full.o --lock lock --update 2>&1 | count 0
// RUN: %exits 2 blockmark -q hash absent 2>&1 | grep error:

// A closed pipe is no error, and does not hide a check's verdict.
// RUN: exec 3> >(:); wait $!
// RUN: for command in --help 'hash full.o' 'audit full.o --format json' verify man 'completions fish'; do \
// RUN:   blockmark $command >&3 2> errors && count 0 < errors || exit; \
// RUN: done
// RUN: %exits 1 blockmark audit full.o --deny all >&3
// RUN: blockmark audit mixed.a 2>&3 | cmp - loud

int a(void), b(void);

int f(void) { return a() ? b() + 1 : 0; }
