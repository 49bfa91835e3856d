/* long double, __float128, _Float16 and complex numbers. */
#include <complex.h>
#include <math.h>
#include <stdarg.h>

#include "check.h"

/* Clang's back end takes the quiet NaNs of MIPS for signalling ones. */
#ifdef __mips__
#define IS_SIGNALLING(x) 0
#else
#define IS_SIGNALLING __builtin_issignaling
#endif

#ifndef __SIZEOF_FLOAT128__
#define __float128 long double
#endif
#if defined __x86_64__ || defined __aarch64__ || defined __arm__
#define HAS_HALF
#else
#define _Float16 float
#endif
#ifndef __SIZEOF_INT128__
#define i128 int64_t
#define u128 uint64_t
#endif
#define LONG_BYTES (__LDBL_MANT_DIG__ == 64 ? 10 : sizeof(long double))

/* In a pair of doubles, the sign of a second that is zero means nothing. */
#define SECOND(word) (__LDBL_MANT_DIG__ == 106 && word << 1 == 0 ? 0 : word)

#define MIX(T, SIZE, ...) do { T mixed = (__VA_ARGS__); uint64_t words[2] = {0}; \
    if (mixed != mixed) mix(7); else memcpy(words, &mixed, SIZE), mix(words[0]), mix(SECOND(words[1])); } while (0)

