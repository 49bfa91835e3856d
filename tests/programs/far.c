/* Offsets and branches that are beyond the reach of one instruction on some CPU. */
#include "check.h"

#define TEN(x) x x x x x x x x x x
#define EDGES(X) X(255) X(256) X(257) X(4095) X(4096) X(4097) X(32760) X(32768) X(65521) X(1048577) X(16777215) X(16777224)

static char large[16777300];
static volatile uint64_t sink;

NOINLINE static void offsets(char *start, char *end) {
#define ACCESS(n) *(uint64_t *)(start + n) = n, mix(*(short *)(OPAQUE(end) - (sizeof large - n)) + large[n] + (end - n - start));
    EDGES(ACCESS)
    report("offsets");
}

/* Stack arguments and saved registers lie beyond the array. */
NOINLINE static long frame(long a, long b, long c, long d, long e, long f, long g, long h, long i, double x) {
    volatile long words[140000];
    words[0] = a + b + c + d, words[4096] = e + f + g, words[139999] = h;
    mix(i);
    return words[0] + words[4096] * words[139999] + i + x;
}

NOINLINE static void branches(unsigned bits) {
    do {
        if (bits & 4) { TEN(TEN(TEN(sink += 0x123456789abcdef; sink ^= bits;))) }
    } while (--bits & 16);
    mix(sink);
    report("branches");
}

int main(void) {
    offsets(large, large + sizeof large);
    CHECK(frame(1, 2, 3, 4, 5, 6, 7, OPAQUE(8), OPAQUE(9), 10) == 173);
    branches(OPAQUE(21));
}
