/* Each program checks itself, and prints digests that must equal those of clang's build. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(...) ((__VA_ARGS__) ? (void)0 : (printf("line %d failed: %s\n", __LINE__, #__VA_ARGS__), exit(1)))
#define COUNT(array) (sizeof(array) / sizeof *(array))
#define EACH(index, array) for (size_t index = 0; index < COUNT(array); index++)
#define NOINLINE __attribute__((noinline))
#define TEN(x) x x x x x x x x x x

#ifdef __SIZEOF_INT128__
typedef __int128 i128;
typedef unsigned __int128 u128;
#else
typedef _BitInt(128) i128;
typedef unsigned _BitInt(128) u128;
#endif

/* The value, hidden from the optimizer. */
#define OPAQUE(...) ({ volatile __auto_type hidden = (__VA_ARGS__); hidden; })

static uint64_t digest;

NOINLINE static void mix(uint64_t value) { digest = (digest ^ value ^ digest >> 29) * 0x100000001b3u + 1; }

NOINLINE static void report(const char *name) {
  printf("%s %016llx\n", name, (unsigned long long)digest);
  fflush(stdout);
  digest = 0;
}

static const uint64_t edges[] = {
    0, 1, 2, 3, 7, 100, 0x7f, 0x80, 0xff, 0x100, 0x7fff, 0x8000, 0xffff, 0x800000, 0x7fffffff, 0x80000000, 0xffffffff,
    0x100000000, 0x123456789abcdef0, INT64_MAX, (uint64_t)INT64_MIN, -0x80000001ll, -1000, -2, -1,
};
