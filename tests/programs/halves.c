/* 64-bit integers, which some CPUs hold in two registers, against the same work on their halves. */
#include "check.h"

NOINLINE static uint64_t joined(uint32_t high, uint32_t low) { return (uint64_t)high << 32 | low; }

NOINLINE static uint64_t shifted_left(uint64_t x, int count) {
  uint32_t high = x >> 32, low = x;
  while (count--) high = high << 1 | low >> 31, low <<= 1;
  return joined(high, low);
}

NOINLINE static uint64_t shifted_right(uint64_t x, int count, uint32_t sign) {
  uint32_t high = x >> 32, low = x;
  while (count--) low = low >> 1 | high << 31, high = high >> 1 | (high & sign << 31);
  return joined(high, low);
}

#define SHIFT(n) \
  CHECK(x << (n) == shifted_left(x, n) && x >> (n) == shifted_right(x, n, 0) && (int64_t)x >> (n) == shifted_right(x, n, 1)); \
  CHECK(__builtin_rotateleft64(x, n) == (shifted_left(x, n) | shifted_right(x, 64 - (n), 0)));

NOINLINE static void shifts(uint64_t x) {
  for (int count = 0; count < OPAQUE(64); count++) { SHIFT(count) }
  SHIFT(1) SHIFT(12) SHIFT(31) SHIFT(32) SHIFT(33) SHIFT(63)
}

/* Negative, zero or positive. Flipping the signs makes the order signed. */
NOINLINE static int order(uint64_t x, uint64_t y, uint32_t flip) {
  uint32_t a = x >> 32 ^ flip, b = y >> 32 ^ flip;
  if (a == b) a = x, b = y;
  return (a > b) - (a < b);
}

#define RELATION(x, op, y) \
  CHECK((x op y) == (order(x, y, 0) op 0)); \
  CHECK(OPAQUE((int64_t)x op (int64_t)y ? x : ~x) == (order(x, y, 1u << 31) op 0 ? x : ~x));
#define COMPARE(x, y) RELATION(x, <, y) RELATION(x, <=, y) RELATION(x, >, y) RELATION(x, >=, y) RELATION(x, ==, y)

NOINLINE static void pair(uint64_t x, uint64_t y) {
  uint32_t a = x, b = y, c = x >> 32, d = y >> 32;
  COMPARE(x, y)
  CHECK(x + y == joined(c + d + (a + b < a), a + b) && x - y == joined(c - d - (a < b), a - b));
  CHECK(x * y == OPAQUE((uint64_t)a * b) + joined(a * d + b * c, 0));
  CHECK(x + (int64_t)(int32_t)a * (int32_t)b == x + OPAQUE((int64_t)(int32_t)a) * OPAQUE((int64_t)(int32_t)b));
}

NOINLINE static void single(uint64_t x) {
  COMPARE(x, 0ull) COMPARE(x, -1ull) COMPARE(x, 0xffffffffull) COMPARE(x, 0x100000000ull)
}

int main(void) {
  EACH(i, edges) {
    shifts(edges[i]), single(edges[i]);
    EACH(j, edges) pair(edges[i], edges[j]);
  }
}
