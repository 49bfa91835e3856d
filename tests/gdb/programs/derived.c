/* Values that the optimizer removes or delays, and that a debugger can still work out. */
volatile int sink;
int numbers[64] = {[0 ... 63] = 1}, doubled[64];
struct pair { long first, second; };

__attribute__((noinline)) void show(struct pair *pair) { sink = pair->first; }

__attribute__((noinline)) double computed(int total, int parts, double side, float scale) {
  int share = total / parts, rest = total % parts, whole = side;
  unsigned small = (unsigned)total / (unsigned)parts;
  double area = side * side + 0.5, counted = total;
  float third = scale / 3;
  sink = 1; /* computed */
  sink = total + parts;
  return side + scale;
}

__attribute__((noinline)) void twice(int *restrict to, int *from, int count) {
  for (int i = 3; i < count; i++)
    to[i] = 2 * from[i]; /* round */
}

__attribute__((noinline)) void stored(long n) {
  struct pair pair = {1, 2};
  show(&pair);
  pair.first = n;
  pair.second = n + 1; /* stale */
  pair.first = 9;
  show(&pair); /* whole */
}

int main(int count, char **arguments) {
  computed(-16 - count, 4 + count, 1.5 * count, count);
  twice(doubled, numbers, 63 + count);
  stored(40 + count);
  return 0;
}
