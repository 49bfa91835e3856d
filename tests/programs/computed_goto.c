/* Labels in tables, as differences and in variables; loops with two entries. */
#include "check.h"

enum { PUSH, ADD, SWAP, OVER, LOOP, STOP };

static int64_t interpret(const signed char *code, int rounds) {
  static const void *const handlers[] = {&&push, &&add, &&swap, &&over, &&loop, &&stop};
  int64_t stack[8], *top = stack, held;
#define NEXT goto *handlers[*code++]
  NEXT;
push: *top++ = *code++; NEXT;
add: top--, top[-1] += *top; NEXT;
swap: held = top[-1], top[-1] = top[-2], top[-2] = held; NEXT;
over: *top = top[-2], top++; NEXT;
loop: code += --rounds ? *code : 1; NEXT;
stop: return top[-1];
}

NOINLINE static int relative(int start) {
  static const int offsets[] = {&&one - &&one, &&ten - &&one, &&hundred - &&one};
  int total = 0;
  goto *(&&one + offsets[start]);
one: total += 1;
ten: total += 10;
hundred: return total + 100;
}

NOINLINE static int alternate(int count) {
  int a = 1, b = 2, held;
  void *next = count & 1 ? &&odd : &&even;
  if (count > 5) goto odd;
  goto *next;
even:
  held = a, a = b, b = held;
  next = --count > 0 ? &&odd : &&done;
  goto *next;
odd:
  a += b;
  if (--count > 0) goto even;
done:
  return a * 1000 + b;
}

int main(void) {
  static const signed char fibonacci[] = {PUSH, 0, PUSH, 1, SWAP, OVER, ADD, LOOP, -4, STOP};
  CHECK(interpret(fibonacci, 9) == 55 && interpret(fibonacci, 49) == 12586269025);
  CHECK(relative(0) == 111 && relative(1) == 110 && relative(2) == 100);
  for (int count = 0; count < 12; count++) mix(alternate(count));
  report("alternate");
}
