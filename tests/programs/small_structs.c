// Pairs that the ABI packs into one word, carried around loops once their functions are inlined.
#include <math.h>
#include <stdio.h>

typedef struct { float x, y, z; } Vector;
typedef struct { int quotient, remainder; } Division;

static Vector add(Vector a, Vector b) { return (Vector){a.x + b.x, a.y + b.y, a.z + b.z}; }
static Vector halve(Vector a) { return (Vector){a.x / 2, a.y / 2, a.z / 2}; }
static Division divide(Division d, int by) { return (Division){(d.quotient + 1000) / by, d.remainder + (d.quotient + 1000) % by}; }

__attribute__((noinline)) float drift(const Vector *steps, int n) {
    Vector at = {1, -2, 3};
    for (int i = 0; i < n; i++) at = i % 3 ? add(halve(at), steps[i]) : steps[n - 1 - i];
    return sqrtf(at.x * at.x + at.y * at.y) - at.z;
}

__attribute__((noinline)) long long digits(Division *start, int n) {
    Division d = *start;
    for (int i = 0; i < n; i++) d = divide(d, i - 20);
    return d.quotient * 100000LL + d.remainder;
}

int main(void) {
    Vector steps[9];
    for (int i = 0; i < 9; i++) steps[i] = (Vector){i, -0.5f * i, 7 - i};
    for (int n = 0; n <= 9; n++) printf("%g %lld\n", drift(steps, n), digits(&(Division){-77777, -5}, n));
}
