/* Packed fields at every offset in a word, against the same bytes one by one. Some CPUs fault on a misaligned access. */
#include "check.h"

static _Alignas(16) unsigned char area[64], model[64];

NOINLINE static void copy_bytes(volatile void *to, const volatile void *from, size_t size) {
  while (size--) ((volatile char *)to)[size] = ((const volatile char *)from)[size];
}

static void reset(void) { EACH(i, area) area[i] = model[i] = 0x85 + i * 29; }

#define ACCESS(name, T, qualifier, alignment) \
  typedef qualifier struct __attribute__((packed, aligned(alignment))) { T field; } name##_box; \
  NOINLINE static T name##_swap(name##_box *box, T value) { T old = box->field; box->field = value; return old; } \
  static void name(void) { \
    for (size_t at = 0; at < 9; at += alignment) { \
      T first = (T)-0x123456789abcdell, second = 77; \
      reset(); \
      copy_bytes(area + at, &first, sizeof first); \
      CHECK(name##_swap((name##_box *)(area + at), second) == first); \
      copy_bytes(&first, area + at, sizeof first); \
      CHECK(first == second); \
      copy_bytes(model + at, area + at, sizeof first); \
      CHECK(!memcmp(area, model, sizeof area)); \
    } \
  }
#define ACCESSES(X) \
  X(i16, int16_t, , 1) X(u16, uint16_t, volatile, 1) X(i32, int32_t, , 1) X(u32, uint32_t, , 2) X(v32, int32_t, volatile, 1) \
  X(i64, int64_t, , 1) X(halves, int64_t, , 2) X(words, int64_t, , 4) X(v64, int64_t, volatile, 1) X(wide, i128, , 1) \
  X(f32, float, , 1) X(f64, double, , 1) X(f64_words, double, , 4) X(vf64, double, volatile, 2) X(longest, long double, , 1)
ACCESSES(ACCESS)

/* Neighbouring narrow accesses must not merge into a wide one that is misaligned. */
NOINLINE static uint32_t little(const uint8_t *p) { return p[0] | p[1] << 8 | p[2] << 16 | (uint32_t)p[3] << 24; }
NOINLINE static uint32_t big(const uint8_t *p) { return p[3] | p[2] << 8 | p[1] << 16 | (uint32_t)p[0] << 24; }
NOINLINE static void spread(uint8_t *p, uint32_t x) { p[0] = x, p[1] = x >> 8, p[2] = x >> 16, p[3] = x >> 24; }
NOINLINE static void clear(uint16_t *p) { p[0] = p[1] = p[2] = p[3] = 0; }

struct __attribute__((packed)) odd { char tag; int64_t number; double real; void *pointer; };
static struct odd global[2] = {{1, -2, 3.5, area}, {4, 1ll << 40, 0.25, model}};

NOINLINE static struct odd changed(char before, struct odd odd) { return odd.number += before, odd.real *= 2, odd; }

int main(void) {
#define RUN(name, ...) name();
  ACCESSES(RUN)
  for (size_t at = 0; at < 8; at++) {
    spread(area + at, OPAQUE(0x89abcdef));
    CHECK(little(area + at) == 0x89abcdef && big(area + at) == 0xefcdab89);
    clear((uint16_t *)(area + (at & 6)));
    CHECK(little(area + at) == 0);
  }
  global[1] = changed(5, global[OPAQUE(0)]);
  CHECK(global[1].tag == 1 && global[1].number == 3 && global[1].real == 7 && global[1].pointer == area);
}
