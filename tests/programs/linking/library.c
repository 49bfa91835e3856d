/* Linked with program.c in each way: as an object, from an archive and as a shared library. */
#include <string.h>

int counter = 10;
_Thread_local int per_thread = 20;
static _Thread_local int calls;
extern int from_program;
int *pointers[] = {&counter, &from_program};

__attribute__((weak)) int replaced(void) { return 1; }
__attribute__((visibility("hidden"), noinline)) int internal(int value) { return value + ++calls; }

int step(int choice) {
  switch (choice) {
  case 0: return ++counter;
  case 1: return ++per_thread;
  case 2: return from_program;
  case 3: return replaced();
  case 4: return internal(100);
  default: return -1;
  }
}

void *address_of_step(void) { return step; }
void *address_of_strlen(void) { return strlen; }
