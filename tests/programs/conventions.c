/* The other calling conventions. With SIDE defined, this is only the callers or only the callees. */
#include "check.h"

#define MOST __attribute__((preserve_most, noinline))
#ifdef __x86_64__
#define MS __attribute__((ms_abi, noinline))
#define ALL __attribute__((preserve_all, noinline))
#else
#define MS NOINLINE
#define ALL MOST
#define __builtin_ms_va_list __builtin_va_list
#define __builtin_ms_va_start __builtin_va_start
#endif
#define NONE __attribute__((preserve_none, noinline))
#define TWELVE long a, long b, long c, long d, long e, long f, long g, long h, long i, long j, long k, long l

struct triple { long a, b, c; };
MS double windows(int a, double b, char c, float d, long e, double f, struct triple g);
MS struct triple windows_triple(long a, long b);
MS double windows_variadic(double scale, int count, ...);
MOST int most(int n, void *p, double x);
MOST void most_void(short n);
ALL long all(int n);
NONE long none(TWELVE, int steps);

#if SIDE != 1
static void disturb(void) { char text[40]; snprintf(text, sizeof text, "%f %f %d", OPAQUE(1.5), 2.5, 3); }
MS double windows(int a, double b, char c, float d, long e, double f, struct triple g) {
    disturb();
    return a + 2 * b + 3 * c + 4 * d + 5 * e + 6 * f + g.c;
}
MS struct triple windows_triple(long a, long b) { return disturb(), (struct triple){a, b, a - b}; }
MS double windows_variadic(double scale, int count, ...) {
    __builtin_ms_va_list list;
    __builtin_ms_va_start(list, count);
    double sum = 0;
    while (count--) disturb(), sum = sum * scale + (count & 1 ? __builtin_va_arg(list, double) : __builtin_va_arg(list, int));
    return sum;
}
MOST int most(int n, void *p, double x) { return disturb(), n + !p + x; }
MOST void most_void(short n) { if (n) disturb(); }
ALL long all(int n) { return disturb(), n * 3L; }
NONE long none(TWELVE, int steps) {
    if (steps == 0) return a + 2 * b + 3 * c + 4 * d + 5 * e + 6 * f + 7 * g + 8 * h + 9 * i + 10 * j + 11 * k + 12 * l;
    disturb();
    __attribute__((musttail)) return none(b, c, d, e, f, g, h, i, j, k, l, a, steps - 1);
}
#endif

#if SIDE != 2
/* Keeps many values alive across a call. */
#define ACROSS(name, call) NOINLINE static void name(void) { \
    const volatile uint64_t *w = edges + 10; \
    uint64_t a = w[0], b = w[1], c = w[2], d = w[3], e = w[4], f = w[5], g = w[6], h = w[7], i = w[8], j = w[9], k = w[10]; \
    double x = a, y = b, z = c; \
    long result = call; \
    mix(result + a + 2 * b + 3 * c + 4 * d + 5 * e + 6 * f + 7 * g + 8 * h + 9 * i + 10 * j + 11 * k); \
    mix(x + y * z); \
    report(#name); \
}
ACROSS(call_windows, windows(1, 2, -3, 4, 5, 6, (struct triple){7, 8, 9}) + windows_triple(a, b).c)
ACROSS(call_variadic, windows_variadic(3, 5, 1, 2.5, -3, 4.5, 5))
ACROSS(call_most, (most_void(i), most(i, 0, 2)))
ACROSS(call_all, all(i))
ACROSS(call_none, none(1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 5))

int main(void) {
    for (int round = 0; round < OPAQUE(2); round++) call_windows(), call_variadic(), call_most(), call_all(), call_none();
}
#endif
