typedef signed char i8;
typedef short i16;
typedef int i32;
typedef long long i64;
typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned u32;
typedef unsigned long long u64;
#ifdef __SIZEOF_INT128__
typedef __int128 i128;
typedef unsigned __int128 u128;
#else
typedef _BitInt(128) i128;
typedef unsigned _BitInt(128) u128;
#endif
#ifdef __cplusplus
extern "C"
#endif
int printf(const char *, ...);

// Another file could replace a weak function, so its callers may assume nothing.
#define OPAQUE __attribute__((weak))

u64 state, sum;

OPAQUE void mix(u64 number) { sum = (sum ^ sum >> 29 ^ number) * 0x9e3779b97f4a7c15u + 1; }

// A quarter of the numbers are small, and a quarter are next to a power of two.
OPAQUE u64 next(void) {
    state = state * 6364136223846793005u + 1442695040888963407u;
    u64 bits = state ^ state >> 31, near = (state >> 40) % 5 - 2;
    return state >> 62 == 0 ? near : state >> 62 == 1 ? (1ull << ((state >> 50) % 8 * 8 + 7)) + near : bits;
}

OPAQUE u32 below(u32 limit) { return next(), (u32)(state >> 33) % limit; }

OPAQUE void fill(void *start, u32 size) {
    u64 bits = 0;
    for (u32 at = 0; at < size; at++, bits >>= 8) ((u8 *)start)[at] = at % 8 ? bits : (bits = next());
}

OPAQUE void mix_bytes(const void *start, u32 size) {
    u64 bits = 0;
    for (u32 at = 0; at < size; at++) bits = bits * 1000003 + ((const u8 *)start)[at];
    mix(bits);
}

// CPUs differ in the NaNs that they make.
OPAQUE void mix_float(double number) { number == number ? mix_bytes(&number, sizeof number) : mix(1); }

static void report(u32 seed, void (*run)(void)) {
    state = seed, sum = 0;
    run();
    printf("%u %llx\n", seed, sum);
}
