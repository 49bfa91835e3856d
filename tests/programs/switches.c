/* Dense, sparse, ranged and nested switches, at the ends of their types. */
#include "check.h"

NOINLINE static int dense(int value) {
  int total = 0;
  switch (value) {
  case -3: total += 1;
  case -2: total += 2; break;
  case 0: return 50;
  case 1: case 2: case 5: total = value * 7; break;
  default: total = -1;
  case 6: total -= 100; break;
  case 7: mix(7);
  case 8: total = 8;
  }
  return total;
}

NOINLINE static int sparse(int64_t value) {
  switch (value) {
  case INT64_MIN: return 1;
  case -1000: return 2;
  case -1: return 3;
  case 0x7e ... 0x83: return 4;
  case 0x10000 ... 0x7fffffff: return 5;
  case 0x100000000: return 6;
  case 0x100000001: return 7;
  case 0x100000002: return 8;
  case 0x100000004: return 9;
  case INT64_MAX: return 10;
  }
  return 0;
}

NOINLINE static const char *character(unsigned char c) {
  switch (c) {
  case ' ': case '\t': case '\n': case '\r': return "blank";
  case '0' ... '9': return "digit";
  case 'a' ... 'z': case 'A' ... 'Z': case '_': return "letter";
  case 251: return "a";
  case 252: return "bb";
  case 253: return "ccc";
  case 255: return "last";
  default: return "";
  }
}

NOINLINE static int covered(unsigned value) {
  switch (value & 3) {
  case 0: return 9;
  case 1: return value;
  case 2: switch (value >> 2) { case 0: return 1; case UINT32_MAX >> 2: return 2; default: return 3; }
  case 3: return -value;
  }
  __builtin_unreachable();
}

/* The switch jumps into the middle of a loop. */
NOINLINE static int unrolled(int count) {
  int steps = 0, rounds = (count + 3) / 4;
  switch (count % 4) {
    do {
    case 0: steps++;
    case 3: steps++;
    case 2: steps++;
    case 1: steps++;
    } while (--rounds > 0);
  }
  return steps;
}

int main(void) {
  EACH(i, edges) for (uint64_t near = edges[i] - 9; near != edges[i] + 9; near++) {
    mix(dense(near)), mix(sparse(near)), mix(covered(near));
  }
  for (int c = 0; c < 256; c++) mix(strlen(character(c)));
  report("switches");
  CHECK(dense(-3) == 3 && dense(3) == -101 && sparse(0x100000003) == 0 && sparse(INT64_MIN) == 1);
  for (int count = 1; count < 12; count++) CHECK(unrolled(count) == count);
}
