/* What _FORTIFY_SOURCE asks about the objects behind pointers. Without optimization, every answer is "unknown". */
#include "check.h"

#ifdef __OPTIMIZE__
#define MOST(pointer, size) CHECK(__builtin_object_size(pointer, 0) == (size))
#define LEAST(pointer, size) CHECK(__builtin_object_size(pointer, 2) == (size))
#define DYNAMIC(pointer, size) CHECK(__builtin_dynamic_object_size(pointer, 0) == (size))
#else
#define MOST(pointer, size) CHECK(__builtin_object_size(pointer, 0) >= (size))
#define LEAST(pointer, size) CHECK(__builtin_object_size(pointer, 2) <= (size))
#define DYNAMIC(pointer, size) CHECK(__builtin_dynamic_object_size(pointer, 0) >= (size))
#endif

static char pool[256], global[40];
static _Thread_local char own[24];
__attribute__((alloc_size(2))) static void *from_pool(int unused, unsigned size) { return pool + unused; }

NOINLINE static void in_a_loop(size_t size) {
    char *start = malloc(size);
    for (char *at = start; at != start + size; at++) DYNAMIC(at, size - (at - start));
}

int main(void) {
    size_t two = OPAQUE(2), sixteen = OPAQUE(16);
    char large[16], small[8], variable[sixteen], *fixed = malloc(16), *zeroed = calloc(3, 5), *pooled = from_pool(0, 7);
    char *either = two ? large : small, *stacked = __builtin_alloca(sixteen), *sized = realloc(malloc(1), sixteen + 1);
    MOST(fixed, 16), MOST(fixed + 10, 6), MOST(zeroed, 15), MOST(pooled, 7), MOST(own + 4, 20);
    MOST(either, 16), LEAST(either, 8), MOST(either + 2, 14), LEAST(either + 2, 6);
    MOST(OPAQUE(fixed), (size_t)-1), LEAST(OPAQUE(fixed), 0), MOST(sized, (size_t)-1);
    DYNAMIC(variable, 16), DYNAMIC(large + two, 14), DYNAMIC(global + sixteen, 24), DYNAMIC(stacked + two, 14);
    DYNAMIC(sized, 17), DYNAMIC(either + two, 14), DYNAMIC(small + sixteen, 0);
    char *counted = calloc(two, sixteen), *merged = OPAQUE(1) ? malloc(two) : counted;
    DYNAMIC(counted, 32), DYNAMIC(merged, 2);
    in_a_loop(sixteen);
}
