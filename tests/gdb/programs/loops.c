/* Loops that get rotated, unrolled, widened and hoisted from. */
volatile int input = 5, sink;
int table[16] = {3, 1, 4, 1, 5, 9, 2, 6, 5, 3, 5, 8, 9, 7, 9, 3};

__attribute__((noinline)) int weighted(const int *values, int count, int factor) {
  int sum = 0;
  for (int i = 0; i < count; i++) {
    int invariant = factor * factor;
    int term = values[i] * invariant;
    sum += term;
  }
  return sum;
}

__attribute__((noinline)) int search(int wanted) {
  int low = 0, high = 15, rounds = 0;
  while (low <= high) {
    int middle = (low + high) / 2;
    rounds++;
    if (table[middle] == wanted)
      break;
    if (table[middle] < wanted)
      low = middle + 1;
    else
      high = middle - 1;
  }
  sink = low;
  return high;
}

__attribute__((noinline)) void fill(char *bytes, unsigned count) {
  unsigned done = 0;
  while (done < count) {
    bytes[done] = 0;
    done++;
  }
  sink = 1;
  for (int row = 0; row < 3; row++) {
    int square = row * row;
    sink = square;
  }
}

__attribute__((noinline)) long fibonacci(int count) {
  long previous = 0, current = 1;
  do {
    long next = previous + current;
    previous = current;
    current = next;
    count--;
  } while (count > 0);
  return previous;
}

int main(void) {
  char bytes[8];
  int count = input;
  int sum = weighted(table, count, 3);
  int found = search(count + 3);
  fill(bytes, count);
  long last = fibonacci(count);
  sink = sum + found + last + bytes[0];
  return 0;
}
