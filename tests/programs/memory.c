/* Copies of every small size, and stores that loads must see. */
#include "check.h"

static unsigned char area[400];

NOINLINE static void reset(void) {
  EACH(i, area) mix(area[i]), area[i] = i * 7 + 1;
}

#define COPY(n) \
  memcpy(area + 1, area + 201, n), reset(), memmove(area + 3, area + 1, n), reset(), memmove(area + 1, area + 2, n), reset(); \
  memset(area + 5, 0, n), reset(), memset(area + 2, 0xa5, n), reset(), memset(area, OPAQUE(0x1f0), n), reset();

NOINLINE static int aliased(int *a, int *b, char *bytes) {
  *a = 1, *b = 2;
  int seen = *a;
  bytes[0] = bytes[1] = bytes[2] = bytes[3] = 0;
  return seen * 10 + *a;
}

NOINLINE static uint32_t punned(float value) {
  union { float real; uint32_t bits; uint16_t halves[2]; uint8_t bytes[4]; } view = {value};
  view.bytes[1] = view.bytes[2] = 0x5a;
  view.halves[0] ^= view.halves[1];
  return view.bits;
}

struct record { char tag; int values[5]; double weight; };

NOINLINE static void assign(struct record *to, const struct record *from) { *to = *from; }

static int *escaped;
NOINLINE static void bump(void) { ++*escaped; }

NOINLINE static int scopes(int choice) {
  int kept[8] = {1};
  for (int round = 0; round < 3; round++) {
    if (choice + round & 1) {
      int first[8] = {10};
      escaped = first, bump(), kept[0] += first[0];
    } else {
      int second[8] = {100};
      escaped = second, bump(), kept[0] += second[0];
    }
    escaped = kept, bump();
  }
  return kept[0];
}

int main(void) {
  COPY(0) COPY(1) COPY(2) COPY(3) COPY(4) COPY(7) COPY(8) COPY(9) COPY(15) COPY(16) COPY(17) COPY(31) COPY(33) COPY(64) COPY(100) COPY(190)
  COPY(OPAQUE(13))
  mix(punned(1.5f));
  report("copies");
  int a, b;
  CHECK(aliased(&a, &b, (char *)&b) == 11 && aliased(&a, &a, (char *)&a) == 20);
  struct record first = {'x', {1, 2, 3}, 0.5}, second = first, held;
  second.values[OPAQUE(4)] = 9;
  held = first, first = second, second = held;
  assign(&first, &first);
  CHECK(first.values[4] == 9 && second.values[4] == 0 && first.weight == 0.5 && second.tag == 'x');
  CHECK(scopes(0) == 217 && scopes(1) == 127);
}
