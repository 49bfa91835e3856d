/* More loops of the same kinds, which are set aside. */
#include "loops.h"

KERNEL(darken, u8 *out, const u8 *a, const u8 *b, int n) { for (int i = 0; i < n; i++) out[i] = a[i] > b[i] ? a[i] - b[i] : 0; }
RUN(darken, bytes[3], bytes[0], bytes[1], n)
KERNEL(sharpen, u8 *out, const u8 *a, int n) {
  for (int i = 1; i < n; i++) { int x = (6 * a[i] - a[i - 1] - a[i + 1] + 2) >> 2; out[i] = x < 0 ? 0 : x > 255 ? 255 : x; }
}
RUN(sharpen, bytes[3], bytes[0], n)
KERNEL(squared_error, const u8 *a, const u8 *b, int n) { u32 sum = 0; for (int i = 0; i < n; i++) sum += (a[i] - b[i]) * (a[i] - b[i]); total += sum; }
RUN(squared_error, bytes[0], bytes[1], n)
KERNEL(swap_red, u8 *restrict out, const u8 *a, int n) {
  for (int i = 0; i < n; i++) out[4 * i] = a[4 * i + 2], out[4 * i + 1] = a[4 * i + 1], out[4 * i + 2] = a[4 * i], out[4 * i + 3] = 255;
}
RUN(swap_red, bytes[3], bytes[0], n)
KERNEL(volume, i16 *out, const i16 *a, i16 gain, int n) { for (int i = 0; i < n; i++) out[i] = (a[i] * gain) >> 16; }
RUN(volume, shorts[3], shorts[0], (i16)(n * 20), n)
KERNEL(mono, float *out, const i16 *a, int n) { for (int i = 0; i < n; i++) out[i] = (a[2 * i] + a[2 * i + 1]) * 0.5f; }
RUN(mono, floats[3], shorts[0], n)
KERNEL(extremes, const int *a, int n) {
  int least = a[0], most = a[0];
  for (int i = 1; i < n; i++) { if (a[i] < least) least = a[i]; if (a[i] > most) most = a[i]; }
  total += most - least;
}
RUN(extremes, ints[0], n)
KERNEL(hex, u8 *out, const u8 *a, size_t n) {
  for (size_t i = 0; i < n; i++) {
    int high = a[i] >> 4, low = a[i] & 15;
    *out++ = high + (high < 10 ? '0' : 'a' - 10), *out++ = low + (low < 10 ? '0' : 'a' - 10);
  }
}
RUN(hex, bytes[3], bytes[0], n)
KERNEL(polynomial, double *out, const double *a, int n) { for (int i = n - 1; i >= 0; i--) out[i] = ((a[i] * 3 - 2) * a[i] + 5) * a[i] - 1; }
RUN(polynomial, doubles[3], doubles[0], n)
KERNEL(leaky, float *out, const float *a, int n) { for (int i = 0; i < n; i++) if (a[i] < 0) out[i] = a[i] * 0.125f; else out[i] = a[i] + 1; }
RUN(leaky, floats[3], floats[0], n)
KERNEL(scramble, u32 *out, const u32 *a, int n) {
  for (int i = 0; i < n; i++) { u32 x = (a[i] ^ i) * 0x9e3779b1u; out[i] = (x << 13 | x >> 19) + __builtin_bswap32(x); }
}
RUN(scramble, (u32 *)ints[3], (u32 *)ints[0], n)
KERNEL(transpose, float *restrict out, const float *a, int side) {
  for (int y = 0; y < side; y++)
    for (int x = 0; x < side; x++) out[y * side + x] = a[x * side + y] * 2;
}
RUN(transpose, floats[3], floats[0], n / 25)

static const struct Case cases[] = {
    CASE(darken, 2000),  CASE(sharpen, 500), CASE(squared_error, 600), CASE(swap_red, 200), CASE(volume, 1500),  CASE(mono, 600),
    CASE(extremes, 500), CASE(hex, 600),     CASE(polynomial, 400),    CASE(leaky, 700),    CASE(scramble, 300), CASE(transpose, 150)};

int main(int count, char **arguments) { return run_case(cases, sizeof cases / sizeof *cases, arguments[1]); }
