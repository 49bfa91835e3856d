/* Atomics of two words: by the CPU with -mcx16, and otherwise by libatomic. */
#include <pthread.h>

#include "../check.h"

#if __SIZEOF_POINTER__ == 8
typedef u128 pair;
#else
typedef uint64_t pair;
#endif

static _Atomic pair counter;
#ifndef __SIZEOF_FLOAT128__
#define __float128 long double
#endif
static _Atomic __float128 quad;
static _Atomic long double extended;
#define STEP (2 * (pair)UINTPTR_MAX + 1)

static void *add(void *unused) {
    for (int i = 0; i < 20000; i++) counter += STEP;
    return 0;
}

int main(void) {
    pthread_t id;
    pthread_create(&id, 0, add, 0), add(0), pthread_join(id, 0);
    pair expected = 1;
    CHECK(!__c11_atomic_compare_exchange_strong(&counter, &expected, 2, 5, 5) && expected == 40000 * STEP);
    CHECK(__c11_atomic_compare_exchange_strong(&counter, &expected, STEP, 5, 5) && counter == STEP);
    CHECK(__c11_atomic_exchange(&counter, 6, 5) == STEP && __c11_atomic_fetch_max(&counter, 9, 5) == 6);
    counter = -1;
    CHECK((counter &= STEP) == STEP);
    quad = 1.5, quad += 2, extended = 2.5;
    CHECK(quad == 3.5 && extended == 2.5);
}
