/* 128-bit integers. */
#include "check.h"

static u128 initialized[] = {(u128)0x0102030405060708 << 64 | 9, -(u128)2};

static void mix_wide(u128 value) { mix(value), mix(value >> 64); }

NOINLINE static void operate(u128 a, u128 b, int count) {
  i128 x = a, y = b;
  mix_wide(a + b), mix_wide(a - b), mix_wide(a * b), mix_wide(-a), mix_wide(a & ~b), mix_wide(x < y ? a : b);
  mix_wide(a << count), mix_wide(a >> count), mix_wide(x >> count);
  mix_wide(a << 1), mix_wide(a << 64), mix_wide(a >> 63), mix_wide(x >> 65), mix_wide(x >> 127);
  mix_wide((u128)(uint64_t)a * (uint64_t)b), mix_wide((i128)(int64_t)x * (int64_t)y), mix_wide(x / 10);
  mix(a < b), mix(x <= y), mix(a == b), mix(x > 0), mix(a != 0);
  if (b != 0 && y != -1) {
    mix_wide(x / y), mix_wide(x % y);
    CHECK(a / b * b + a % b == a);
  }
  u128 sum;
  i128 difference;
  mix(__builtin_add_overflow(a, b, &sum)), mix(__builtin_sub_overflow(x, y, &difference));
  CHECK(sum == a + b && (u128)difference == a - b);
}

/* The third finds too few registers, and goes on the stack whole. */
NOINLINE u128 crowded(u128 a, long b, u128 c, u128 d, long e) { return a + 2 * b + 3 * c + 5 * d + 7 * e; }

NOINLINE static int classify(i128 value) {
  switch (value) {
  case -1: return 1;
  case (i128)1 << 64: return 2;
  case 0: return 3;
  default: return 4;
  }
}

/* The count becomes a constant only once the integers are split. */
NOINLINE static u128 shift_by_zero(u128 x, u128 y) { return x << (unsigned)(y << 64) % 128; }

int main(void) {
    CHECK(shift_by_zero(OPAQUE(3), OPAQUE(5)) == 3);
  EACH(i, edges) EACH(j, edges) operate((u128)edges[i] << 64 | edges[j], (u128)edges[j * 7 % 25] << 64 | edges[i], (i * 25 + j) % 128);
  report("operators");
  u128 factorial = 1;
  for (int i = 1; i <= OPAQUE(33); i++) factorial *= i;
  mix_wide(factorial), mix_wide(crowded(initialized[0], 1, initialized[1], factorial, -2));
  mix_wide((u128)(double)factorial), mix_wide((i128)(float)-(i128)factorial);
  report("calls and conversions");
  CHECK(classify(-1) == 1 && classify((i128)1 << 64) == 2 && classify(0) == 3 && classify(UINT64_MAX) == 4);
}
