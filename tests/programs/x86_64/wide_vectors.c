/* AVX-512 as libraries use it: behind a test of the CPU, with masks, 512-bit arguments and all 32 registers. */
#include "../check.h"
#include <immintrin.h>

#define WIDE __attribute__((target("avx512f,avx512bw,avx512dq,avx512vl")))

WIDE NOINLINE static __m512 blend(__mmask16 mask, __m512 a, __m512 b) { return _mm512_mask_mul_ps(a, mask, a, b); }

WIDE NOINLINE static size_t without_blanks(char *to, const char *from, size_t size) {
  size_t count = 0;
  for (size_t at = 0; at < size; at += 16) {
    __mmask16 within = size - at < 16 ? (1 << (size - at)) - 1 : -1;
    __m512i letters = _mm512_cvtepu8_epi32(_mm_maskz_loadu_epi8(within, from + at));
    __mmask16 kept = _mm512_mask_cmpneq_epi32_mask(within, letters, _mm512_set1_epi32(' '));
    int length = __builtin_popcount(kept);
    _mm512_mask_cvtepi32_storeu_epi8(to + count, (1 << length) - 1, _mm512_maskz_compress_epi32(kept, letters));
    count += length;
  }
  return count;
}

#define FOUR(step, n) step(n##0) step(n##1) step(n##2) step(n##3)
#define FORTY(step) FOUR(step, 1) FOUR(step, 2) FOUR(step, 3) FOUR(step, 4) FOUR(step, 5) FOUR(step, 6) FOUR(step, 7) \
  FOUR(step, 8) FOUR(step, 9) FOUR(step, 10)
#define START(n) __m512i v##n = _mm512_set1_epi8(seed * n); __mmask64 k##n = (uint64_t)seed * n * 0x0123456789abcdef;
#define STEP(n) v##n = _mm512_mask_add_epi8(v##n, k##n, v##n, sum), k##n ^= _mm512_cmplt_epi8_mask(v##n, sum), \
  sum = _mm512_xor_si512(_mm512_rol_epi32(sum, 5), v##n);

/* More vectors and masks than there are registers, alive across a call. */
WIDE NOINLINE static uint64_t crowded(int seed) {
  __m512i sum = _mm512_set1_epi16(seed);
  FORTY(START)
  for (int round = 0; round < 5; round++) {
    FORTY(STEP)
    if (round == seed) mix(round);
  }
  return _mm512_reduce_add_epi64(sum);
}

WIDE static void all(void) {
  char text[48] = "";
  CHECK(without_blanks(text, "a quick fox and a lazy dog !", 28) == 21 && !strcmp(text, "aquickfoxandalazydog!"));
  __m512 blended = blend(0x8001, _mm512_set1_ps(OPAQUE(3)), _mm512_set1_ps(2));
  CHECK(blended[0] == 6 && blended[1] == 3 && blended[15] == 6);
  mix(crowded(OPAQUE(3)));
}

int main(void) {
  if (__builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl")) all();
  report("wide");
}
