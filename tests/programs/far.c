/* Offsets and branches that are beyond the reach of one instruction on some CPU. */
#include "check.h"

#define EDGES(X) X(255) X(256) X(257) X(1020) X(1024) X(4095) X(4096) X(4097) X(32760) X(32768) X(65521) X(524280) X(524288) X(1048577) X(16777215) X(16777224)

typedef uint64_t any_word __attribute__((aligned(1)));
typedef short any_short __attribute__((aligned(1)));

static _Alignas(8) char large[16777304];
static volatile uint64_t sink;

NOINLINE static void offsets(char *start, char *end) {
#define ACCESS(n) *(any_word *)(start + n) = n, mix(*(any_short *)(OPAQUE(end) - (sizeof large - n)) + large[n] + (end - n - start));
    EDGES(ACCESS)
#define ALIGNED(n) ((volatile double *)start)[n / 8] = n, mix(((volatile int64_t *)start)[n / 8] + ((short *)end)[-n / 2]);
    EDGES(ALIGNED)
    report("offsets");
}

/* Stack arguments and saved registers lie beyond the array. */
NOINLINE static long frame(long a, long b, long c, long d, long e, long f, long g, long h, long i, double x) {
    volatile long words[140000];
    words[0] = a + b + c + d, words[4096] = e + f + g, words[139999] = h;
    mix(i);
    return words[0] + words[4096] * words[139999] + i + x;
}

/* A branch of MIPS reaches 128 KiB, the furthest among those that fall short. */
#ifdef __mips__
#define ENOUGH(x) x x x x x x
#else
#define ENOUGH(x) x
#endif

NOINLINE static void branches(unsigned bits) {
    uint64_t expected = 0;
    for (unsigned it = bits; it > 19; it--)
        for (int i = 0; i < 1000; i++) { ENOUGH(expected = expected + 0x123456789abcdef ^ it;) }
    do {
        if (bits & 4) { TEN(TEN(TEN(ENOUGH(sink += 0x123456789abcdef; sink ^= bits;)))) }
    } while (--bits & 16);
    CHECK(sink == expected);
}

int main(void) {
    offsets(large, large + sizeof large);
    CHECK(frame(1, 2, 3, 4, 5, 6, 7, OPAQUE(8), OPAQUE(9), 10) == 173);
    branches(OPAQUE(21));
}
