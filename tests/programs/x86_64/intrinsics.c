/* x86 intrinsics, in functions for several CPUs. A CPU without their features skips them. */
#include <cpuid.h>
#include <x86intrin.h>

#include "../check.h"

#define FOR(features) NOINLINE __attribute__((target(features))) static void

static union { uint64_t words[16]; float floats[32]; int ints[32]; } noise, numbers;

NOINLINE static void mix_bytes(const void *bytes, size_t size) {
  for (size_t at = 0; at < size; at++) mix(((const unsigned char *)bytes)[at]);
}

#define MIX(...) ({ __auto_type result = (__VA_ARGS__); mix_bytes(&result, sizeof result); })

#define SSE2_BODY                                                                                             \
  __m128i a = _mm_loadu_si128((void *)noise.words), b = _mm_lddqu((void *)(noise.words + 2));                 \
  __m128 x = _mm_loadu_ps(numbers.floats), y = _mm_loadu_ps(numbers.floats + 4);                              \
  MIX(_mm_madd_epi16(a, b)), MIX(_mm_sad_epu8(a, b)), MIX(_mm_avg_epu8(a, b)), MIX(_mm_mul_epu32(a, b));      \
  MIX(_mm_packs_epi32(a, b)), MIX(_mm_adds_epu8(a, b)), MIX(_mm_mulhi_epi16(a, b)), MIX(_mm_andnot_si128(a, b)); \
  MIX(_mm_srai_epi16(a, 3)), MIX(_mm_slli_epi32(a, OPAQUE(40))), MIX(_mm_srl_epi64(a, _mm_cvtsi32_si128(9))); \
  MIX(_mm_srli_si128(a, 3)), MIX(_mm_shufflelo_epi16(a, 0x1b)), MIX(_mm_movemask_epi8(_mm_cmpgt_epi8(a, b))); \
  MIX(_mm_set_epi8(1, 2, OPAQUE(3), 4, 5, 6, 7, 8, 9, OPAQUE(10), 11, 12, 13, 14, 15, 16));                   \
  MIX(_mm_min_ps(x, y)), MIX(_mm_max_ss(x, y)), MIX(_mm_cmplt_ss(x, y)), MIX(_mm_cmpnle_ps(x, y));            \
  MIX(_mm_cvtps_epi32(x)), MIX(_mm_cvtss_si64(y)), MIX(_mm_cvtpd_ps(_mm_cvtps_pd(x))), MIX(_mm_movemask_ps(x)); \
  MIX(_mm_comilt_ss(x, y)), MIX(_mm_ucomieq_ss(x, x)), MIX(_mm_comineq_ss(x, y)), MIX(_mm_add_ss(x, y));

#define _mm_lddqu _mm_loadu_si128
FOR("sse2") sse2(void) {
  SSE2_BODY
  _mm_pause(), _mm_lfence(), _mm_sfence(), _mm_mfence(), _mm_clflush(&noise);
  _mm_setcsr(_mm_getcsr());
  unsigned long long sum, before = __rdtsc();
  unsigned processor;
  CHECK(before != 0 && __rdtscp(&processor) != before);
  MIX(_addcarry_u64(1, noise.words[0], ~noise.words[0], &sum)), MIX(sum);
  MIX(_subborrow_u64(1, noise.words[0], noise.words[1], &sum)), MIX(sum);
}
#undef _mm_lddqu
#define _mm_lddqu _mm_lddqu_si128

#define SSE4_BODY                                                                                             \
  SSE2_BODY                                                                                                   \
  MIX(_mm_shuffle_epi8(a, b)), MIX(_mm_alignr_epi8(a, b, 5)), MIX(_mm_maddubs_epi16(a, b)), MIX(_mm_abs_epi8(a)); \
  MIX(_mm_blendv_epi8(a, b, _mm_slli_epi16(a, 1))), MIX(_mm_mul_epi32(a, b)), MIX(_mm_cvtepi8_epi32(a));      \
  MIX(_mm_testz_si128(a, b)), MIX(_mm_testc_si128(a, a)), MIX(_mm_floor_ps(x)), MIX(_mm_round_ss(x, y, 10));  \
  MIX(_mm_hadd_ps(x, y)), MIX(_mm_insert_ps(x, y, 0x94)), MIX(_mm_extract_epi8(a, 7)), MIX(_mm_minpos_epu16(a)); \
  MIX(_mm_cmpistri(a, b, 4)), MIX(_mm_cmpestrm(a, 5, b, 11, 0x44)), MIX(_mm_cmpestrz(a, 5, b, 11, 0));        \
  MIX(_mm_crc32_u8(1, noise.ints[0])), MIX(_mm_crc32_u16(2, noise.ints[1])), MIX(_mm_crc32_u64(3, noise.words[1])); \
  MIX(_mm_aesenc_si128(a, b)), MIX(_mm_aeskeygenassist_si128(a, 1)), MIX(_mm_clmulepi64_si128(a, b, 0x10));

FOR("sse4.2,aes,pclmul") sse4(void) { SSE4_BODY }

