/* Inline assembly: every kind of constraint, with statements that share labels and sections. */
#include "../check.h"

__asm__(".text\n.p2align 2\nthrice: add x0, x0, x0, lsl 1\n ret\n"
        ".data\n.byte 1\n.p2align 2\n.globl from_module\nfrom_module: .long 77\n.text\n"
        ".macro ADD_SEVEN to\n add \\to, \\to, 7\n.endm");
long thrice(long);
extern int from_module;
static long counter = 5, pair[2] = {11, 22};
static _Thread_local int per_thread = 3;
typedef int words __attribute__((vector_size(16)));
typedef float two_floats __attribute__((vector_size(8)));

NOINLINE __attribute__((naked)) static long subtract(long a, long b) { __asm__("sub x0, x0, x1\n ret"); }

NOINLINE static void registers(long x, int y, signed char small) {
    long out;
    int narrow;
    __asm__("add %0, %1, %w2, sxtw" : "=r"(out) : "r"(x), "r"(y));
    CHECK(out == x + y);
    __asm__("mov %0, %1\n add %0, %0, %2" : "=&r"(out) : "r"(x), "r"(x));
    __asm__("ADD_SEVEN %x0" : "+r"(out));
    CHECK(out == 2 * x + 7);
    __asm__("sxtb %w0, %w1" : "=r"(narrow) : "r"(small));
    CHECK(narrow == small);
    __asm__("add %x0, %x1, %x2" : "=r"(out) : "rZ"(0L), "rZ"(x));
    CHECK(out == x);
}

NOINLINE static long system_call(const char *text, long size) {
    register long number __asm__("x8") = 64, first __asm__("x0") = 1, third __asm__("x2") = size;
    register const char *second __asm__("x1") = text;
    __asm__ volatile("svc 0" : "+r"(first) : "r"(number), "r"(second), "r"(third) : "memory");
    return first;
}

NOINLINE static void constants(long x) {
    __asm__("add %0, %0, %1\n add %0, %0, %n2\n eor %0, %0, %3" : "+r"(x) : "I"(0x123000), "J"(-4095), "L"(0xff00ff00ff00ff00));
    mix(x);
    __asm__("mov %w0, %1\n orr %w0, %w0, %2" : "=r"(x) : "M"(0xffff1234), "K"(0xf0f0f0f0));
    mix(x);
    __asm__("mov %0, %1\n add %0, %0, %c2" : "=r"(x) : "N"(0x123400000000), "i"(9));
    mix(x);
    __asm__("adrp %0, %1\n add %0, %0, :lo12:%1" : "=r"(x) : "S"(&pair[1]));
    CHECK(*(long *)x == 22);
    report("constants");
}

NOINLINE static void memory(long *cell) {
    char far[70000];
    long local = 4, out;
    __asm__("ldr %0, %1" : "=r"(out) : "m"(local));
    __asm__("str %1, %0" : "=m"(counter) : "r"(out));
    __asm__("stlr %1, %0" : "=Q"(*cell) : "r"(counter + 1));
    __asm__("strb %w1, %0" : "=m"(far[69999]) : "r"(9));
    __asm__("str %w1, %0" : "=m"(per_thread) : "r"(8));
    __asm__ volatile("prfm pldl1keep, %a0" : : "p"(cell));
    CHECK(counter == 4 && *cell == 5 && far[69999] == 9 && per_thread == 8);
}

NOINLINE static void floats(double x, float y, words w, long double wide, two_floats both) {
    __asm__("fadd %d0, %d0, %d0" : "+w"(x));
    __asm__("fneg %s0, %s0" : "+w"(y));
    __asm__("add %0.4s, %0.4s, %0.4s" : "+x"(w));
    __asm__("mov %0.16b, %1.16b" : "=w"(wide) : "w"(wide));
    __asm__("fneg %0.2s, %0.2s" : "+w"(both));
    CHECK(x == 3 && y == -2 && w[3] == 8 && wide == 1.0L / 3 && both[1] == -6);
}

/* A callee keeps only the lower half of v8. */
NOINLINE static void halve_v8(void) { __asm__ volatile("movi v8.16b, 1" : : : "v8"); }

NOINLINE static void across_a_call(void) {
    register words named __asm__("v8");
    __asm__ volatile("movi %0.4s, 5" : "=w"(named));
    words kept = named;
    halve_v8();
    CHECK(OPAQUE(kept)[3] == 5);
}

NOINLINE static long clobbers(long x) {
    __asm__ volatile("bl 1f\n1: mov x19, 0\n mov x16, 0\n mov x0, 0" : : : "x30", "x19", "x16", "x0", "cc");
    return x;
}

NOINLINE static int jumps(long x, long y) {
    int is_less;
    __asm__("cmp %1, %2" : "=@cclt"(is_less) : "r"(x), "r"(y));
    __asm__ goto("cbz %0, %l[zero]\n tbnz %0, 63, %l[negative]" : : "r"(x) : : zero, negative);
    return 10 + is_less;
zero:
    return 20;
negative:
    return 30 + is_less;
}

/* The branch around the statement must reach further than `tbz` does. */
NOINLINE static int long_statement(int x) {
    if (x & 4) __asm__ volatile(TEN(TEN(TEN(TEN("add %w0, %w0, 1\n")))) : "+r"(x));
    return x;
}

int main(void) {
    long cell;
    CHECK(thrice(from_module) == 231 && subtract(9, 4) == 5);
    registers(OPAQUE(100), OPAQUE(-3), OPAQUE(-7));
    CHECK(system_call("written\n", 8) == 8);
    constants(OPAQUE(1));
    memory(&cell);
    floats(1.5, 2, (words){1, 2, 3, 4}, 1.0L / 3, (two_floats){5, 6});
    across_a_call();
    CHECK(clobbers(OPAQUE(6)) == 6);
    CHECK(jumps(1, 2) == 11 && jumps(3, 2) == 10 && jumps(0, 2) == 20 && jumps(-1, 2) == 31);
    CHECK(long_statement(OPAQUE(4)) == 10004 && long_statement(OPAQUE(3)) == 3);
}
