/* Overruns its own stack in the way that its argument names, or else behaves. */
#include <pthread.h>
#include <sys/mman.h>

#include "../check.h"

NOINLINE static void fill(volatile char *bytes, int count) { while (count--) bytes[count] = 1; }

NOINLINE static void array(int count) { char bytes[16]; fill(bytes, count); }
NOINLINE static void small(int count) { char bytes[4]; fill(bytes, count); }
NOINLINE static void checked(int count) { char bytes[16]; memset(bytes, 1, count); mix(OPAQUE(&bytes[0])[0]); }

/* Each of these reaches from a small stack, across its guard page, into memory below that. */
NOINLINE static void *large(void *unused) { char bytes[200000]; fill(bytes, 8); return 0; }
NOINLINE static void *aligned(void *unused) { _Alignas(8192) char bytes[200000]; fill(bytes, 8); return 0; }
NOINLINE static void *dynamic(void *unused) { fill(__builtin_alloca(OPAQUE(200000)), 8); return 0; }

static void on_small_stack(void *(*run)(void *)) {
    char *memory = mmap(0, 1 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), *stack = memory + (1 << 19);
    CHECK(mprotect(stack - 4096, 4096, PROT_NONE) == 0);
    pthread_attr_t attributes;
    pthread_t id;
    pthread_attr_init(&attributes), pthread_attr_setstack(&attributes, stack, 1 << 17);
    CHECK(pthread_create(&id, &attributes, run, 0) == 0 && pthread_join(id, 0) == 0);
}

int main(int count, char **arguments) {
    const char *way = count > 1 ? arguments[1] : "";
    array(strcmp(way, "array") ? 16 : 32);
    small(strcmp(way, "small") ? 4 : 16);
    checked(strcmp(way, "checked") ? 16 : 17);
    strcmp(way, "large") ? (void)large(0) : on_small_stack(large);
    strcmp(way, "aligned") ? (void)aligned(0) : on_small_stack(aligned);
    strcmp(way, "dynamic") ? (void)dynamic(0) : on_small_stack(dynamic);
    puts("survived");
}
