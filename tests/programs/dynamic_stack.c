/* alloca, variable-length arrays and over-aligned locals, alone and together. */
#include "check.h"
#include <alloca.h>

NOINLINE static void fill(void *bytes, size_t size, size_t alignment, int value) {
  CHECK(OPAQUE((uintptr_t)bytes) % alignment == 0);
  memset(bytes, value, size);
}

NOINLINE long on_stack(long a, long b, long c, long d, long e, long f, long g, long h) { return a + b + c + d + e + f + g * h; }

/* Each round releases its array, or the stack would overflow. */
static long scoped(int size) {
  long total = 0;
  for (int round = 0; round < 400; round++) {
    char bytes[size + round];
    fill(bytes, sizeof bytes, 1, round % 3);
    if (round % 7 == 0) continue;
    total += bytes[size];
  }
  return total;
}

/* Memory from alloca lasts until the return, even if the function is inlined in a loop. */
static int listed(int count) {
  struct node { struct node *next; int value; char padding[900]; } *head = NULL;
  for (int i = 1; i <= count; i++) {
    struct node *node = alloca(sizeof *node);
    node->next = head, node->value = on_stack(0, 0, 0, 0, 0, 0, i, 1), head = node;
  }
  int total = 0;
  for (; head; head = head->next) total += head->value;
  return total;
}

NOINLINE static long realigned(int size, long a, long b, long c, long d, long e, long on_the_stack) {
  _Alignas(128) char fixed[40];
  char varying[size];
  char *aligned = __builtin_alloca_with_align(size, 64 * 8);
  fill(fixed, sizeof fixed, 128, 1), fill(varying, size, 1, 2), fill(aligned, size, 64, 3);
  return on_stack(a, b, c, d, e, fixed[39], varying[size - 1], aligned[0]) + on_the_stack;
}

NOINLINE static int trace(int size) {
  int matrix[size][size + 1], total = 0;
  for (int i = 0; i < size; i++)
    for (int j = 0; j <= size; j++) matrix[i][j] = i * j;
  for (int i = 0; i < size; i++) total += matrix[i][i];
  return total + (size > 1 ? trace(size - 1) - matrix[0][0] : 0);
}

NOINLINE static int large_frame(int index) {
  _Alignas(16) char bytes[300000];
  _Alignas(64) int last;
  fill(bytes, sizeof bytes, 16, 5), fill(&last, sizeof last, 64, 0);
  return bytes[index] + last;
}

int main(void) {
  CHECK(scoped(OPAQUE(100000)) == 342);
  for (int round = 0; round < 5000; round++) CHECK(listed(OPAQUE(10)) == 55);
  for (int size = 1; size < 70; size += 17) CHECK(realigned(size, 1, 1, 1, 1, 1, 100) == 112);
  CHECK(trace(4) == 20 && large_frame(299999) == 5);
}
