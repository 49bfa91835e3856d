// One use of each construct that the bitcode reader translates, checked against plain C or a known value.
#include <limits.h>
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>

#include "check.h"

static volatile uint64_t samples[] = {
  0, 1, 2, 31, 32, 0x80, 0x7fffffff, 0x80000000, 0xffffffff, 0x0123456789abcdef, INT64_MAX, INT64_MIN, -2, -1,
};
enum { SAMPLES = COUNT(samples) };

static uint64_t reversed(uint64_t value, int bits) {
  uint64_t result = 0;
  for (int bit = 0; bit < bits; bit++) result |= (value >> bit & 1) << (bits - 1 - bit);
  return result;
}

static int64_t clamp(int64_t value, int64_t low, int64_t high) { return value < low ? low : value > high ? high : value; }

static void bits(uint64_t value) {
  int ones = 0, highest = -1, lowest = 64;
  for (int bit = 0; bit < 64; bit++)
    if (value >> bit & 1) ones++, highest = bit, lowest = lowest < bit ? lowest : bit;
  CHECK(__builtin_popcountll(value) == ones);
  CHECK(!value || __builtin_clzll(value) == 63 - highest);
  CHECK(!value || __builtin_ctzll(value) == lowest);
  CHECK(__builtin_bitreverse8(value) == reversed(value, 8));
  CHECK(__builtin_bitreverse32(value) == reversed(value, 32));
  CHECK(__builtin_bitreverse64(value) == reversed(value, 64));
  CHECK(__builtin_bswap16(value) == (uint16_t)(value << 8 | (value >> 8 & 0xff)));
  CHECK((int)value == INT_MIN || __builtin_abs(value) == ((int)value < 0 ? -(int)value : (int)value));
}

static void pairs(uint64_t x, uint64_t y) {
  int32_t a = x, b = y, narrow;
  uint32_t c = x, d = y, unsigned_narrow;
  int64_t wide;
  CHECK(__builtin_rotateleft32(c, d) == (c << (d & 31) | c >> (-d & 31)));
  CHECK(__builtin_rotateright64(x, y) == (x >> (y & 63) | x << (-y & 63)));
  CHECK(__builtin_add_overflow(a, b, &narrow) == ((int64_t)a + b != narrow));
  CHECK(__builtin_sub_overflow(a, b, &narrow) == ((int64_t)a - b != narrow));
  CHECK(__builtin_mul_overflow(a, b, &narrow) == ((int64_t)a * b != narrow));
  CHECK(__builtin_add_overflow(c, d, &unsigned_narrow) == ((int64_t)c + d != unsigned_narrow));
  CHECK(__builtin_sub_overflow(c, d, &unsigned_narrow) == ((int64_t)c - d != unsigned_narrow));
  CHECK(__builtin_mul_overflow(c, d, &unsigned_narrow) == ((uint64_t)c * d != unsigned_narrow));
  CHECK(__builtin_add_overflow(x, (int64_t)y, &wide) == ((i128)x + (int64_t)y != wide));
  CHECK(__builtin_elementwise_add_sat(a, b) == clamp((int64_t)a + b, INT_MIN, INT_MAX));
  CHECK(__builtin_elementwise_sub_sat(a, b) == clamp((int64_t)a - b, INT_MIN, INT_MAX));
  CHECK(__builtin_elementwise_add_sat(c, d) == clamp((int64_t)c + d, 0, UINT_MAX));
  CHECK(__builtin_elementwise_sub_sat(c, d) == clamp((int64_t)c - d, 0, UINT_MAX));
  CHECK(__builtin_elementwise_max(a, b) == (a > b ? a : b) && __builtin_elementwise_min(a, b) == (a < b ? a : b));
  CHECK(__builtin_elementwise_max(c, d) == (c > d ? c : d) && __builtin_elementwise_min(c, d) == (c < d ? c : d));
}

static void floats(void) {
  // In the order of the bits of a class mask.
  static volatile uint64_t classes[] = {
#ifdef __mips__
    0xfff8000000000000, 0x7ff0000000000001,
#else
    0x7ff0000000000001, 0xfff8000000000000,
#endif
    0xfff0000000000000, 0x8010000000000000, 0x800fffffffffffff,
    0x8000000000000000, 0, 1, 0x7fefffffffffffff, 0x7ff0000000000000,
  };
  for (int class = 0; class < 10; class++) {
    union { uint64_t bits; double value; } number = {classes[class]};
#define CLASS(mask) CHECK(__builtin_isfpclass(number.value, mask) == (mask >> class & 1))
    CLASS(1), CLASS(2), CLASS(4), CLASS(8), CLASS(16), CLASS(32), CLASS(64), CLASS(128), CLASS(256), CLASS(512);
    CLASS(0), CLASS(3), CLASS(0x1f8), CLASS(0x204), CLASS(0x2a5), CLASS(0x15a), CLASS(0x3ff);
  }
  volatile double x = -2.5;
  volatile float y = 2.25f;
  int exponent;
  double whole;
  CHECK(isnormal(y) && !isinf(y) && isinf(y / 0) && isnan(0 * (y / 0)));
  CHECK(fabs(x) == 2.5 && copysign(1, x) == -1 && copysignf(-y, 1) == y && x * x + y == 8.5);
  CHECK(floor(x) == -3 && ceilf(y) == 3 && trunc(x) == -2 && round(x) == -3 && fmin(x, y) == x && fmaxf(1, y) == y);
  CHECK(__builtin_elementwise_sqrt(y) == 1.5f && __builtin_powi(x, samples[2]) == 6.25);
  CHECK(__builtin_frexp(x, &exponent) == -0.625 && exponent == 2);
  CHECK(__builtin_modf(x, &whole) == -0.5 && whole == -2);
}

