// Loops that run in vector lanes, at every length around the vector's, and with arrays that overlap by every distance.
#include <stdint.h>
#include <stdio.h>

#define KEPT __attribute__((noinline))

KEPT int sum(const int *a, int n) { unsigned s = 7; for (int i = 0; i < n; i++) s += a[i]; return s; }
KEPT unsigned mix(const uint8_t *a, unsigned n) { unsigned s = 1; for (unsigned i = 0; i < n; i++) s = s - a[i] + i; return s; }
KEPT short least(const short *a, int n) { short m = 999; for (int i = 0; i < n; i++) m = a[i] < m ? a[i] : m; return m; }
KEPT int most(const int *a, int n) { int m = -5; for (int i = 0; i < n; i++) m = m > a[i] ? m : a[i]; return m; }
KEPT long count(const int *a, long n, int x) { int c = 0; for (long i = 0; i < n; i++) c += a[i] > x; return c; }
KEPT uint64_t parity(const uint64_t *a, const uint64_t *end) { uint64_t x = 3; while (a != end) x ^= *a++; return x; }
KEPT void add(unsigned *to, const unsigned *from, int n) { for (int i = 0; i < n; i++) to[i] += from[i] >> 3; }
KEPT void add_down(unsigned *to, const unsigned *from, long n) { while (n > 0) { n--; to[n] = from[n] + (unsigned)n; } }
KEPT void widen(short *to, const uint8_t *from, int n) { for (int i = 0; i < n; i++) to[i] = from[i] * 3; }
KEPT void shift(unsigned *a, int n) { for (int i = 0; i < n; i++) a[i] = a[i + 1] + 1; }
KEPT void carry(unsigned *a, int n) { for (int i = 0; i < n; i++) a[i + 3] = a[i] + 1; }
KEPT void scale(float *to, const int *from, float k, int n) { for (int i = 0; i < n; i++) to[i] = from[i] * k + 0.5f; }

// The counter is zero only at first.
KEPT void shift_counter(int *to, const uint8_t *by, int n) { for (int i = 0; i < n; i++) to[i] = i >> (by[i] & 1); }

KEPT void slide(uint16_t *end, unsigned n, unsigned size) {
    do {
        unsigned m = *--end;
        *end = m >= size ? m - size : 0;
    } while (--n);
}

KEPT void clamp(uint8_t *to, const uint8_t *a, const uint8_t *b, int n) {
    for (int i = 0; i < n; i++) {
        int v = (a[i] * 300 - b[i] * 144) >> 7;
        to[i] = v < 0 ? 0 : v > 255 ? 255 : v;
    }
}

static _Alignas(8) uint8_t area[1024];
static uint64_t digest;

static void note(uint64_t value) { digest = (digest ^ value) * 0x100000001b3; }

static void *fresh(void) {
    for (unsigned i = 0; i < sizeof area; i++) {
        note(area[i]);
        area[i] = digest >> 32;
    }
    return area + 200;
}

int main(void) {
    for (int n = 0; n < 70; n++) {
        note(sum(fresh(), n));
        note(mix(fresh(), n));
        note(least(fresh(), n));
        note(most(fresh(), n));
        note(count(fresh(), n, 12345));
        uint64_t *words = fresh();
        note(parity(words, words + n));
        shift(fresh(), n);
        carry(fresh(), n);
        shift_counter(fresh(), area + 600, n);
        slide((uint16_t *)fresh() + 80, n + 1, 30000);
        scale(fresh(), (int *)(area + 600), 0.25f, n);
        for (int gap = -36; gap <= 36; gap += n % 8 == 3 ? 1 : 35) {
            unsigned *middle = fresh();
            add(middle + gap, middle, n);
            add_down((unsigned *)fresh() + gap, middle, n);
            widen((short *)fresh() + gap, area + 200, n);
            clamp((uint8_t *)fresh() + gap, area + 200, area + 600, n);
        }
        printf("%d %llx\n", n, (unsigned long long)digest);
    }
}
