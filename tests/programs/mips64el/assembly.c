/* Inline assembly: every kind of constraint, with statements that share labels and sections. */
#include "../check.h"

__asm__(".text\n.p2align 2\n.globl thrice\n.type thrice, @function\nthrice: dsll $2, $4, 1\n daddu $2, $2, $4\n jr $31\n nop\n"
        ".data\n.byte 1\n.p2align 2\n.globl from_module\nfrom_module: .word 77\n.text\n"
        ".macro ADD_SEVEN to\n daddiu \\to, \\to, 7\n.endm");
long thrice(long);
extern int from_module;
static long counter = 5;
static _Thread_local int per_thread = 3;

NOINLINE static void registers(long x, int y, long wide) {
    long out;
    __asm__("daddu %0, %1, %2" : "=r"(out) : "d"(x), "r"(y));
    CHECK(out == x + y);
    __asm__("move %0, %1\n daddu %0, %0, %2" : "=&r"(out) : "r"(x), "r"(x));
    __asm__("ADD_SEVEN %0" : "+r"(out));
    CHECK(out == 2 * x + 7);
    /* The CPU expects 32 bits in a register to be sign-extended. */
    __asm__("move %0, %1" : "=r"(out) : "r"((int)wide));
    CHECK(out == (int)wide);
    __asm__("daddu %0, %z1, %z2" : "=r"(out) : "Jr"(0L), "Jr"(x));
    CHECK(out == x);
    __asm__("dmultu %1, %1\n mfhi %0" : "=r"(out) : "r"(x << 32) : "hi", "lo");
    CHECK(out == x * x);
}

NOINLINE static long system_call(const char *text, long size) {
    register long number __asm__("$2") = 5001, first __asm__("$4") = 1, third __asm__("$6") = size;
    register const char *second __asm__("$5") = text;
    __asm__ volatile("syscall" : "+r"(number) : "r"(first), "r"(second), "r"(third)
                     : "$1", "$3", "$7", "$10", "$11", "$12", "$13", "$14", "$15", "$24", "$25", "hi", "lo", "memory");
    return number;
}

NOINLINE static void constants(long x) {
    __asm__("daddiu %0, %0, %1\n xori %0, %0, %2\n daddiu %0, %0, %3" : "+r"(x) : "I"(-32768), "K"(0xffff), "N"(-9));
    CHECK(x == ((1 - 32768) ^ 0xffff) - 9);
    __asm__("li %0, %1\n ori %0, %0, %x2" : "=r"(x) : "L"(0x12340000), "i"(0x75678));
    CHECK(x == 0x12345678);
}

NOINLINE static void memory(long *cell) {
    char far[70000];
    long local = 4, out;
    __asm__("ld %0, %1" : "=r"(out) : "m"(local));
    __asm__("sd %1, %0" : "=R"(counter) : "r"(out));
    __asm__("1: lld %0, %1\n daddiu %0, %0, 5\n scd %0, %1\n beqz %0, 1b" : "=&r"(out), "+ZC"(*cell));
    __asm__("sb %1, %0" : "=m"(far[69999]) : "r"(9));
    __asm__("sw %1, %0" : "=m"(per_thread) : "r"(8));
    CHECK(counter == 4 && *cell == 5 && far[69999] == 9 && per_thread == 8);
}

NOINLINE static void floats(double x, float y) {
    __asm__("add.d %0, %0, %0" : "+f"(x));
    __asm__("neg.s %0, %1" : "=f"(y) : "f"(y));
    CHECK(x == 3 && y == -2);
}

/* A callee keeps $16 and $f24. */
NOINLINE static long clobbers(long x) {
    __asm__ volatile("bal 1f\n1: move $16, $0\n move $4, $0\n dmtc1 $0, $f24" : : : "$31", "$16", "$4", "$f24");
    return x;
}

/* The assembler fills delay slots, unless a statement says that it does so itself. */
NOINLINE static int jumps(long x) {
    __asm__(".set push\n.set noreorder\n b 1f\n daddiu %0, %0, -1\n daddiu %0, %0, 9\n1:\n.set pop" : "+r"(x));
    __asm__ goto("beqz %0, %l[zero]\n bltz %0, %l[negative]" : : "r"(x) : : zero, negative);
    return 10;
zero:
    return 20;
negative:
    return 30;
}

/* The branch around the statement must reach further than 128 KiB. */
#define STEP "addiu %0, %0, 1\n"
NOINLINE static int long_statement(int x) {
    if (x & 4) __asm__ volatile(TEN(TEN(TEN(TEN(STEP STEP STEP STEP)))) : "+r"(x));
    return x;
}

/* These registers are never allocated. */
NOINLINE static long through_scratch(long x) {
    register long in __asm__("$24") = x, out __asm__("$24");
    __asm__("daddiu %0, %1, 1" : "=r"(out) : "r"(in));
    long sum = out, loaded;
    __asm__("ll %0, %1" : "=r"(loaded) : "ZC"(from_module));
    return sum + loaded;
}

int main(void) {
    long cell = 0;
    CHECK(thrice(from_module) == 231);
    CHECK(through_scratch(OPAQUE(22)) == 100);
    registers(OPAQUE(100), OPAQUE(-3), OPAQUE(0x180000000));
    CHECK(system_call("written\n", 8) == 8);
    constants(OPAQUE(1));
    memory(&cell);
    floats(1.5, 2);
    CHECK(clobbers(OPAQUE(6)) == 6);
    CHECK(jumps(2) == 10 && jumps(1) == 20 && jumps(0) == 30);
    CHECK(long_statement(OPAQUE(4)) == 40004 && long_statement(OPAQUE(3)) == 3);
}
