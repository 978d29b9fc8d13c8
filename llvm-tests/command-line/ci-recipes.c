// The commands of docs/ci.md pass on the code that they were set up with, and fail on other code.
// RUN: rm -rf %t && mkdir -p %t/second && cd %t
// RUN: sed -En '/^ *blockmark /{:more;/\\$/{N;bmore};s/\\\n//g;p}' %S/../../docs/ci.md > commands
// RUN: count 6 < commands
// RUN: clang -O2 -g -fdebug-info-for-profiling %s -o app && cp app second
// RUN: blockmark record --exact -o recording -- ./app && blockmark attribute app recording -o app.profile
// RUN: bash -e commands

// RUN: clang -O2 -g %s -DOTHER -o app
// RUN: grep -v -e --update commands | while read -r command; do %exits 1 $command || exit; done

volatile int sink;

__attribute__((noinline)) void step(int at) { sink = at; }

int main(void) {
  for (int at = 0; at < 1000; at++) {
    step(at);
#ifdef OTHER
    if (sink > 7) step(1), step(2);
#endif
  }
}
