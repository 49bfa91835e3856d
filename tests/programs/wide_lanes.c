/* Vectors whose lanes are wider than any register. */
#include "check.h"

typedef unsigned _BitInt(256) lane;
typedef lane pair __attribute__((vector_size(64)));
typedef lane quad __attribute__((vector_size(128)));
typedef uint64_t words __attribute__((vector_size(64)));
typedef uint16_t narrow __attribute__((vector_size(4)));

NOINLINE static void compute(pair *to, const pair *x, const pair *y) { *to = (*x + *y) * *y ^ *x >> 3; }
NOINLINE static void compare(pair *to, const pair *x, const pair *y) { *to = __builtin_convertvector(*x < *y, pair); }
NOINLINE static void spread(quad *to, const pair *x, const pair *y) { *to = __builtin_shufflevector(*x, *y, 3, 0, 1, 2); }

int main(void) {
    lane large = (lane)OPAQUE(5) << 200 | 77;
    pair x = {large, 3}, y = {9, large}, result;
    compute(&result, &x, &y);
    for (int i = 0; i < 2; i++) CHECK(result[OPAQUE(i)] == ((x[i] + y[i]) * y[i] ^ x[i] >> 3));
    compare(&result, &x, &y);
    CHECK(result[0] == 0 && result[1] != 0);
    quad four;
    spread(&four, &x, &y);
    four[OPAQUE(2)] = 1;
    CHECK(four[0] == large && four[1] == large && four[2] == 1 && four[3] == 9);
    words bits = (words)x;
    CHECK(!memcmp(&bits, &x, sizeof x) && ((pair)bits)[0] == large);
    narrow low = __builtin_convertvector(x, narrow);
    CHECK(low[0] == 77 && __builtin_convertvector(low, pair)[1] == 3);
}
