// Each mode runs its leaf functions a number of times that can be read off this source.
#include <dlfcn.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

static volatile int ticks;
static sigjmp_buf escape;
static char *page;

void inner(void) {}
void case0(void) {}
void case1(void) {}
void case3(void) {}
void other(void) {}
void in_thread(void) {}
void in_child(void) {}
void in_handler(int signal) { ticks++; }
void on_tick(int signal) { ticks++; }
void on_fault(int signal) { mprotect(page, 4096, PROT_WRITE); }
void on_escape(int signal) { siglongjmp(escape, 1); }
int fib(int n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }

void choose(int n) {
  switch (n % 7) {
  case 0: case0(); break;
  case 1: case1(); break;
  case 2: case1(); break;
  case 3: case3(); break;
  case 4: case3(); case3(); break;
  default: other();
  }
}

// One range, then a jump to the next instruction, then another.
void straight(void) {
#ifdef __x86_64__
  char buffer[100], *to = buffer;
  long size = sizeof buffer, number = 39;
  __asm__ volatile("rep stosb; syscall" : "+D"(to), "+c"(size), "+a"(number) : : "r11", "memory");
  __asm__ volatile(".rept 3000; movl $1, %%eax; .endr; jmp 1f; 1:" : : : "eax");
#else
  __asm__ volatile("mov x8, 172; svc 0; .rept 3000; nop; .endr; b 1f; 1:" : : : "x0", "x8");
#endif
}

#ifdef __x86_64__
// Its `ret` returns to itself once.
__asm__(".text; .type twice, @function; twice: call returner; returner: ret");
#else
__asm__(".text; .type twice, %function; twice: mov x9, x30; bl returner; mov x30, x9; returner: ret");
#endif
void twice(void);

void *work(void *unused) {
  for (int i = 0; i < 50000; i++) in_thread();
  return 0;
}

int main(int argc, char **argv) {
  void (*volatile indirect)(void) = inner, (*volatile handler)(int) = in_handler;
  for (int i = 0; i < 30; i++)
    for (int j = 0; j < i; j++) inner();
  if (!strcmp(argv[1], "plain")) {
    for (int i = 0; i < 700; i++) choose(i);
    for (int i = 0; i < 9; i++) straight();
    twice();
    return fib(15) != 610;
  } else if (!strcmp(argv[1], "tasks")) {
    pthread_t threads[4];
    for (int i = 0; i < 4; i++) pthread_create(&threads[i], 0, work, 0);
    for (int i = 0; i < 4; i++) pthread_join(threads[i], 0);
    for (int i = 0; i < 3; i++) {
      if (!fork()) {
        for (int j = 0; j < 20000; j++) in_child();
        _exit(0);
      }
      wait(0);
    }
    execl("/no/such/program", "none", NULL);
  } else if (!strcmp(argv[1], "signals")) {
    signal(SIGUSR1, in_handler), signal(SIGUSR2, on_escape);
    signal(SIGSEGV, on_fault), signal(SIGALRM, on_tick);
    for (int i = 0; i < 5; i++) raise(SIGUSR1), handler(0);
    if (!sigsetjmp(escape, 1)) raise(SIGUSR2);
    page = mmap(0, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    *page = 1;
    long calls = 0;
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 500}, {0, 500}}, 0);
    while (ticks < 100) indirect(), calls++;
    setitimer(ITIMER_REAL, &(struct itimerval){0}, 0);
    printf("%ld %d", calls, ticks - 10);
#ifndef STATIC
  } else if (!strcmp(argv[1], "library")) {
    for (int round = 0; round < 2; round++) {
      void *library = dlopen(argv[2], RTLD_NOW);
      indirect = (void (*)(void))dlsym(library, "in_thread");
      for (int i = 0; i < 5000; i++) indirect();
      dlclose(library);
    }
#endif
  } else if (!strcmp(argv[1], "crash")) {
    *page = 1;
  } else if (!strcmp(argv[1], "spin")) {
    puts("ready"), fflush(stdout), alarm(60);
    for (;;) other();
  }
}