#define SUITE(name, T, SIZE) \
    static const T name##_values[] = {0, -(T)0, 1, -2.5, (T)1 / 3, 127.75, 60000, 1e-5, (T)1e30L, -0x1p63, INFINITY, NAN}; \
    NOINLINE static T name##_pick(int which, T a, double unused, T b) { return which ? a : b; } \
    static void name(void) { \
        EACH(i, name##_values) { \
            T a = OPAQUE(name##_values[i]); \
            MIX(T, SIZE, -a); MIX(float, 4, a); MIX(double, 8, a); MIX(long double, LONG_BYTES, a); \
            MIX(__float128, sizeof(__float128), a); MIX(_Float16, sizeof(_Float16), a); \
            mix(__builtin_isnan(a) | __builtin_isinf(a) << 1 | __builtin_isnormal(a) << 2 | __builtin_isfinite(a) << 3 \
                | __builtin_issubnormal(a) << 4 | __builtin_iszero(a) << 5 | IS_SIGNALLING(a) << 6); \
            if (a > -1 && a < 128) mix((signed char)a), mix((unsigned)a), mix((uint64_t)a), mix((u128)a); \
            if (a > -70000.0 && a < 70000.0) mix((int)a), mix((int64_t)a), mix((i128)a); \
            EACH(j, name##_values) { \
                T b = name##_values[j]; \
                MIX(T, SIZE, a + b); MIX(T, SIZE, a - b); MIX(T, SIZE, a * b); MIX(T, SIZE, a / b); \
                MIX(T, SIZE, a < b ? a : b); MIX(T, SIZE, name##_pick(j & 1, a, 1, b)); \
                mix((a == b) | (a != b) << 1 | (a < b) << 2 | (a <= b) << 3 | (a > b) << 4 | (a >= b) << 5 \
                    | !(a < b) << 6 | !(a >= b) << 7 | islessgreater(a, b) << 8 | !islessgreater(a, b) << 9 | isunordered(a, b) << 10); \
            } \
        } \
        EACH(i, edges) { \
            uint64_t n = OPAQUE(edges[i]); \
            MIX(T, SIZE, n); MIX(T, SIZE, (int64_t)n); MIX(T, SIZE, (unsigned)n); MIX(T, SIZE, (short)n); \
            MIX(T, SIZE, (i128)(int64_t)n * 99991); MIX(T, SIZE, (u128)n << 60); MIX(T, SIZE, n == 1); \
        } \
        report(#name); \
    }

SUITE(extended, long double, LONG_BYTES)
#ifdef __SIZEOF_FLOAT128__
SUITE(quad, __float128, 16)
#endif
#ifdef HAS_HALF
SUITE(half, _Float16, 2)
#endif

#define COMPLEX_SUITE(name, T, SIZE) \
    NOINLINE static T _Complex name##_step(T _Complex z, T _Complex c) { return z * z / (c + 1) - ~c; } \
    static void name(void) { \
        T _Complex z = 0.5, c = __builtin_complex((T)0.25, (T)-0.75); \
        for (int i = 0; i < 12; i++) { \
            name##_step(c, z); \
            z = name##_step(z, c); \
            MIX(T, SIZE, __real__ z); MIX(T, SIZE, __imag__ z); \
        } \
        report(#name); \
    }

COMPLEX_SUITE(complex_float, float, 4)
COMPLEX_SUITE(complex_double, double, 8)
COMPLEX_SUITE(complex_extended, long double, LONG_BYTES)
COMPLEX_SUITE(complex_quad, __float128, sizeof(__float128))

NOINLINE static long double sum(int count, ...) {
    va_list list;
    va_start(list, count);
    long double total = 0;
    while (count--) total += va_arg(list, int), total *= va_arg(list, long double), total -= va_arg(list, double);
    va_end(list);
    return total;
}

NOINLINE static long double third(void) { return mix(1), 1.0L / 3; }

/* A result that is not used must still leave the x87 stack, which has room for eight. */
NOINLINE static void discard(void) { third(); }

int main(void) {
    extended();
#ifdef __SIZEOF_FLOAT128__
    quad();
#endif
#ifdef HAS_HALF
    half();
    printf("%a\n", (double)__builtin_floorf16(OPAQUE((_Float16)-7.3)));
#endif
    complex_float(), complex_double(), complex_extended(), complex_quad();
    for (int i = 0; i < 20; i++) discard();
    CHECK(third() * 3 == 1);
    CHECK(sum(2, 1, 2.0L, 0.5, 3, 4.0L, 8.0) == 10);
#if __LDBL_MANT_DIG__ >= 64
    CHECK((uint64_t)OPAQUE(0xfffffffffffffff1p0L) == 0xfffffffffffffff1);
    /* Where it is a pair of doubles, only the second tells these from a whole number. */
    long double below = OPAQUE(4 - 0x1p-58L), above = OPAQUE(4 + 0x1p-58L);
    CHECK(below < 4 && above > 4 && below != above && below + above == 8 && (double)below == 4);
    CHECK((int)below == 3 && (unsigned)below == 3 && (int64_t)-below == -3 && fabsl(-below) == below && copysignl(below, -1) == -below);
#endif
    /* The compiler works out the left sides. */
    long double third = 1, big = 1ull << 63, seven = 7.25;
    third /= 3, big = big * 4 - 1;
    CHECK(third == OPAQUE(1.0L) / 3 && big == OPAQUE(0x1p65L) - 1 && (float)third == (float)OPAQUE(third));
    CHECK((long)(third * 3000) == (long)(OPAQUE(third) * 3000) && floorl(-seven) == -8 && !(third > seven));
    CHECK((unsigned long)(logl(0x1p32L) / logl(2) + third) == 32);
    long double x = OPAQUE(-7.3L), whole;
    int exponent;
    printf("%La %La %La %La %La\n", fabsl(x), floorl(x), copysignl(2, x), sqrtl(-x), fmal(x, x, 1));
    printf("%La %La %La %La\n", fmodl(x, 2), fmaxl(x, 1), __builtin_powil(x, OPAQUE(3)), cabsl(x + I));
    printf("%La %La\n", frexpl(x, &exponent), modfl(x, &whole));
    printf("%d %La %ld %d\n", exponent, whole, lroundl(x), !!signbit(x));
    printf("%a\n", (double)__builtin_elementwise_copysign((__float128)3, (__float128)x));
}
