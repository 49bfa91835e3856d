/* More live values than registers, across calls, divisions, shifts and loops that permute them. */
#include "check.h"

#define VARIABLES(X) X(a, b) X(b, c) X(c, d) X(d, e) X(e, f) X(f, g) X(g, h) X(h, i) X(i, j) X(j, k) X(k, l) X(l, m) X(m, n) X(n, o) X(o, p) X(p, q) X(q, r) X(r, a)

NOINLINE static void churn(uint64_t seed, int rounds) {
#define DECLARE(x, next) uint64_t x = seed = seed * 6364136223846793005u + 1; double real_##x = (double)(x >> 40);
  VARIABLES(DECLARE)
  for (int round = 0; round < rounds; round++) {
#define STEP(x, next) x += next % (x >> 50 | 1) ^ next << (x & 63), real_##x = real_##x / 2 + real_##next / 4 + (uint8_t)x;
    VARIABLES(STEP)
    if (a & 1) mix(b);
    if (c & 2) continue;
    for (int turn = d & 3; turn > 0; turn--) {
      uint64_t first = a;
      double real_first = real_a;
#define ROTATE(x, next) x = next, real_##x = real_##next;
      VARIABLES(ROTATE)
      r = first, real_r = real_first;
    }
  }
#define FINISH(x, next) mix(x), mix((uint64_t)(real_##x * 1024));
  VARIABLES(FINISH)
}

/* The value that leaves the loop is the one from before its last round. */
NOINLINE static int lagging(int limit) {
  int previous, current = 0;
  do previous = current, current += 3; while (current < limit);
  return previous;
}

int main(void) {
  for (int rounds = 0; rounds < 100; rounds += 33) churn(rounds, rounds);
  report("churn");
  CHECK(lagging(10) == 9 && lagging(0) == 0);
}
