/* Every operator at every standard width, on edge values, with variable and constant operands. */
#include "check.h"

#define BY_CONSTANT(T, c) mix((T)(a / (T)(c))), mix((T)(a % (T)(c))), mix((T)((uint64_t)a * (c))), mix(a < (T)(c)), mix((T)(a & (c)))

#define OPERATORS(T, bits) \
  NOINLINE static void pair_##T(T a, T b) { \
    uint64_t x = a, y = b; \
    mix((T)(x + y)), mix((T)(x - y)), mix((T)(x * y)), mix((T)-x), mix((T)~a), mix(!a); \
    mix((T)(a & b)), mix((T)(a | b)), mix((T)(a ^ b)), mix((T)(x << (y % bits))), mix((T)(a >> (y % bits))); \
    mix(a < b), mix(a <= b), mix(a == b), mix(a != b), mix(a > b ? a : b), mix(a && b), mix((a > b) - (a < b)); \
    if (b != 0 && b != (T)-1) { \
      mix((T)(a / b)), mix((T)(a % b)); \
      CHECK((T)(a / b * b + a % b) == a); \
    } \
  } \
  NOINLINE static void single_##T(T a) { \
    BY_CONSTANT(T, 1), BY_CONSTANT(T, 2), BY_CONSTANT(T, 3), BY_CONSTANT(T, 7), BY_CONSTANT(T, 10), BY_CONSTANT(T, 64); \
    BY_CONSTANT(T, -3), BY_CONSTANT(T, -8), BY_CONSTANT(T, 641), BY_CONSTANT(T, 0x80000001), BY_CONSTANT(T, 1000000000039); \
    mix((int8_t)a), mix((uint8_t)a), mix((int16_t)a), mix((uint16_t)a), mix((int32_t)a), mix((uint32_t)a); \
    mix((T)(a >> (bits - 1))), mix((T)((uint64_t)a << 3)); \
  } \
  static void all_##T(void) { \
    EACH(i, edges) { \
      single_##T((T)edges[i]); \
      EACH(j, edges) pair_##T((T)edges[i], (T)edges[j]); \
    } \
    report(#T); \
  }

#define TYPES(X) X(int8_t, 8) X(uint8_t, 8) X(int16_t, 16) X(uint16_t, 16) X(int32_t, 32) X(uint32_t, 32) X(int64_t, 64) X(uint64_t, 64)
TYPES(OPERATORS)

int main(void) {
#define RUN(T, bits) all_##T();
  TYPES(RUN)
  CHECK(OPAQUE(-7) / 2 == -3 && OPAQUE(-7) % 2 == -1 && OPAQUE(-7) >> 1 == -4);
}
