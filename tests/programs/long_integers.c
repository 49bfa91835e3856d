/* _BitInt of more than 128 bits. */
#include "check.h"

#define SUITE(name, BITS) \
    typedef _BitInt(BITS) name##_s; \
    typedef unsigned _BitInt(BITS) name##_u; \
    NOINLINE static void name##_mix(name##_u x) { for (int i = 0; i < BITS; i += 64) mix(x), x >>= 64; } \
    NOINLINE static name##_s name##_make(size_t seed) { \
        name##_u x = 0; \
        for (size_t i = 0; i <= seed * BITS / 640; i++) x = x << 64 | edges[(seed * 7 + i * 5) % COUNT(edges)]; \
        return seed % 3 ? x : ~x; \
    } \
    static void name(void) { \
        for (size_t i = 0; i < 12; i++) { \
            name##_s a = name##_make(i), r; \
            name##_u ua = a, ur; \
            name##_mix(-a), name##_mix(a >> 65), name##_mix(ua << 127), name##_mix((i128)a), name##_mix((unsigned _BitInt(70))a); \
            mix(__builtin_clzg(ua, -1)), mix(__builtin_ctzg(ua, -1)), mix(__builtin_popcountg(ua)); \
            switch (a) { case -1: mix(1); break; case 5: mix(2); } \
            for (size_t j = 0; j < 12; j++) { \
                name##_s b = name##_make(j); \
                name##_u ub = b; \
                int count = (i * 12 + j) * 32 % BITS; \
                name##_mix(ua + ub), name##_mix(ua - ub), name##_mix(ua * ub), name##_mix(a & b), name##_mix(a < b ? a | b : a ^ b); \
                name##_mix(ua << count), name##_mix(ua >> count), name##_mix(a >> count); \
                if (b) name##_mix(a / b), name##_mix(a % b), name##_mix(ua / ub), name##_mix(ua % ub); \
                mix((a == b) | (a <= b) << 1 | (a > b) << 2 | (ua < ub) << 3 | (ua >= ub) << 4); \
                mix(__builtin_add_overflow(a, b, &r)), mix(__builtin_sub_overflow(a, b, &r)), name##_mix(r); \
                mix(__builtin_mul_overflow(ua, ub, &ur)), name##_mix(ur); \
                name##_mix(__builtin_elementwise_add_sat(a, b)); \
            } \
        } \
        report(#name); \
    }

SUITE(just_over, 129)
SUITE(whole, 256)
SUITE(odd, 457)

static _BitInt(200) table[] = {-3, 0x123456789abcdef0123456789abcdef0123456789abcdefwb};

#define CONVERTS(T, PRECISION) do { \
    typedef _BitInt(4000) huge; \
    huge unit = (huge)1 << OPAQUE(200), tie = ((huge)1 << PRECISION | 1) * unit; \
    T low = (T)0x1p200 * (T)((i128)1 << PRECISION); \
    CHECK((T)tie == low && (T)(tie + 1) == low + (T)0x1p201 && (T)-tie == -low && (T)(unit >> 198) == 4); \
    CHECK((huge)OPAQUE(low) == tie - unit && (huge)OPAQUE(-low) == unit - tie && (huge)OPAQUE((T)-2.5) == -2); \
} while (0)

int main(void) {
    just_over(), whole(), odd();
    EACH(i, table) whole_mix(OPAQUE(&table[0])[i] * -0xfedcba9876543210fedcba9876543210fedcba98wb >> 7);
    whole_mix(OPAQUE(1) - 0xffffffffffffffffffffffffffffffffffffffffffffffffuwb);
    report("constants");
    CONVERTS(double, 53);
    CHECK((float)((whole_s)OPAQUE(3) << 100) == 0x3p100f );
    CHECK((whole_u)OPAQUE(0x1p255) >> 254 == 2 && (whole_s)OPAQUE(-0x1p127f) >> 126 == -2);
}
