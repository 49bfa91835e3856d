/* The addresses of callers' frames, and GCC's own non-local jump where clang has it. */
#include "check.h"

NOINLINE static void inner(void *frame, void *return_address) {
    CHECK(__builtin_frame_address(1) == frame && __builtin_return_address(1) == return_address);
}

NOINLINE static void outer(void) {
    inner(__builtin_frame_address(0), __builtin_return_address(0));
    mix(1);
}

#if defined __x86_64__ || defined __powerpc__ || defined __arm__ || defined __s390x__ && __clang_major__ >= 20
#define HAS_BUILTIN_SETJMP
static void *buffer[5];

NOINLINE static void dive(int depth, long a, long b, long c) {
    if (depth == 0) __builtin_longjmp(buffer, 1);
    dive(depth - 1, b * c, a + c, a ^ b);
    mix(a), mix(b), mix(c);
}

NOINLINE static long returns_twice(long kept, double too) {
    volatile int visits = 0;
    char *bytes = __builtin_alloca(kept);
    strcpy(bytes, "here");
    if (__builtin_setjmp(buffer)) visits += 10;
    if (++visits < 30) dive(5, 1, 2, 3);
    CHECK(strcmp(bytes, "here") == 0);
    return kept + visits + too;
}
#endif

int main(void) {
    /* On these, neither clang nor gcc finds a caller's frame. */
#if !defined __s390x__ && !defined __mips__
    outer();
#endif
#ifdef HAS_BUILTIN_SETJMP
    long total = 0;
    for (int i = 0; i < OPAQUE(3); i++) total += returns_twice(100 + i, 2);
    CHECK(total == 303 + 3 * 36);
#endif
}
