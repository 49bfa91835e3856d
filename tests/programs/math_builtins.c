/* The builtins that Weir computes in line agree with the library's functions. */
#include <math.h>

#include "check.h"

static const double samples[] = {
    0, 0.3, 0.49999997, 0.49999999999999994, 0.5, 1, 1.5, 2.5, 8388607.5, 8388609, 0x1p31, 4503599627370495.5,
    4503599627370497, 0x1p62, 1e300, INFINITY, NAN,
};

#define SAME(x, y) (isnan(x) ? isnan(y) : (x) == (y) && !signbit(x) == !signbit(y))
/* On MIPS, the library takes the NaN of clang for a signalling one. */
#define NUMBER_OR(result) (isnan(x) ? y : isnan(y) ? x : (result))
#define TEST(type, s)                                                                            \
    NOINLINE static void test##s(type x, type y) {                                               \
        CHECK(SAME(__builtin_floor##s(x), OPAQUE(&floor##s)(x)));                                \
        CHECK(SAME(__builtin_ceil##s(x), OPAQUE(&ceil##s)(x)));                                  \
        CHECK(SAME(__builtin_trunc##s(x), OPAQUE(&trunc##s)(x)));                                \
        CHECK(SAME(__builtin_round##s(x), OPAQUE(&round##s)(x)));                                \
        CHECK(SAME(__builtin_rint##s(x), OPAQUE(&rint##s)(x)));                                  \
        CHECK(SAME(__builtin_nearbyint##s(x), OPAQUE(&nearbyint##s)(x)));                        \
        CHECK(SAME(__builtin_fma##s(x, y, -x * y), OPAQUE(&fma##s)(x, y, -x * y)));              \
        CHECK(x == y || SAME(__builtin_fmin##s(x, y), NUMBER_OR(OPAQUE(&fmin##s)(x, y))));       \
        CHECK(x == y || SAME(__builtin_fmax##s(x, y), NUMBER_OR(OPAQUE(&fmax##s)(x, y))));       \
        CHECK(!(fabs##s(x) < 0x1p63) || __builtin_llrint##s(x) == OPAQUE(&llrint##s)(x));        \
        CHECK(!(fabs##s(x) < 0x1p63) || __builtin_llround##s(x) == OPAQUE(&llround##s)(x));      \
    }
TEST(float, f)
TEST(double, )
TEST(long double, l)

int main(void) {
    EACH(i, samples) EACH(j, samples) for (int signs = 0; signs < 4; signs++) {
        double x = signs & 1 ? -samples[i] : samples[i], y = signs & 2 ? -samples[j] : samples[j];
        testf(x, y), test(x, y), testl(x, y);
    }
}
