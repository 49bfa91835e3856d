/* Inlined and recursive calls, arguments on the stack, and more live values than there are registers. */
volatile int input = 3, sink;

__attribute__((noinline)) int opaque(int value) {
  sink = value;
  return value + 1;
}

static int twice(int value) {
  int once = opaque(value);
  int again = opaque(once);
  return once + again;
}

static int at_least(int value, int floor) {
  if (value < floor)
    return floor;
  return value;
}

__attribute__((noinline)) int factorial(int count) {
  int rest = 1;
  if (count < 2)
    return rest;
  rest = factorial(count - 1);
  sink = rest;
  return rest * count;
}

__attribute__((noinline)) long many(int a, long b, short c, char d, int e, int f, int g, long h) {
  int ab = opaque(a + b);
  int cd = opaque(c + d);
  int ef = opaque(e + f);
  long gh = opaque(g + h);
  g = ab + cd;
  sink = opaque(g);
  return a + b + c + d + e + f + ef + gh;
}

int main(void) {
  int seed = input;
  int first = twice(seed);
  int second = at_least(first, 20);
  int third = at_least(second, seed);
  int copy = third;
  sink = factorial(seed);
  sink = many(seed, first, second, third, 5, 6, copy, 8);
  seed = 0;
  sink = twice(seed);
  return 0;
}
