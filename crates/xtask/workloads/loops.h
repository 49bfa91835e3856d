/* Runs one of a table of loops many times on arrays that fit the cache. The argument names it; without one they are listed. */
#include "samples.h"
#include <math.h>

#define KERNEL(name, ...) __attribute__((noinline)) void name(__VA_ARGS__)
typedef uint8_t u8;
typedef int16_t i16;
typedef uint32_t u32;

enum { COUNT = 1003, ROOM = 4200, SIDE = 32 };
/* Three inputs and an output of each type. Floats hold small whole numbers, so that rounding cannot differ. */
static u8 bytes[4][ROOM];
static i16 shorts[4][ROOM];
static int ints[4][ROOM];
static float floats[4][ROOM];
static double doubles[4][ROOM];
static uint64_t total;

struct Case {
  const char *name;
  int thousands;
  void (*run)(int count);
};

/* Defines a case that calls the kernel with these arguments. */
#define RUN(name, ...) static void run_##name(int n) { name(__VA_ARGS__); }
#define CASE(name, thousands) {#name, thousands, run_##name}

static int run_case(const struct Case *cases, size_t count, const char *name) {
  for (int array = 0; array < 3; array++)
    for (int i = 0; i < ROOM; i++) {
      bytes[array][i] = (u8)below(256), shorts[array][i] = (i16)(below(4000) - 2000), ints[array][i] = (int)below(2000) - 1000;
      floats[array][i] = (float)below(16) - 6, doubles[array][i] = (double)below(16) - 6;
    }
  static volatile int length = COUNT;
  for (const struct Case *it = cases; it < cases + count; it++) {
    if (!name) puts(it->name);
    if (!name || strcmp(name, it->name)) continue;
    for (int round = 0; round < it->thousands * 1000 / WORK_DIVISOR; round++) it->run(length);
    u32 whole = digest(bytes[3], ROOM) ^ digest((u8 *)shorts[3], 2 * ROOM) ^ digest((u8 *)ints[3], 4 * ROOM);
    printf("%08x %08x %08x %llx\n", whole, digest((u8 *)floats[3], 4 * ROOM), digest((u8 *)doubles[3], 8 * ROOM), (unsigned long long)total);
  }
  return 0;
}