static void bytes(void) {
  char text[40] = "abcdefghijklmnopqrstuvwxyz";
  volatile struct { char bytes[11]; } from = {"volatile"}, to;
  memmove(text + 1, text, 15);
  memset(text + 17, '-', 7);
  memmove(text, text + 2, samples[2]);
  __builtin_memcpy_inline(text + 26, "0123456789", 11);
  CHECK(!strcmp(text, "bcbcdefghijklmnoq-------yz0123456789"));
  to = from;
  CHECK(to.bytes[7] == 'e' && to.bytes[10] == 0);
  CHECK((uintptr_t)__builtin_align_down(text + 20, 16) == ((uintptr_t)(text + 20) & -16));
  CHECK(__builtin_object_size(text + 4, 0) == 36 && !__builtin_constant_p(samples[0]));
  __builtin_prefetch(text, 1, 2);
  __builtin_assume(text[0] == 'b');
}

static _Thread_local int per_thread[3] = {1, 2, 3};

static void atomics(void) {
  int value = 5, expected = 4;
  _Atomic double real = 1.5;
  CHECK(!__atomic_compare_exchange_n(&value, &expected, 6, 0, __ATOMIC_RELEASE, __ATOMIC_RELAXED) && expected == 5);
  CHECK(__atomic_compare_exchange_n(&value, &expected, 6, 0, __ATOMIC_SEQ_CST, __ATOMIC_ACQUIRE));
  CHECK(__atomic_fetch_sub(&value, 8, __ATOMIC_RELAXED) == 6 && __atomic_fetch_max(&value, 3, __ATOMIC_SEQ_CST) == -2);
  CHECK(__atomic_fetch_nand(&value, 6, __ATOMIC_ACQ_REL) == 3 && __atomic_load_n(&value, __ATOMIC_ACQUIRE) == ~2);
  __atomic_thread_fence(__ATOMIC_SEQ_CST);
  __atomic_signal_fence(__ATOMIC_SEQ_CST);
  CHECK(__c11_atomic_fetch_add(&real, 2.0, __ATOMIC_SEQ_CST) == 1.5 && real == 3.5);
  CHECK(++per_thread[2] == 4);
}

struct pair { long first; double second; };
struct large { long words[5]; };

static struct pair make_pair(signed char first, unsigned short second) { return (struct pair){first, second}; }

static struct large doubled(struct large large) {
  large.words[4] *= 2;
  return large;
}

static double sum_twice(int count, ...) {
  va_list lists[2];
  double sum = 0;
  va_start(lists[0], count);
  va_copy(lists[1], lists[0]);
  for (int at = 0; at < 2 * count; at++) sum += va_arg(lists[at & 1], int) + va_arg(lists[at & 1], double);
  va_end(lists[0]), va_end(lists[1]);
  return sum;
}

static int interpret(const char *program) {
  static void *const absolute[] = {&&done, &&add};
  static const int relative[] = {0, &&add - &&done, &&twice - &&done};
  int value = 0;
  goto *absolute[*program++];
add:
  value += 3;
  goto *(&&done + relative[*program++]);
twice:
  value *= 2;
  goto *absolute[*program++];
done:
  return value;
}

static int wide_case(u128 value) {
  switch (value) {
  case 1: return 1;
  case (u128)1 << 64: return 2;
  case (u128)-1: return 3;
  default: return 4;
  }
}

static jmp_buf escape;

static void control(void) {
  struct large large = {{[4] = 21}};
  CHECK(make_pair(-3, 65535).first == -3 && make_pair(-3, 65535).second == 65535);
  CHECK(doubled(large).words[4] == 42 && large.words[4] == 21);
  CHECK(sum_twice(2, 1, 0.5, 2, 0.25) == 7.5);
  CHECK(interpret("\1\2\1\1") == 12);
  CHECK(wide_case(samples[1]) == 1 && wide_case((u128)samples[1] << 64) == 2 && wide_case(-(u128)samples[1]) == 3);
  CHECK(wide_case(UINT64_MAX) == 4);
  for (int round = 0; round < 10000; round++) {
    volatile char array[samples[4] * 100];
    array[0] = 1;
    if (__builtin_expect(array[0] != 1, 0)) __builtin_trap();
  }
  if (!setjmp(escape)) longjmp(escape, 1);
  CHECK(__builtin_frame_address(0) && __builtin_return_address(0));
}

int numbers[4] = {10, 20, 30};
extern int same_numbers[4] __attribute__((alias("numbers")));
extern int absent __attribute__((weak));
static struct { char tag; int *pointer; u128 wide; float real; } mixed = {'m', numbers + 2, (u128)7 << 100, -0.5f};
static int started;

__attribute__((constructor)) static void start(void) { started = 1; }

int main(void) {
  for (int first = 0; first < SAMPLES; first++) {
    bits(samples[first]);
    for (int second = 0; second < SAMPLES; second++) pairs(samples[first], samples[second]);
  }
  floats(), bytes(), atomics(), control();
  CHECK(started && !&absent && same_numbers[1] == 20);
  CHECK(mixed.tag == 'm' && *mixed.pointer == 30 && mixed.wide >> 100 == 7 && mixed.real == -0.5f);
}
