/* Functions that a resolver chooses when the program is loaded. */
#include "check.h"

static int twice(int n) { return 2 * n; }
static void *choose(void) { return twice; }
int scale(int) __attribute__((ifunc("choose")));
static int local_scale(int) __attribute__((ifunc("choose")));

#if defined __x86_64__ || defined __aarch64__
__attribute__((target_clones("popcnt", "default")))
#endif
int ones(unsigned n) { return __builtin_popcount(n); }

int main(void) {
    CHECK(scale(4) == 8 && local_scale(5) == 10 && OPAQUE(&scale)(6) == 12 && OPAQUE(&local_scale)(7) == 14);
    CHECK(ones(OPAQUE(0xf0f)) == 8);
}
