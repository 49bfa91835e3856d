/* Guaranteed tail calls take no stack, even without optimization and with arguments on the stack. */
#include "check.h"

#define TAIL __attribute__((musttail)) return
#define DEEP 3000000

NOINLINE static int is_odd(unsigned n);
NOINLINE static int is_even(unsigned n) { if (n == 0) return 1; TAIL is_odd(n - 1); }
NOINLINE static int is_odd(unsigned n) { if (n == 0) return 0; TAIL is_even(n - 1); }

typedef long rotation(int, long, long, long, long, long, long, char, long, long double);
static rotation rotate, *volatile again = rotate;

static long rotate(int n, long a, long b, long c, long d, long e, long f, char g, long h, long double sum) {
    if (n == 0) return a + 2 * b + 3 * c + 4 * d + 5 * e + 6 * f + 7 * g + 8 * h + (long)sum;
    TAIL again(n - 1, h, a, b, c, d, e, f, g, sum + a);
}

struct large { long words[40]; };

NOINLINE static struct large count(int n, struct large *a) {
    if (n == 0) return *a;
    a->words[n % 40]++;
    TAIL count(n - 1, a);
}

int main(void) {
    CHECK(is_even(OPAQUE(DEEP)) && !is_odd(OPAQUE(DEEP)));
    printf("%ld\n", rotate(DEEP + 3, 1, 2, 3, 4, 5, 6, 7, 8, 0));
    struct large zero = {0};
    CHECK(count(DEEP, &zero).words[39] == DEEP / 40);
}
