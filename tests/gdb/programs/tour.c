/* One of each thing that a debugger shows. Tests find lines by the words in their comments. */
#include <stdbool.h>
#include <stdlib.h>

enum colour { RED, GREEN = 5, BLUE = -2 };
typedef struct point { int x, y; } point;
struct packet {
  unsigned ready : 1;
  int delta : 5;
  enum colour colour;
  union { char bytes[4]; int word; };
  double weights[2][2];
  const struct packet *next;
};

struct packet first = {1, -3, BLUE, {"abc"}, {{0.5, 1.5}, {2.5, 3.5}}, 0};
_Thread_local int padding = 1, per_thread = 77;
int (*formatter)(const char *, ...);
volatile int seven = 7, sink;

__attribute__((noinline)) int leaf(int amount) {
  static int calls = 40;
  calls++;
  sink = amount; /* leaf */
  return amount + calls;
}

static inline int inner(int depth) {
  int doubled = depth * 2; /* inner begins */
  return leaf(doubled) + doubled; /* inner calls */
}

static inline int outer(int width) {
  int wider = width + 1;
  return inner(wider) + wider; /* outer calls */
}

__attribute__((noinline)) double shapes(point corner, float scale, bool flip) {
  point moved = {corner.x + 1, corner.y + 2};
  double area = scale * moved.x * moved.y;
  int sides[3] = {corner.x, corner.y, seven};
  sink = area;
  size_t count = seven - 5;
  int lengths[count];
  lengths[0] = lengths[1] = 9;
  sink = sides[seven - 6] + lengths[seven % count]; /* shapes */
  return flip ? -area * scale : area + moved.x + moved.y;
}

__attribute__((noinline)) void forget(int lost) {
  sink = lost;
  leaf(1); /* forget calls */
  sink = 0;
}

int main(int count, char **words) {
  int name = seven; /* main begins */
  int total = outer(name); /* main calls */
  sink = shapes((point){name, 3}, 1.5f, false); /* main goes on */
  {
    int name;
    sink = total; /* shadowed */
  }
  forget(name * 3);
  if (count > 1) {
    volatile char *block = malloc(4);
    sink = block[seven]; /* overrun */
  }
  return name - 7;
}