FOR("sha,sse4.1") sha(void) {
  __m128i a = _mm_loadu_si128((void *)noise.words), b = _mm_loadu_si128((void *)(noise.words + 2));
  MIX(_mm_sha256rnds2_epu32(a, b, _mm_sha256msg1_epu32(b, a))), MIX(_mm_sha1rnds4_epu32(a, b, 2));
}

#define AVX NOINLINE __attribute__((target("avx"))) static
AVX __m256 scaled(__m256 x, float by) { return x * by; }
AVX __m256 ninth(__m256 a, __m256 b, __m256 c, __m256 d, __m256 e, __m256 f, __m256 g, __m256 h, __m256 last) {
  return a + h + last;
}

FOR("avx") avx(void) {
  __m256 x = _mm256_loadu_ps(numbers.floats), y = _mm256_loadu_ps(numbers.floats + 8);
  __m256i a = _mm256_loadu_si256((void *)noise.words);
  MIX(scaled(x, numbers.floats[3] + 1)), MIX(_mm256_permute2f128_ps(x, y, 0x21)), MIX(_mm256_unpackhi_ps(x, y));
  MIX(_mm256_blendv_ps(x, y, _mm256_cmp_ps(x, y, _CMP_GE_OQ))), MIX(_mm256_cvtpd_ps(_mm256_cvtps_pd(_mm256_castps256_ps128(y))));
  MIX(_mm256_maskload_ps(numbers.floats, a)), MIX(_mm256_testz_si256(a, a)), MIX(a + a), MIX(_mm256_permutevar_ps(x, a));
  MIX(ninth(x, y, x, y, x, y, x, y, x * y));
  _mm256_zeroupper();
  MIX(_mm256_ceil_ps(y));
}

FOR("avx2,fma,f16c,bmi,bmi2,aes,pclmul,xsave") avx2(void) {
  { SSE4_BODY }
  __m256i a = _mm256_loadu_si256((void *)noise.words), b = _mm256_lddqu_si256((void *)(noise.words + 4));
  __m256 x = _mm256_loadu_ps(numbers.floats), y = _mm256_loadu_ps(numbers.floats + 8);
  MIX(_mm256_shuffle_epi8(a, b)), MIX(_mm256_permutevar8x32_epi32(a, b)), MIX(_mm256_permute4x64_epi64(a, 0x4e));
  MIX(_mm256_packus_epi16(a, b)), MIX(_mm256_sllv_epi32(a, _mm256_srli_epi32(b, 26))), MIX(_mm256_mul_epu32(a, b));
  MIX(_mm256_alignr_epi8(a, b, 3)), MIX(_mm256_movemask_epi8(a)), MIX(_mm256_cvtepu8_epi32(_mm256_extracti128_si256(a, 1)));
  MIX(_mm256_i32gather_epi32(noise.ints, _mm256_srli_epi32(a, 27), 4)), MIX(_mm256_set1_epi16(noise.ints[0]));
  MIX(_mm256_fmadd_ps(x, y, x)), MIX(_mm256_fnmsub_ps(x, y, y)), MIX(_mm256_cvtph_ps(_mm256_cvtps_ph(x, 0)));
  _mm256_maskstore_epi32(noise.ints + 16, a, b), MIX(noise);
  MIX(_pext_u64(noise.words[0], noise.words[1])), MIX(_pdep_u32(noise.ints[0], noise.ints[1]));
  MIX(_bzhi_u64(noise.words[2], 13)), MIX(_bextr_u32(noise.ints[0], 3, 9));
  CHECK((_xgetbv(0) & 6) == 6);
}

/* Weir does these in halves, so they are checked against the work on halves, and print nothing. */
FOR("avx512f,avx512vl,avx512bw") avx512(void) {
  __m512i a = _mm512_loadu_si512(noise.words), b = _mm512_loadu_si512(noise.words + 8);
  __m512i mixed = _mm512_ternarylogic_epi32(a, _mm512_srli_epi64(b, 47), _mm512_ror_epi32(b, 7), 0xca);
  uint32_t out[16] = {0};
  _mm512_mask_storeu_epi32(out, _mm512_cmplt_epu32_mask(a, b), mixed);
  EACH(i, out) {
    uint32_t x = noise.ints[i], y = noise.ints[16 + i], shifted = i % 2 ? 0 : noise.words[8 + i / 2] >> 47;
    CHECK(out[i] == (x < y ? (x & shifted) | (~x & (y >> 7 | y << 25)) : 0));
  }
}

int main(void) {
  EACH(i, noise.words) noise.words[i] = (i + 1) * 0x9e3779b97f4a7c15u ^ (i + 3) * 0xc2b2ae3d27d4eb4fu >> 7;
  EACH(i, numbers.floats) numbers.floats[i] = noise.ints[i] % 4000 / 7.0f;
  unsigned eax, ebx = 0, ecx, edx;
  __get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx);
  sse2(), report("sse2");
  if (__builtin_cpu_supports("sse4.2") && __builtin_cpu_supports("aes")) sse4(), report("sse4");
  if (ebx & bit_SHA) sha(), report("sha");
  if (__builtin_cpu_supports("avx")) avx(), report("avx");
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2")) avx2(), report("avx2");
  if (__builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw")) avx512();
}
