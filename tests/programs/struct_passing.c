/* Aggregates in registers, on the stack and through hidden pointers, against functions of the C library too. */
#include "check.h"
#include <complex.h>

#define SHAPES(X) \
  X(ints, int a; int b) \
  X(longs, long a; long b) \
  X(doubles, double a; double b) \
  X(mixed, double a; char b) \
  X(shared_word, float a; int b) \
  X(floats, float a; float b) \
  X(three_floats, float a; float unused; float b) \
  X(large, short a; long unused[40]; double b) \
  X(five_words, long a; long unused[3]; long b) \
  X(odd_bytes, char a; char unused[9]; char b) \
  X(four_doubles, double a; double unused[2]; double b) \
  X(aligned, _Alignas(32) int a; int b) \
  X(unaligned, char a; long b __attribute__((packed)))

#define PASS(name, ...) \
  struct name { __VA_ARGS__; }; \
  NOINLINE struct name add_##name(struct name x, struct name y) { \
    x.a += y.a, x.b += y.b, y.a = 0; \
    return x; \
  } \
  NOINLINE struct name late_##name(long i, long j, long k, long l, long m, struct name x, signed char c, struct name y, double d) { \
    x.a += i + j + k + l + m + c + d; \
    return add_##name(y, x); \
  } \
  NOINLINE long split_##name(int first, struct name x, long long last) { return first + OPAQUE(&x)->a * x.b + last; } \
  static struct name inlined_##name(struct name x) { return x.a++, x; } \
  static void check_##name(void) { \
    struct name x = {.a = 1, .b = 2}, y = {.a = 10, .b = 20}; \
    struct name sum = OPAQUE(&add_##name)(x, y), late = late_##name(1, 2, 3, 4, 5, x, -6, y, 7); \
    CHECK(sum.a == 11 && sum.b == 22 && late.a == 27 && late.b == 22 && inlined_##name(x).a == 2); \
    CHECK(x.a == 1 && y.a == 10 && split_##name(3, y, 4) == 207); \
    x = add_##name(x, x); \
    CHECK(x.a == 2 && x.b == 4); \
  }
SHAPES(PASS)

NOINLINE double many(char a, double b, short c, float d, int e, double f, long g, double h, _Bool i, double j, unsigned char k,
                     double l, signed char m, double n, unsigned short o, float p, long q, float r, double s) {
  return a + 2 * b + 3 * c + 4 * d + 5 * e + 6 * f + 7 * g + 8 * h + 9 * i + 10 * j + 11 * k + 12 * l + 13 * m + 14 * n + 15 * o + 16 * p + 17 * q + 18 * r + 19 * s;
}

/* Each argument register goes to another's place. */
NOINLINE long rotate(int turns, long a, long b, long c, long d, long e, long f) {
  return turns ? rotate(turns - 1, b, c, d, e, f, a) : a + 10 * (b + 10 * (c + 10 * (d + 10 * (e + 10 * f))));
}

int main(void) {
#define RUN(name, ...) check_##name();
  SHAPES(RUN)
  CHECK(many(1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, -1, 1, 1, 1, 1, 1, 0.5) == 154.5);
  CHECK(rotate(8, 1, 2, 3, 4, 5, 6) == 216543);
  div_t small = div(OPAQUE(-17), 5);
  lldiv_t large = lldiv(OPAQUE(1ll << 40), 1000);
  CHECK(small.quot == -3 && small.rem == -2 && large.quot == 1099511627 && large.rem == 776);
  double complex root = csqrt(OPAQUE(-4.0));
  CHECK(creal(root) == 0 && cimag(root) == 2 && creal(root * root) == -4);
}
