/* Intrinsics of each form that NEON's instructions have, on both widths of vector. */
#include <arm_acle.h>
#include <arm_neon.h>

#include "../check.h"

static _Alignas(16) unsigned char noise[256], stored[64];
static const float singles[] = {1.5f, -2.25f, 0, 1e9f, 7.5f, -0.5f, 3, 2.5f, -8, 0.1f, 6, 4};
static const double doubles[] = {1.5, -2.5, 1e10, 0.3, -7, 2};

#define SHOW(...) do { __auto_type shown = (__VA_ARGS__); unsigned char bytes[sizeof shown]; \
    memcpy(bytes, &shown, sizeof shown); EACH(at, bytes) mix(bytes[at]); } while (0)
#define OPERANDS(q, t, from) \
    __auto_type a = vld1##q##_##t((const void *)OPAQUE(&from[0])); \
    __typeof__(a) b = vld1##q##_##t((const void *)((const char *)from + 16)), c = vld1##q##_##t((const void *)((const char *)from + 32));
#define STORED(...) (__VA_ARGS__); EACH(at, stored) mix(stored[at])

#define INTEGERS(q, t) NOINLINE static void integers##q##_##t(void) { \
    OPERANDS(q, t, noise) \
    SHOW(vqadd##q##_##t(a, b)); SHOW(vqsub##q##_##t(a, b)); SHOW(vrhadd##q##_##t(a, b)); SHOW(vhsub##q##_##t(a, b)); \
    SHOW(vabd##q##_##t(a, b)); SHOW(vaba##q##_##t(a, b, c)); SHOW(vmax##q##_##t(a, b)); SHOW(vpmin##q##_##t(a, b)); \
    SHOW(vpadd##q##_##t(a, b)); SHOW(vpaddl##q##_##t(a)); SHOW(vmla##q##_##t(a, b, c)); SHOW(vmls##q##_##t(a, b, c)); \
    SHOW(vaddv##q##_##t(a)); SHOW(vaddlv##q##_##t(a)); SHOW(vmaxv##q##_##t(a)); SHOW(vminv##q##_##t(b)); \
    SHOW(vclz##q##_##t(a)); SHOW(vtst##q##_##t(a, b)); SHOW(vcle##q##_##t(a, b)); SHOW(vbic##q##_##t(a, b)); \
    SHOW(vshr##q##_n_##t(a, 3)); SHOW(vrshr##q##_n_##t(a, 8)); SHOW(vsra##q##_n_##t(a, b, 1)); SHOW(vqshl##q##_n_##t(a, 2)); \
    SHOW(vsli##q##_n_##t(a, b, 7)); SHOW(vsri##q##_n_##t(a, b, 8)); SHOW(vext##q##_##t(a, b, 1)); SHOW(vrev64##q##_##t(a)); \
    SHOW(vzip##q##_##t(a, b)); SHOW(vuzp##q##_##t(a, b)); SHOW(vtrn##q##_##t(a, b)); SHOW(vcopy##q##_lane##q##_##t(a, 1, b, 0)); \
    SHOW(vld2##q##_##t((void *)noise)); SHOW(vld3##q##_##t((void *)noise)); SHOW(vld4##q##_dup_##t((void *)noise)); \
    SHOW(vld1##q##_##t##_x3((void *)noise)); SHOW(vld2##q##_lane_##t((void *)noise, vzip##q##_##t(a, b), 1)); \
    STORED(vst4##q##_##t((void *)stored, vld1##q##_##t##_x4((void *)noise))); \
    STORED(vst1##q##_##t##_x3((void *)stored, vld3##q##_##t((void *)noise))); \
    STORED(vst2##q##_lane_##t((void *)stored, vzip##q##_##t(a, b), 1)); \
    report("integers" #q "_" #t); }

#define RESIZING(t, wide) NOINLINE static void resizing_##t(void) { \
    OPERANDS(q, t, noise) \
    __auto_type low = vget_low_##t(a); __auto_type x = vmull_##t(low, vget_high_##t(b)); __auto_type y = vmull_high_##t(b, c); \
    SHOW(vmlal_##t(x, low, low)); SHOW(vaddl_high_##t(a, b)); SHOW(vsubw_##t(y, low)); SHOW(vabdl_##t(low, vget_low_##t(c))); \
    SHOW(vmovn_##wide(x)); SHOW(vqmovn_high_##wide(low, y)); SHOW(vshrn_n_##wide(x, 4)); SHOW(vrshrn_n_##wide(x, 8)); \
    SHOW(vqshrn_n_##wide(y, 1)); SHOW(vqrshrn_n_##wide(y, 5)); SHOW(vaddhn_##wide(x, y)); SHOW(vraddhn_##wide(x, y)); \
    SHOW(vpadalq_##t(x, a)); SHOW(vshll_n_##t(low, 3)); SHOW(vaddvq_##wide(x)); \
    report("resizing_" #t); }

#define FLOATS(q, t, from, whole) NOINLINE static void floats##q##_##t(void) { \
    OPERANDS(q, t, from) \
    SHOW(vfma##q##_##t(a, b, c)); SHOW(vfms##q##_##t(a, b, c)); SHOW(vmax##q##_##t(a, b)); SHOW(vminnm##q##_##t(a, b)); \
    SHOW(vabd##q##_##t(a, b)); SHOW(vpadd##q##_##t(a, b)); SHOW(vaddv##q##_##t(a)); SHOW(vmaxv##q##_##t(b)); \
    SHOW(vrecpe##q##_##t(b)); SHOW(vrsqrts##q##_##t(a, b)); SHOW(vrndn##q##_##t(a)); SHOW(vrndm##q##_##t(b)); \
    SHOW(vcagt##q##_##t(a, b)); SHOW(vcvt##q##_##whole##_##t(a)); SHOW(vcvtn##q##_##whole##_##t(b)); SHOW(vsqrt##q##_##t(vabs##q##_##t(a))); \
    report("floats" #q "_" #t); }

#define SUITES \
    INTEGERS(, u8) INTEGERS(q, s8) INTEGERS(, s16) INTEGERS(q, u16) INTEGERS(, u32) INTEGERS(q, s32) \
    RESIZING(u8, u16) RESIZING(s16, s32) RESIZING(u32, u64) \
    FLOATS(, f32, singles, s32) FLOATS(q, f32, singles, u32) FLOATS(q, f64, doubles, s64)
SUITES

NOINLINE static void bytes(void) {
    OPERANDS(q, u8, noise)
    uint8x16_t indexes = vshrq_n_u8(c, 2);
    SHOW(vqtbl1q_u8(a, indexes)); SHOW(vqtbx1q_u8(b, a, indexes)); SHOW(vtbl1_u8(vget_low_u8(a), vget_low_u8(indexes)));
    SHOW(vqtbl3q_u8(vld1q_u8_x3(noise), indexes)); SHOW(vqtbx4_u8(vget_low_u8(b), vld1q_u8_x4(noise), vget_low_u8(c)));
    SHOW(vcntq_u8(a)); SHOW(vrbitq_u8(a)); SHOW(vbslq_u8(a, b, c)); SHOW(vshlq_u8(a, (int8x16_t)b));
    SHOW(vqadd_u64((uint64x1_t)vget_low_u8(a), (uint64x1_t)vget_low_u8(b))); SHOW(vqaddd_s64(OPAQUE(INT64_MAX), 5));
    SHOW(vcvt_f32_f16(vcvt_f16_f32(vld1q_f32(OPAQUE(&singles[0])))));
    report("bytes");
}

__attribute__((target("aes,sha2,crc,dotprod"))) NOINLINE static void extensions(void) {
    OPERANDS(q, u32, noise)
    SHOW(vaesmcq_u8(vaeseq_u8((uint8x16_t)a, (uint8x16_t)b))); SHOW(vaesimcq_u8(vaesdq_u8((uint8x16_t)a, (uint8x16_t)b)));
    SHOW(vsha256hq_u32(a, b, c)); SHOW(vsha256su1q_u32(vsha256su0q_u32(a, b), b, c)); SHOW(vsha1cq_u32(a, vsha1h_u32(b[0]), c));
    SHOW(vmull_p64(((uint64x2_t)a)[0], ((uint64x2_t)b)[1])); SHOW(vdotq_u32(a, (uint8x16_t)b, (uint8x16_t)c));
    SHOW(__crc32b(a[0], b[0])); SHOW(__crc32cd(a[1], ((uint64x2_t)c)[0]));
    __dmb(11), __isb(15), __yield();
    report("extensions");
}

int main(void) {
    EACH(at, noise) noise[at] = at % 7 ? at * 157 + at * at / 3 : 0xff - at % 2 * 0x7f;
#undef INTEGERS
#undef RESIZING
#undef FLOATS
#define INTEGERS(q, t) integers##q##_##t();
#define RESIZING(t, wide) resizing_##t();
#define FLOATS(q, t, from, whole) floats##q##_##t();
    SUITES
    bytes(), extensions();
}
