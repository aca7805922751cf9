/* Ways to fail, and to recover, that the tests call through ctypes. */
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static int *volatile nowhere;
static volatile int zero, one = 1;
static volatile size_t size = 64;
static void (*volatile callback)(void);
static sigjmp_buf retry;

__attribute__((noinline)) static void private_write(void) { *nowhere = 1; }
void write_null(void) { private_write(); }
int read_null(void) { return nowhere[2]; }
int divide(void) { return one / zero; }
void copy_to_null(void) { char from[64] = ""; memcpy(nowhere, from, size); }
void free_twice(void) { void *volatile block = malloc(32); free(block); free(block); }
void call_null(void) { callback(); }
void call_wild(void) { callback = (void (*)(void))0x12345678; callback(); }
void trap(void) { raise(SIGTRAP); }
void spin(void) { struct timespec now; for (;;) clock_gettime(CLOCK_MONOTONIC, &now); }

extern long PyObject_Size(void *);
long misuse_python(void) { return PyObject_Size((void *)8) + 1; }

static long descend(long depth) { volatile char frame[512] = {1}; return depth ? descend(depth - 1) + frame[0] : 0; }
static void *overflow(void *unused) { return (void *)descend(1L << 40); }
void overflow_a_thread(void) { pthread_t thread; pthread_create(&thread, 0, overflow, 0); pthread_join(thread, 0); }

static pthread_barrier_t together;
static void *write_together(void *unused) { pthread_barrier_wait(&together); private_write(); return 0; }
void write_in_parallel(void) {
    pthread_t thread;
    pthread_barrier_init(&together, 0, 8);
    for (int count = 1; count < 8; count++)
        pthread_create(&thread, 0, write_together, 0);
    write_together(0);
}

void deadlock(void) {
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&mutex);
    pthread_mutex_lock(&mutex);
}

static void jump_out(int number) { siglongjmp(retry, 1); }
static void exit_cleanly(int number) { exit(0); }
static void abort_instead(int number) { abort(); }
static void raise_again(int number) { signal(number, SIG_DFL); raise(number); }
static void wait_forever(int number) { for (;;) pause(); }

void recover(void) {
    struct sigaction before, action = {.sa_handler = jump_out};
    sigaction(SIGSEGV, &action, &before);
    if (!sigsetjmp(retry, 1))
        private_write();
    sigaction(SIGSEGV, &before, 0);
}
void fault_then_exit(void) { signal(SIGSEGV, exit_cleanly); private_write(); }
void fault_then_abort(void) { signal(SIGSEGV, abort_instead); private_write(); }
void fault_then_raise(void) { signal(SIGSEGV, raise_again); private_write(); }
void fault_then_hang(void) { signal(SIGSEGV, wait_forever); private_write(); }
void abort_then_exit(void) { signal(SIGABRT, exit_cleanly); abort(); }
void write_unwatched(void) { signal(SIGSEGV, SIG_DFL); private_write(); }
void read_unwatched(void) { signal(SIGSEGV, SIG_DFL); zero = nowhere[2]; }
