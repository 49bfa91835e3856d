/* The vector extensions of GCC and clang, against the same work on scalars. */
#include <stdarg.h>

#include "check.h"

#define VECTOR(name, lane, count) typedef lane name __attribute__((ext_vector_type(count)))
VECTOR(u8x4, uint8_t, 4);
VECTOR(s8x16, int8_t, 16);
VECTOR(u16x8, uint16_t, 8);
VECTOR(s32x3, int32_t, 3);
VECTOR(s32x4, int32_t, 4);
VECTOR(u32x16, uint32_t, 16);
VECTOR(s64x4, int64_t, 4);
VECTOR(f32x2, float, 2);
VECTOR(f32x4, float, 4);
VECTOR(f64x4, double, 4);
VECTOR(bools, _Bool, 4);

#define LANES(vector) for (size_t i = 0; i < __builtin_vectorelements(vector); i++)
#define SAME(vectors, lane) ({ __auto_type all = (vectors); LANES(all) { CHECK(all[i] == (__typeof__(all[0]))(lane)); mix(all[i]); } })

#define INTEGERS(type, lane)                                                                  \
  NOINLINE static void integers_##type(size_t seed) {                                         \
    type x, y;                                                                                \
    LANES(x) x[i] = edges[(seed + i) % COUNT(edges)], y[i] = edges[(seed * 7 + 3 * i) % COUNT(edges)]; \
    type small = y & 7, odd = small | 1;                                                      \
    SAME(~x ^ (x & y), ~x[i] ^ (x[i] & y[i]));                                                \
    SAME(x >> small, x[i] >> small[i]);                                                       \
    SAME(x / odd + x % 3, (uint64_t)(x[i] / odd[i]) + x[i] % 3);                              \
    SAME((x >= y) | (x == 1), -(x[i] >= y[i] || x[i] == 1));                                  \
    SAME(__builtin_elementwise_max(x, y), x[i] > y[i] ? x[i] : y[i]);                         \
    SAME(__builtin_elementwise_bitreverse(__builtin_elementwise_bitreverse(x)), x[i]);        \
    lane bits = 0, least = x[0];                                                              \
    LANES(x) bits ^= x[i], least = x[i] < least ? x[i] : least;                               \
    CHECK(__builtin_reduce_xor(x) == bits && __builtin_reduce_min(x) == least);               \
  }

INTEGERS(u8x4, uint8_t)
INTEGERS(s8x16, int8_t)
INTEGERS(u16x8, uint16_t)
INTEGERS(s32x3, int32_t)
INTEGERS(u32x16, uint32_t)
INTEGERS(s64x4, int64_t)

NOINLINE static void floats(f32x4 x, f32x2 pair) {
  f64x4 wide = __builtin_convertvector(x, f64x4);
  SAME(__builtin_convertvector(-wide * 3 + 0.5, s32x4), -(double)x[i] * 3 + 0.5);
  SAME(__builtin_convertvector(__builtin_elementwise_floor(x), s64x4), __builtin_floorf(x[i]));
  SAME(__builtin_convertvector(__builtin_elementwise_abs(x) / pair.yxxy, u8x4), __builtin_fabsf(x[i]) / pair[(i + 1) / 2 % 2 ^ 1]);
  SAME(x < 2, -(x[i] < 2));
  bools truths = __builtin_convertvector(x > 0, bools);
  bools others = ~OPAQUE(truths);
  LANES(x) CHECK(truths[i] == (x[i] > 0) && others[i] != truths[i]);
}

NOINLINE static s32x4 sum(int count, ...) {
  va_list rest;
  va_start(rest, count);
  s32x4 total = 0;
  while (count--) total += va_arg(rest, s32x4);
  va_end(rest);
  return total;
}

NOINLINE static u32x16 rotated(u32x16 x, unsigned lane) {
  x[lane] = x[15 - lane];
  return x << 7 | x >> 25;
}

static s32x4 table[] = {{1, 2, 3, 4}, 9};

int main(void) {
  EACH(seed, edges) {
    integers_u8x4(seed), integers_s8x16(seed), integers_u16x8(seed);
    integers_s32x3(seed), integers_u32x16(seed), integers_s64x4(seed);
  }
  report("integers");
  floats((f32x4){1.5f, -2.25f, 100, -0.0f}, (f32x2){2, 4});
  report("floats");

  s32x4 a = table[OPAQUE(0)], b = table[1];
  SAME(sum(10, a, b, a, b, a, b, a, b, a, b), 5 * (i + 10));
  SAME(__builtin_shufflevector(a, b, 3, 4, 0), "\4\11\1"[i]);
  typedef int plain __attribute__((vector_size(16)));
#if __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__
  CHECK((i128)(plain)a == ((i128)1 << 96 | (i128)2 << 64 | 3ll << 32 | 4));
#else
  CHECK((i128)(plain)a == ((i128)4 << 96 | (i128)3 << 64 | 2ll << 32 | 1));
#endif
  u32x16 counted;
  LANES(counted) counted[i] = i << 28 | i;
  SAME(rotated(counted, OPAQUE(2)), i == 2 ? 13 << 7 | 13 << 3 : i << 7 | i << 3);
  report("lanes");
}
