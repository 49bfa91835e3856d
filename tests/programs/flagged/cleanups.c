/* With -fexceptions, cleanups run when a thread exits through their frames. */
#include <pthread.h>

#include "../check.h"

static void say(long *value) { printf("cleanup %ld\n", *value); }
#define GUARDED(name, value) long name __attribute__((cleanup(say))) = value

static int calls_left;
static void may_exit(void) { if (calls_left-- == 0) pthread_exit(0); }

struct pair { long a; double b; };
#define GIVES(T, name, ...) NOINLINE static T name(void) { may_exit(); return __VA_ARGS__; }
GIVES(_Bool, truth, 1)
GIVES(struct pair, pair, (struct pair){3, 4.5})
GIVES(long double, extended, 0.25L)
GIVES(i128, wide, (i128)5 << 64)
GIVES(_BitInt(24), odd, -6)

NOINLINE static void work(long seed, int size) {
    GUARDED(outer, seed);
    for (int i = 0; i < 2; i++) {
        char bytes[size];
        memset(bytes, i, size);
        GUARDED(inner, seed * 7 + i);
        inner += truth() + bytes[size - 1];
        outer += pair().b * 2;
        inner += extended() * 8;
        outer += (wide() >> 64) + odd();
    }
}

static void *thread(void *seed) {
    GUARDED(first, -1);
    work((long)seed, 20);
    return 0;
}

int main(void) {
    for (long calls = 0; calls <= 10; calls++) {
        pthread_t id;
        calls_left = calls;
        CHECK(pthread_create(&id, 0, thread, (void *)calls) == 0 && pthread_join(id, 0) == 0);
    }
}
