/* Guaranteed tail calls take no stack, even without optimization and with arguments on the stack. */
#include "check.h"

#define TAIL __attribute__((musttail)) return
#define DEEP 1200000

/* On POWER, clang allows them neither to a static function nor through a pointer. */
#ifdef __powerpc__
#define LOCAL NOINLINE __attribute__((visibility("hidden")))
#define again rotate
#else
#define LOCAL NOINLINE static
#define again (*OPAQUE(&rotate))
#endif

LOCAL int is_odd(unsigned n);
LOCAL int is_even(unsigned n) { if (n == 0) return 1; TAIL is_odd(n - 1); }
LOCAL int is_odd(unsigned n) { if (n == 0) return 0; TAIL is_even(n - 1); }

#ifdef __s390x__
/* The fifth integer would go in a register that a callee must keep, and a `long double` in its caller's frame. */
typedef double whole, real;
#else
typedef long whole;
typedef long double real;
#endif

LOCAL long rotate(int n, long a, long b, whole c, whole d, whole e, whole f, char g, whole h, real sum) {
    if (n == 0) return a + 2 * b + 3 * c + 4 * d + 5 * e + 6 * f + 7 * g + 8 * h + (long)sum;
    TAIL again(n - 1, h, a, b, c, d, e, f, g, sum + a);
}

struct large { long words[40]; };

LOCAL struct large count(int n, struct large *a) {
    if (n == 0) return *a;
    a->words[n % 40]++;
    TAIL count(n - 1, a);
}

int main(void) {
    CHECK(is_even(OPAQUE(DEEP)) && !is_odd(OPAQUE(DEEP)));
    CHECK(rotate(DEEP + 3, 1, 2, 3, 4, 5, 6, 7, 8, 0) == DEEP / 8 * 36 + 16 + 144);
    struct large zero = {0};
    CHECK(count(DEEP, &zero).words[39] == DEEP / 40);
}
