/* The builtins that clang turns into intrinsics. */
#define _FORTIFY_SOURCE 2
#include "check.h"

#define OVERFLOW(T) \
  { \
    T result; \
    mix(__builtin_add_overflow((T)a, (T)b, &result)), mix(result); \
    mix(__builtin_sub_overflow((T)a, (T)b, &result)), mix(result); \
    if (__builtin_mul_overflow((T)a, (T)b, &result)) mix(5); \
    mix(result); \
  }

NOINLINE static void overflow(uint64_t a, uint64_t b) {
  OVERFLOW(int8_t) OVERFLOW(uint8_t) OVERFLOW(int16_t) OVERFLOW(uint16_t)
  OVERFLOW(int32_t) OVERFLOW(uint32_t) OVERFLOW(int64_t) OVERFLOW(uint64_t)
  int narrow;
  mix(__builtin_add_overflow(a, (int64_t)b, &narrow)), mix(narrow);
  mix(__builtin_mul_overflow((uint32_t)a, (int32_t)b, &narrow)), mix(narrow);
}

NOINLINE static void bits(uint64_t a, uint64_t b) {
  mix(__builtin_popcount(a)), mix(__builtin_popcountll(a)), mix(__builtin_parityll(a)), mix(__builtin_ffs(a)), mix(__builtin_clrsbll(a));
  if ((uint32_t)a) mix(__builtin_clz(a)), mix(__builtin_ctz(a));
  if (a) mix(__builtin_clzll(a)), mix(__builtin_ctzll(a));
  mix(__builtin_clzg((uint8_t)a, 8)), mix(__builtin_ctzg((uint16_t)a, 16));
  mix(__builtin_bswap16(a)), mix(__builtin_bswap32(a)), mix(__builtin_bswap64(a));
  mix(__builtin_bitreverse8(a)), mix(__builtin_bitreverse32(a));
  mix(__builtin_rotateleft8(a, b)), mix(__builtin_rotateright16(a, b)), mix(__builtin_rotateleft32(a, b)), mix(__builtin_rotateright64(a, b));
  mix(abs((int16_t)a)), mix(llabs((int32_t)a));
  mix(__builtin_elementwise_min((int)a, (int)b)), mix(__builtin_elementwise_max(a, b));
}

static inline __attribute__((always_inline)) int is_constant(int value) { return __builtin_constant_p(value); }

NOINLINE static size_t unknown_size(char *pointer, int smallest) {
  return smallest ? __builtin_object_size(pointer, 2) : __builtin_object_size(pointer, 0);
}

int main(int argc, char **argv) {
  EACH(i, edges) EACH(j, edges) overflow(edges[i], edges[j]);
  report("overflow");
  EACH(i, edges) EACH(j, edges) bits(edges[i], edges[j]);
  report("bits");

  char buffer[24];
  CHECK(__builtin_object_size(buffer + 4, 0) == 20 && unknown_size(argv[0], 0) == SIZE_MAX && unknown_size(argv[0], 1) == 0);
  CHECK(!is_constant(OPAQUE(1)));
#ifdef __OPTIMIZE__
  CHECK(is_constant(6 * 7));
#endif
  strcpy(buffer, "fortified");
  snprintf(buffer + 9, OPAQUE(4), " %d", 123);
  CHECK(strcmp(buffer, "fortified 12") == 0);

  __builtin_prefetch(OPAQUE((char *)0), 1, 2);
  __builtin_assume(argc > 0);
  CHECK(__builtin_expect(argc, 5) == 1 && __builtin_expect_with_probability(argc, 1, 0.9) == 1);
  CHECK(__builtin_assume_aligned(argv, sizeof *argv) == argv);
  if (argc > 1) __builtin_trap();
}
