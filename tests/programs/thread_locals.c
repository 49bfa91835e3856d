/* Each thread has its own copies, with their initial values and alignment. */
#include "check.h"
#include <errno.h>
#include <pthread.h>

static int shared = 5;
_Thread_local int exported = 7;
static _Thread_local long zeroed[100];
static _Thread_local _Alignas(64) struct { char tag; double weight; int *pointer; } record = {'r', 1.5, &shared};
__attribute__((tls_model("initial-exec"))) _Thread_local short initial_exec = -2;

NOINLINE static int next_serial(void) {
  static _Thread_local int serial;
  return ++serial;
}

static void *work(void *address_in_main) {
  CHECK(exported == 7 && zeroed[99] == 0 && initial_exec == -2 && next_serial() == 1 && next_serial() == 2);
  CHECK(record.tag == 'r' && record.weight == 1.5 && *record.pointer == 5 && OPAQUE((uintptr_t)&record) % 64 == 0);
  CHECK(address_in_main != &exported);
  EACH(i, zeroed) zeroed[i] = exported++ + next_serial();
  record.weight *= zeroed[OPAQUE(1)], initial_exec = 0, errno = 0;
  CHECK(exported == 107 && record.weight == 18);
  return NULL;
}

int main(void) {
  work(NULL);
  for (int round = 0; round < 2; round++) {
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, work, &exported) == 0);
    pthread_join(thread, NULL);
  }
  CHECK(exported == 107 && next_serial() == 103);
}
