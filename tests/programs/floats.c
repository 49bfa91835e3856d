/* Arithmetic, comparisons and conversions, with NaNs, infinities and signed zeros. */
#include "check.h"
#include <float.h>
#include <math.h>

static const double values[] = {0.0, -0.0, 1, -1, 0.5, -2.5, 1.0 / 3, 16777217, 3e9, -2e9, 1e19, DBL_MAX, DBL_TRUE_MIN, FLT_MIN, INFINITY, -INFINITY, NAN};

static uint64_t bits_of(double value) {
  uint64_t bits;
  memcpy(&bits, &value, sizeof bits);
  return bits;
}

/* QEMU 7 rounds twice in the instruction that clang picks on POWER, unless a double holds the number. */
#ifdef __powerpc__
#define ROUNDED_ONCE(n) (n & ~0x7ffull)
#else
#define ROUNDED_ONCE(n) n
#endif

/* Which NaN an operation gives is not specified. */
static void mix_float(double value) { mix(isnan(value) ? 1 : bits_of(value)); }

#define OPERATORS(T, suffix) \
  NOINLINE static void pair_##T(T a, T b) { \
    mix_float(a + b), mix_float(a - b), mix_float(a * b), mix_float(a / b), mix_float(a * b + a), mix_float(a < b ? a : b); \
    mix(a < b), mix(a <= b), mix(a > b), mix(a >= b), mix(a == b), mix(a != b), mix(!(a < b)); \
    mix(isunordered(a, b)), mix(islessgreater(a, b)), mix_float(copysign##suffix(a, b)), mix_float(fmod##suffix(a, b)); \
    if (a != 0 || b != 0) mix_float(fmin##suffix(a, b)), mix_float(fmax##suffix(a, b)); \
    if (a == b) mix(2); \
    if (!(a >= b)) mix(3); \
    if (a != b) mix(4); \
  } \
  NOINLINE static void single_##T(T a) { \
    mix_float(-a), mix_float(0 - a), mix_float(a + 0), mix_float(a * 0), mix_float(a - a), mix_float(a / 3), mix_float(a / 4); \
    mix_float(fabs##suffix(a)), mix_float(sqrt##suffix(a)), mix_float(floor##suffix(a)), mix_float(ceil##suffix(a)); \
    mix_float(trunc##suffix(a)), mix_float(round##suffix(a)), mix_float(rint##suffix(a)), mix_float((float)a); \
    mix(a == a), mix(!a), mix(isinf(a)), mix(!!isfinite(a)), mix(!!isnormal(a)), mix(!!signbit(a)), mix(fpclassify(a)); \
    if (a > -129 && a < 128) mix((int8_t)a); \
    if (a > -2.1e9 && a < 2.1e9) mix((int32_t)a); \
    if (a > -1 && a < 4e9) mix((uint32_t)a); \
    if (a > -9e18 && a < 9e18) mix((int64_t)a); \
    if (a > -1 && a < 1.8e19) mix((uint64_t)a); \
  } \
  NOINLINE static void convert_##T(uint64_t n) { \
    mix_float((T)ROUNDED_ONCE(n)), mix_float((T)(int64_t)ROUNDED_ONCE(n)), mix_float((T)(uint32_t)n), mix_float((T)(int32_t)n); \
    mix_float((T)(int8_t)n), mix_float((T)(uint16_t)n), mix_float((T)(n > 5)); \
  } \
  static void all_##T(void) { \
    EACH(i, values) single_##T(values[i]); \
    report(#T " alone"); \
    EACH(i, values) EACH(j, values) pair_##T(values[i], values[j]); \
    report(#T " in pairs"); \
    EACH(i, edges) convert_##T(edges[i]), convert_##T(edges[i] + 0x8000000401); \
    report(#T " from integers"); \
  }
OPERATORS(float, f)
OPERATORS(double, )

/* On MIPS that bit has the opposite meaning. */
#ifdef __mips__
#define QUIET_BIT_SET __builtin_nans
#define QUIET_BIT_CLEAR __builtin_nan
#else
#define QUIET_BIT_SET __builtin_nan
#define QUIET_BIT_CLEAR __builtin_nans
#endif

NOINLINE static double pass(double value) { return value; }

int main(void) {
  all_float();
  all_double();
  /* Copies and sign changes keep every other bit of a NaN, folded or not. */
  CHECK(bits_of(pass(QUIET_BIT_CLEAR("0x123"))) == 0x7ff0000000000123);
  CHECK(bits_of(-QUIET_BIT_SET("0x45")) == 0xfff8000000000045 && bits_of(-pass(QUIET_BIT_SET("0x45"))) == 0xfff8000000000045);
  CHECK(bits_of(fabs(pass(-QUIET_BIT_CLEAR("1")))) == 0x7ff0000000000001);
  double tenth = 0.1, large = 1e16;
  CHECK(tenth + 0.2 != 0.3 && (OPAQUE(1.0) + large) - large == 0);
}
