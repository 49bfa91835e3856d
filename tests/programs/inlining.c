/* Definitions that exist only to be inlined, and what inlining must keep apart. */
#include "check.h"

/* Neither has an out-of-line copy anywhere, so the link fails unless both are inlined, at -O0 too. */
extern inline __attribute__((always_inline, gnu_inline)) int twice(int value) { return 2 * value; }
inline __attribute__((always_inline)) int four_times(int value) { return twice(twice(value)); }

/* The C library has the real one, which calls through its address reach. */
extern inline __attribute__((gnu_inline)) int toascii(int c) { return c & 0x7f; }

inline int emitted(int value) { return value + 1; }
extern int emitted(int value);

__attribute__((weak)) int replaceable(void) { return 3; }

static inline int ticket(void) {
  static int last;
  return ++last;
}

static int sum_of_local(int seed, int (*between)(int)) {
  int local[4] = {seed, seed + 1, seed + 2, seed + 3};
  int extra = between(seed);
  return local[OPAQUE(0)] + local[3] + extra;
}

static int nested(int seed) { return sum_of_local(seed * 10, emitted); }

static int is_odd(unsigned n);
static int is_even(unsigned n) { return n == 0 || is_odd(n - 1); }
static int is_odd(unsigned n) { return n != 0 && is_even(n - 1); }

static _Noreturn void finish(void) { exit(ticket() == 4 ? 0 : 1); }

static int first_negative(const int *values, int count) {
  for (int i = 0; i < count; i++)
    if (values[i] < 0) return i;
  return -1;
}

int main(void) {
  CHECK(four_times(OPAQUE(3)) == 12 && toascii(0x1c1) == 'A' && OPAQUE(&toascii)(0x1c1) == 'A');
  CHECK(emitted(1) == 2 && OPAQUE(&emitted)(2) == 3 && replaceable() == 3);
  CHECK(ticket() == 1 && ticket() == 2 && OPAQUE(&ticket)() == 3);
  CHECK(sum_of_local(1, nested) == 39 && is_even(OPAQUE(100)) && is_odd(7));
  CHECK(first_negative((int[]){1, 2, -3}, 3) == 2 && first_negative(NULL, 0) == -1);
  finish();
}
