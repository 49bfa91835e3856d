/* Widths that no register has: _BitInt, bit-fields and structs that clang passes as i24 or i40. */
#include "check.h"

#define WIDTH(n) \
  NOINLINE static unsigned _BitInt(n) combine_##n(unsigned _BitInt(n) a, unsigned _BitInt(n) b, int count) { \
    _BitInt(n) x = a, y = b; \
    mix(a + b), mix(a - b), mix(a * b), mix(~a), mix(a << count), mix(a >> count), mix(x >> count); \
    mix(a < b), mix(x < y), mix(a + b < a), mix(x), mix((a * b) >> (n - 1)), mix((_BitInt(n))(a * b) < 0); \
    if (b != 0 && y != -1) mix(a / b), mix(a % b), mix(x / y), mix(x % y), mix((a + a) / b); \
    return a * b + 1; \
  } \
  static void width_##n(void) { \
    static unsigned _BitInt(n) stored[3]; \
    EACH(i, edges) EACH(j, edges) { \
      stored[j % 3] = combine_##n(edges[i] + stored[0], edges[j], (i + j) % n); \
      mix(stored[i % 3]); \
    } \
    report("width " #n); \
  }
#define WIDTHS(X) X(2) X(7) X(9) X(24) X(33) X(48) X(63) X(65) X(100) X(127)
WIDTHS(WIDTH)

struct __attribute__((packed)) fields {
  unsigned char before;
  int small : 3;
  unsigned middle : 21;
  char gap;
  int64_t wide : 37;
  _Bool flag : 1;
  char after;
};

NOINLINE static void update(struct fields *fields, uint64_t value) {
  fields->small = value, fields->middle += value, fields->wide ^= value, fields->flag = !fields->flag;
}

#define BYTES(n) \
  struct bytes##n { unsigned char at[n]; }; \
  NOINLINE static struct bytes##n bump##n(struct bytes##n bytes) { \
    EACH(i, bytes.at) bytes.at[i] += 0x7f + i; \
    return bytes; \
  } \
  static void bytes_##n(void) { \
    struct bytes##n row[3] = {0}; \
    row[1] = bump##n(bump##n(row[1])); \
    EACH(i, row[1].at) CHECK(row[0].at[i] == 0 && row[2].at[i] == 0 && row[1].at[i] == (unsigned char)(0xfe + 2 * i)); \
  }
#define SIZES(X) X(3) X(5) X(6) X(7) X(11) X(15)
SIZES(BYTES)

int main(void) {
#define RUN_WIDTH(n) width_##n();
#define RUN_SIZE(n) bytes_##n();
  WIDTHS(RUN_WIDTH)
  SIZES(RUN_SIZE)
  struct fields fields = {.before = 1, .gap = 2, .after = 3};
  EACH(i, edges) {
    update(&fields, edges[i]);
    mix(fields.small), mix(fields.middle), mix(fields.wide), mix(fields.flag);
    CHECK(fields.before == 1 && fields.gap == 2 && fields.after == 3);
  }
  report("bit-fields");
}
