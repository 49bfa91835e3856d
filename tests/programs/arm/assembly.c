/* Inline assembly: every kind of constraint, with statements that share labels and sections. */
#include "../check.h"

__asm__(".text\n.arm\n.p2align 2\n.globl thrice\n.type thrice, %function\nthrice: add r0, r0, r0, lsl #1\n bx lr\n"
        ".data\n.byte 1\n.p2align 2\n.globl from_module\nfrom_module: .long 77\n.text\n"
        ".macro ADD_SEVEN to\n add \\to, \\to, #7\n.endm");
int thrice(int);
extern int from_module;
static int counter = 5;
static _Thread_local int per_thread = 3;

NOINLINE __attribute__((naked)) static int subtract(int a, int b) { __asm__("sub r0, r0, r1\n bx lr"); }

NOINLINE static void registers(int x, int y, signed char small) {
    int out;
    __asm__("add %0, %1, %2, lsl #1" : "=r"(out) : "r"(x), "l"(y));
    CHECK(out == x + 2 * y);
    __asm__("mov %0, %1\n add %0, %0, %2" : "=&r"(out) : "r"(x), "r"(x));
    __asm__("ADD_SEVEN %0" : "+r"(out));
    CHECK(out == 2 * x + 7);
    __asm__("lsl %0, %0, #24\n asr %0, %0, #24" : "=r"(out) : "0"((int)(unsigned char)small));
    CHECK(out == small);
}

/* `ldrd` needs an even register and the one after it. */
NOINLINE static void pairs(int first, uint64_t x, const uint64_t *cell) {
    uint64_t out;
    __asm__("adds %Q0, %Q1, %2\n adc %R0, %R1, #0" : "=&r"(out) : "r"(x), "r"(first) : "cc");
    CHECK(out == x + first);
    __asm__("ldrd %0, %H0, [%1]" : "=&r"(out) : "r"(cell), "m"(*cell));
    __asm__("eor %R0, %R0, %Q0" : "+r"(out));
    CHECK(out == (*cell ^ *cell << 32));
}

NOINLINE static int system_call(const char *text, int size) {
    register int number __asm__("r7") = 4, first __asm__("r0") = 1, third __asm__("r2") = size;
    register const char *second __asm__("r1") = text;
    __asm__ volatile("svc 0" : "+r"(first) : "r"(number), "r"(second), "r"(third) : "memory");
    return first;
}

NOINLINE static void constants(int x) {
    __asm__("add %0, %0, %1\n bic %0, %0, #%B2\n sub %0, %0, #%n3\n ror %0, %0, %4"
            : "+r"(x) : "I"(0x3fc000), "K"(~0x4000), "L"(-16), "M"(1));
    CHECK(x == (int)(0x80000000 | (0x3f8001 - 16) >> 1));
    __asm__("mov %0, #%c1\n add %0, %0, %2" : "=&r"(x) : "i"(9), "rI"(OPAQUE(3)));
    CHECK(x == 12);
}

NOINLINE static void memory(int *cell) {
    char far[70000];
    int local = 4, out;
    __asm__("ldr %0, %1" : "=r"(out) : "m"(local));
    __asm__("str %1, %0" : "=m"(counter) : "r"(out));
    __asm__("str %1, %0" : "=Q"(*cell) : "r"(counter + 1));
    __asm__("strb %1, %0" : "=m"(far[69999]) : "r"(9));
    __asm__("str %1, %0" : "=m"(per_thread) : "r"(8));
    CHECK(counter == 4 && *cell == 5 && far[69999] == 9 && per_thread == 8);
}

NOINLINE static void floats(double x, float y) {
#ifdef __ARM_FP
    __asm__("vadd.f64 %P0, %P0, %P0" : "+w"(x));
    __asm__("vneg.f32 %0, %1" : "=t"(y) : "t"(y));
    /* These overlap d0 and d8. */
    __asm__ volatile("vmov s1, %0\n vmov s17, %0" : : "r"(0) : "s1", "s17");
#else
    __asm__("add %R0, %R0, #1 << 20" : "+r"(x));
    __asm__("eor %0, %1, #1 << 31" : "=r"(y) : "r"(y));
#endif
    CHECK(x == 3 && y == -2);
}

NOINLINE static int clobbers(int x) {
    __asm__ volatile("bl 1f\n1: mov r4, #0\n mov ip, #0\n movs r0, #0" : : : "lr", "r4", "ip", "r0", "cc");
    return x;
}

NOINLINE static int jumps(int x) {
    __asm__ goto("cmp %0, #0\n beq %l[zero]\n blt %l[negative]" : : "r"(x) : "cc" : zero, negative);
    return 10;
zero:
    return 20;
negative:
    return 30;
}

/* The statement is longer than a load from a literal pool reaches. */
NOINLINE static int long_statement(int x) {
    counter = 0x12345678;
    if (x & 4) __asm__ volatile(TEN(TEN(TEN(TEN("add %0, %0, #1\n")))) : "+r"(x) : : "memory");
    return x + counter - 0x12345678;
}

/* These registers are never allocated. */
NOINLINE static long through_scratch(long x) {
    register long in __asm__("ip") = x, out __asm__("ip");
    __asm__("add %0, %1, #1" : "=r"(out) : "r"(in));
    long sum = out, loaded;
    __asm__("ldr %0, %1" : "=r"(loaded) : "Uq"(from_module));
    return sum + loaded;
}

int main(void) {
    int cell;
    CHECK(thrice(from_module) == 231 && subtract(9, 4) == 5);
    CHECK(through_scratch(OPAQUE(22)) == 100);
    registers(OPAQUE(100), OPAQUE(-3), OPAQUE(-7));
    pairs(OPAQUE(2), OPAQUE(0x1ffffffffull), &edges[OPAQUE(18)]);
    CHECK(system_call("written\n", 8) == 8);
    constants(OPAQUE(1));
    memory(&cell);
    floats(1.5, 2);
    CHECK(clobbers(OPAQUE(6)) == 6);
    CHECK(jumps(1) == 10 && jumps(0) == 20 && jumps(-1) == 30);
    CHECK(long_statement(OPAQUE(4)) == 10004 && long_statement(OPAQUE(3)) == 3);
}
