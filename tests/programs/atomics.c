/* Each atomic operation at each width, alone and under contention. */
#include "check.h"
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

#define OPERATIONS(T) \
  NOINLINE static void operate_##T(T start, T operand) { \
    static unsigned turn; \
    T cells[6] = {0}, *cell = &cells[1 + turn++ % 4], expected = operand; \
    __atomic_store_n(cell, start, __ATOMIC_SEQ_CST); \
    mix(__atomic_fetch_add(cell, operand, __ATOMIC_RELAXED)), mix(__atomic_sub_fetch(cell, 3, __ATOMIC_ACQ_REL)); \
    mix(__atomic_fetch_xor(cell, operand, __ATOMIC_SEQ_CST)), mix(__atomic_fetch_or(cell, 0x11, __ATOMIC_RELEASE)); \
    mix(__atomic_fetch_nand(cell, operand, __ATOMIC_SEQ_CST)), mix(__atomic_and_fetch(cell, start, __ATOMIC_ACQUIRE)); \
    mix(__atomic_fetch_max(cell, operand, __ATOMIC_SEQ_CST)), mix(__atomic_fetch_min(cell, start, __ATOMIC_SEQ_CST)); \
    __atomic_fetch_or(cell, 4, __ATOMIC_SEQ_CST); \
    mix(__atomic_exchange_n(cell, start, __ATOMIC_SEQ_CST)); \
    CHECK(__atomic_compare_exchange_n(cell, &expected, 9, 0, __ATOMIC_SEQ_CST, __ATOMIC_RELAXED) == (start == operand)); \
    CHECK(expected == start && __atomic_load_n(cell, __ATOMIC_ACQUIRE) == (start == operand ? 9 : start)); \
    mix(__sync_val_compare_and_swap(cell, start, operand)); \
    CHECK(cell[-1] == 0 && cell[1] == 0); \
  }
#define TYPES(X) X(int8_t) X(uint8_t) X(int16_t) X(uint32_t) X(int32_t) X(int64_t) X(uint64_t)
TYPES(OPERATIONS)

enum { THREADS = 3, ROUNDS = 20000 };
static atomic_int counter;
static atomic_bool started;
static _Atomic double sum;
static _Atomic(char *) cursor;
static atomic_flag lock = ATOMIC_FLAG_INIT;
static long guarded;
static char text[THREADS + 1];
/* Some CPUs change these through the word that they share, and the last in two registers. */
static _Alignas(4) struct { atomic_uchar bytes[2]; atomic_short half; } narrow;
static _Atomic uint64_t wide;

static void *contend(void *unused) {
  while (!atomic_load_explicit(&started, memory_order_relaxed)) {}
  atomic_thread_fence(memory_order_seq_cst);
  for (int round = 0; round < ROUNDS; round++) {
    counter++, sum += 0.5, narrow.bytes[0]++, narrow.bytes[1] -= 3, narrow.half--;
    wide += 0x100000001;
    uint64_t seen = wide;
    CHECK(seen >> 32 == (uint32_t)seen);
    while (atomic_flag_test_and_set_explicit(&lock, memory_order_acquire)) sched_yield();
    guarded++;
    atomic_flag_clear_explicit(&lock, memory_order_release);
  }
  *atomic_fetch_add(&cursor, 1) = 'x';
  atomic_signal_fence(memory_order_seq_cst);
  return unused;
}

int main(void) {
#define RUN(T) EACH(i, edges) EACH(j, edges) operate_##T(edges[i], edges[j]); report(#T);
  TYPES(RUN)
  pthread_t threads[THREADS];
  cursor = text;
  EACH(i, threads) CHECK(pthread_create(&threads[i], NULL, contend, NULL) == 0);
  started = 1;
  EACH(i, threads) pthread_join(threads[i], NULL);
  CHECK(counter == THREADS * ROUNDS && guarded == counter && sum == counter / 2 && strlen(text) == THREADS);
  CHECK(narrow.bytes[0] == (uint8_t)counter && narrow.bytes[1] == (uint8_t)(-3 * counter) && narrow.half == (short)-counter);
  CHECK(wide == counter * 0x100000001);
}
