/* Functions that return twice. */
#include "check.h"
#include <setjmp.h>
#include <signal.h>

static jmp_buf *handler;
static sigjmp_buf from_signal;

NOINLINE static void descend(int depth, int code) {
  long a = OPAQUE(1), b = OPAQUE(2), c = OPAQUE(3);
  if (depth == 0) longjmp(*handler, code);
  descend(depth - 1, code);
  mix(a), mix(b), mix(c);
}

static int protect(int code) {
  jmp_buf here, *outer = handler;
  volatile int attempts = 0;
  handler = &here;
  switch (setjmp(here)) {
  case 0:
  case 2:
    if (++attempts < 4) descend(5, code);
  }
  handler = outer;
  return attempts;
}

/* The values that only the second return reads must not share registers or slots with those of the first. */
NOINLINE static long preserved(long seed) {
  long a = OPAQUE(seed + 1), b = OPAQUE(seed + 2), c = OPAQUE(seed + 3), d = OPAQUE(seed + 4);
  long e = OPAQUE(seed + 5), f = OPAQUE(seed + 6), g = OPAQUE(seed + 7), h = OPAQUE(seed + 8);
  double x = OPAQUE(seed * 0.5);
  jmp_buf here;
  handler = &here;
  if (setjmp(here)) return a + b + c + d + e + f + g + h + x;
  long p = OPAQUE(-1), q = OPAQUE(-2), r = OPAQUE(-3), s = OPAQUE(-4), t = OPAQUE(-5), u = OPAQUE(-6), v = OPAQUE(-7);
  double y = OPAQUE(-8.0);
  mix(0), mix(p), mix(q), mix(r), mix(s), mix(t), mix(u), mix(v), mix(-y);
  descend(2, 1);
  return p + q + r + s + t + u + v + y;
}

static void on_signal(int number) { siglongjmp(from_signal, number); }

int main(void) {
  CHECK(protect(1) == 1 && protect(2) == 4 && protect(0) == 1);
  CHECK(preserved(10) == 121);
  signal(SIGUSR1, on_signal);
  if (sigsetjmp(from_signal, 1) != SIGUSR1) {
    raise(SIGUSR1);
    CHECK(0);
  }
}
