/* Branches that become selects or get threaded, dead assignments, and values narrower than their registers. */
volatile int input = 300, sink;

__attribute__((noinline)) int clamp(int value, int limit) {
  int clamped = 0;
  int result = value;
  if (value > limit) {
    result = limit;
    clamped = 1;
  }
  sink = result;
  return result;
}

__attribute__((noinline)) int classify(int code) {
  int kind = -1, is_known = 0;
  switch (code % 5) {
  case 0:
    kind = 10;
    is_known = 1;
    break;
  case 1:
  case 2:
    kind = 20;
    is_known = 1;
    break;
  case 3:
    goto done;
  }
  if (is_known)
    sink = kind;
done:
  return kind;
}

__attribute__((noinline)) int narrow(int wide) {
  signed char byte = wide;
  unsigned short half = -wide;
  _Bool is_large = wide > 301;
  long extended = byte;
  unsigned shifted = (unsigned)wide >> 3;
  int unused = wide * 7 + 1;
  sink = wide;
  unused = wide / 3;
  sink = half;
  return byte + is_large;
}

__attribute__((noinline)) void bump(int *counter) {
  *counter += 1;
}

__attribute__((noinline)) int in_memory(int start) {
  int counter = start;
  bump(&counter);
  counter = 100;
  sink = start;
  counter = 200;
  bump(&counter);
  int result = counter;
  counter = 300;
  sink = result;
  return result;
}

int main(void) {
  for (int round = 0; round < 5; round++) {
    int value = input + round;
    sink = clamp(value, 302);
    sink = classify(value);
    sink = narrow(value);
  }
  sink = in_memory(input);
  return 0;
}
