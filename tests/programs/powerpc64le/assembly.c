/* Inline assembly: every kind of constraint, with statements that share labels and sections. */
#include "../check.h"

__asm__(".text\n.p2align 2\n.globl thrice\n.type thrice, @function\nthrice: mulli 3, 3, 3\n blr\n"
        ".data\n.byte 1\n.p2align 2\n.globl from_module\nfrom_module: .long 77\n.text\n"
        ".macro ADD_SEVEN to\n addi \\to, \\to, 7\n.endm");
long thrice(long);
extern int from_module;
static long counter = 5;
static _Thread_local int per_thread = 3;

NOINLINE static void registers(long x, int y, signed char small) {
    long out;
    __asm__("extsw %0, %2\n add %0, %0, %1" : "=&r"(out) : "r"(x), "r"(y));
    CHECK(out == x + y);
    /* As a base, register 0 would read as zero. */
    __asm__("addi %0, %1, 1" : "=b"(out) : "b"(x));
    __asm__("ADD_SEVEN %0" : "+b"(out));
    CHECK(out == x + 8);
    __asm__("extsb %0, %1" : "=r"(y) : "0"((int)(unsigned char)small));
    CHECK(y == small);
}

NOINLINE static long system_call(const char *text, long size) {
    register long number __asm__("r0") = 4, first __asm__("r3") = 1, third __asm__("r5") = size;
    register const char *second __asm__("r4") = text;
    __asm__ volatile("sc" : "+r"(first), "+r"(number), "+r"(second), "+r"(third)
                     : : "r6", "r7", "r8", "r9", "r10", "r11", "r12", "cr0", "ctr", "xer", "memory");
    return first;
}

NOINLINE static void constants(long x) {
    __asm__("addi %0, %0, %1\n xori %0, %0, %2\n addi %0, %0, %n3" : "+b"(x) : "I"(-32768), "K"(0xffff), "i"(9));
    CHECK(x == ((1 - 32768) ^ 0xffff) - 9);
    __asm__("add%I2 %0, %1, %2" : "=r"(x) : "b"(OPAQUE(4L)), "I"(5));
    CHECK(x == 9);
}

NOINLINE static void memory(long *cell) {
    char far[70000];
    long local = 4, out;
    __asm__("ld%U1%X1 %0, %1" : "=r"(out) : "m"(local));
    __asm__("std%U0%X0 %1, %0" : "=m"(counter) : "r"(out));
    __asm__("stdbrx %1, %y0" : "=Z"(*cell) : "r"(counter + 1));
    __asm__("stb%U0%X0 %1, %0" : "=m"(far[69999]) : "r"(9));
    __asm__("stw%U0%X0 %1, %0" : "=m"(per_thread) : "r"(8));
    CHECK(counter == 4 && *cell == 5L << 56 && far[69999] == 9 && per_thread == 8);
}

NOINLINE static void floats(double x, float y) {
    __asm__("fadd %0, %0, %0" : "+d"(x));
    __asm__("fneg %0, %1" : "=f"(y) : "f"(y));
    CHECK(x == 3 && y == -2);
}

/* A callee keeps r14, r31, f14 and the field cr2. */
NOINLINE static long clobbers(long x) {
    __asm__ volatile("bl 1f\n1: li 14, 0\n li 3, 0\n mtctr 3\n fsub 14, 1, 1\n cmpdi 2, 3, 1" : : : "lr", "r14", "r3", "ctr", "fr14", "cr2");
    return x;
}

NOINLINE static int jumps(long x) {
    __asm__ goto("cmpdi %0, 0\n beq %l[zero]\n blt %l[negative]" : : "r"(x) : "cr0" : zero, negative);
    return 10;
zero:
    return 20;
negative:
    return 30;
}

/* The branch around the statement must reach further than a conditional one does. */
NOINLINE static int long_statement(int x) {
    if (x & 4) __asm__ volatile(TEN(TEN(TEN(TEN("addi %0, %0, 1\n")))) : "+b"(x));
    return x;
}

/* These registers are never allocated. */
NOINLINE static long through_scratch(long x) {
    register long in __asm__("r12") = x, out __asm__("r0");
    __asm__("addi %0, %1, 1" : "=r"(out) : "r"(in));
    long sum = out, loaded;
    __asm__("lwz %0, %1" : "=r"(loaded) : "m"(from_module));
    return sum + loaded;
}

int main(void) {
    long cell;
    CHECK(thrice(from_module) == 231);
    CHECK(through_scratch(OPAQUE(22)) == 100);
    registers(OPAQUE(100), OPAQUE(-3), OPAQUE(-7));
    CHECK(system_call("written\n", 8) == 8);
    constants(OPAQUE(1));
    memory(&cell);
    floats(1.5, 2);
    CHECK(clobbers(OPAQUE(6)) == 6);
    CHECK(jumps(1) == 10 && jumps(0) == 20 && jumps(-1) == 30);
    CHECK(long_statement(OPAQUE(4)) == 10004 && long_statement(OPAQUE(3)) == 3);
}
