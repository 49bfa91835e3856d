/* Loops of media, numeric and text code. */
#include "loops.h"

KERNEL(threshold, u8 *out, const u8 *a, const u8 *b, int n) { for (int i = 0; i < n; i++) out[i] = a[i] > 100 ? b[i] : a[i] / 2; }
RUN(threshold, bytes[3], bytes[0], bytes[1], n)
KERNEL(blend, u8 *out, const u8 *a, const u8 *b, const u8 *alpha, int n) {
  for (int i = 0; i < n; i++) out[i] = (a[i] * alpha[i] + b[i] * (255 - alpha[i]) + 127) / 255;
}
RUN(blend, bytes[3], bytes[0], bytes[1], bytes[2], n)
KERNEL(brighten, u8 *out, const u8 *a, const u8 *b, int n) {
  for (int i = 0; i < n; i++) { int sum = a[i] + b[i]; out[i] = sum > 255 ? 255 : sum; }
}
RUN(brighten, bytes[3], bytes[0], bytes[1], n)
KERNEL(average, u8 *out, const u8 *a, const u8 *b, int n) { for (int i = 0; i < n; i++) out[i] = (a[i] + b[i] + 1) >> 1; }
RUN(average, bytes[3], bytes[0], bytes[1], n)
KERNEL(mix, i16 *out, const i16 *a, const i16 *b, int n) {
  for (int i = 0; i < n; i++) { int sum = a[i] + b[i]; out[i] = sum > 32767 ? 32767 : sum < -32768 ? -32768 : sum; }
}
RUN(mix, shorts[3], shorts[0], shorts[1], n)
KERNEL(correlate, const i16 *a, const i16 *b, int n) { int sum = 0; for (int i = 0; i < n; i++) sum += a[i] * b[i]; total += sum; }
RUN(correlate, shorts[0], shorts[1], n)
KERNEL(differences, const u8 *a, const u8 *b, int n) { int sum = 0; for (int i = 0; i < n; i++) sum += abs(a[i] - b[i]); total += sum; }
RUN(differences, bytes[0], bytes[1], n)
KERNEL(grey, u8 *out, const u8 *rgb, int n) { for (int i = 0; i < n; i++) out[i] = (77 * rgb[3 * i] + 150 * rgb[3 * i + 1] + 29 * rgb[3 * i + 2]) >> 8; }
RUN(grey, bytes[3], bytes[0], n)
KERNEL(stereo, i16 *out, const i16 *left, const i16 *right, int n) { for (int i = 0; i < n; i++) out[2 * i] = left[i], out[2 * i + 1] = right[i]; }
RUN(stereo, shorts[3], shorts[0], shorts[1], n)
KERNEL(complex_product, float *restrict out, const float *a, const float *b, int n) {
  for (int i = 0; i < 2 * n; i += 2) out[i] = a[i] * b[i] - a[i + 1] * b[i + 1], out[i + 1] = a[i] * b[i + 1] + a[i + 1] * b[i];
}
RUN(complex_product, floats[3], floats[0], floats[1], n)
KERNEL(mirror, int *out, const int *a, int n) { for (int i = 0; i < n; i++) out[i] = a[n - 1 - i] + 1; }
RUN(mirror, ints[3], ints[0], n)
KERNEL(matrices, float *out, const float *a, const float *b, int n) {
  for (int i = 0; i < n; i++) {
    for (int j = 0; j < n; j++) out[i * n + j] = 0;
    for (int k = 0; k < n; k++)
      for (int j = 0; j < n; j++) out[i * n + j] += a[i * n + k] * b[k * n + j];
  }
}
RUN(matrices, floats[3], floats[0], floats[1], n / 21)
KERNEL(filter, float *restrict out, const float *a, const float *taps, int n) {
  for (int i = 0; i < n; i++) { float sum = 0; for (int k = 0; k < 8; k++) sum += a[i + k] * taps[k]; out[i] = sum; }
}
RUN(filter, floats[3], floats[0], floats[1], n)
KERNEL(keep_positive, float *out, const float *a, const float *b, int n) { for (int i = 0; i < n; i++) if (a[i] > 0) out[i] = a[i] * b[i]; }
RUN(keep_positive, floats[3], floats[0], floats[1], n)
KERNEL(digits, int *out, const int *a, int n) { for (int i = 0; i < n; i++) out[i] = a[i] / 10 + (u32)a[i] % 7; }
RUN(digits, ints[3], ints[0], n)
KERNEL(either, double *out, const double *a, const double *b, int subtracts, int n) {
  for (int i = 0; i < n; i++) if (subtracts) out[i] = a[i] - b[i]; else out[i] = a[i] * b[i] + 1;
}
RUN(either, doubles[3], doubles[0], doubles[1], n & 1, n)
KERNEL(lower_case, u8 *out, const u8 *a, int n) { for (int i = 0; i < n; i++) out[i] = a[i] >= 'A' && a[i] <= 'Z' ? a[i] + 32 : a[i]; }
RUN(lower_case, bytes[3], bytes[0], n)
KERNEL(lines, const u8 *a, size_t n) { size_t count = 0; for (size_t i = 0; i < n; i++) count += a[i] == '\n'; total += count; }
RUN(lines, bytes[0], n)
KERNEL(quantize, i16 *out, const float *a, int n) {
  for (int i = 0; i < n; i++) { float x = fabsf(a[i]) * 5000; out[i] = (i16)(x > 32767 ? 32767 : x); }
}
RUN(quantize, shorts[3], floats[0], n)
KERNEL(stencil, double *out, const double *a, int side) {
  for (int y = 1; y < side - 1; y++)
    for (int x = 1; x < side - 1; x++) out[y * side + x] = (a[y * side + x - 1] + a[y * side + x + 1] + a[(y - 1) * side + x] + a[(y + 1) * side + x]) / 4;
}
RUN(stencil, doubles[3], doubles[0], n / 25)
KERNEL(deltas, int *out, const int *a, int n) { int last = 0; for (int i = 0; i < n; i++) out[i] = a[i] - last, last = a[i]; }
RUN(deltas, ints[3], ints[0], n)
KERNEL(look_up, float *restrict out, const float *table, const u8 *a, const float *b, int n) { for (int i = 0; i < n; i++) out[i] = table[a[i]] * b[i] + b[i]; }
RUN(look_up, floats[3], floats[0], bytes[0], floats[1], n)
KERNEL(prefix_sums, int *out, const int *a, int n) { int sum = 0; for (int i = 0; i < n; i++) out[i] = sum += a[i]; }
RUN(prefix_sums, ints[3], ints[0], n)
struct Point { float x, y, z, w; };
__attribute__((noinline)) void advance(struct Point *out, const struct Point *at, const struct Point *speed, float time) {
  struct Point moved = {at->x + speed->x * time, at->y + speed->y * time, at->z + speed->z * time, at->w + speed->w * time};
  *out = moved;
}
KERNEL(points, struct Point *out, const struct Point *a, const struct Point *b, int n) { for (int i = 0; i < n; i++) advance(out + i, a + i, b + i, 2); }
RUN(points, (struct Point *)floats[3], (struct Point *)floats[0], (struct Point *)floats[1], n)

static const struct Case cases[] = {
    CASE(threshold, 1500), CASE(blend, 400),     CASE(brighten, 2000),  CASE(average, 2000),  CASE(mix, 1500),        CASE(correlate, 1200),
    CASE(differences, 1000), CASE(grey, 200),    CASE(stereo, 800),     CASE(complex_product, 250), CASE(mirror, 800), CASE(matrices, 5),
    CASE(filter, 200),     CASE(keep_positive, 250), CASE(digits, 200), CASE(either, 500),    CASE(lower_case, 1500), CASE(lines, 300),
    CASE(quantize, 500),   CASE(stencil, 200),   CASE(deltas, 800),     CASE(look_up, 250),   CASE(prefix_sums, 300), CASE(points, 60)};

int main(int count, char **arguments) { return run_case(cases, sizeof cases / sizeof *cases, arguments[1]); }
