#include "../check.h"

extern int counter, *pointers[];
extern _Thread_local int per_thread;
extern void absent(void) __attribute__((weak));
int step(int choice);
void *address_of_step(void), *address_of_strlen(void);

int from_program = 30;
int replaced(void) { return 2; }
static int (*const table[])(int) = {step, abs};

int main(void) {
  counter += 5, per_thread += 5;
  CHECK(step(0) == 16 && counter == 16 && step(1) == 26 && per_thread == 26);
  CHECK(step(2) == 30 && step(3) == 2 && step(4) == 101 && table[OPAQUE(0)](4) == 102);
  CHECK(pointers[0] == &counter && pointers[1] == &from_program && !absent);
  CHECK(address_of_step() == step && address_of_strlen() == strlen);
  fputs("linked\n", stdout);
}
