/* Inline assembly: every kind of constraint, with statements that share labels and sections. */
#include "../check.h"

__asm__(".text\n.p2align 2\n.globl thrice\n.type thrice, @function\nthrice: mghi %r2, 3\n br %r14\n"
        ".data\n.byte 1\n.p2align 2\n.globl from_module\nfrom_module: .long 77\n.text\n"
        ".macro ADD_SEVEN to\n aghi \\to, 7\n.endm");
long thrice(long);
extern int from_module;
static long counter = 5;
static _Thread_local int per_thread = 3;

NOINLINE static void registers(long x, int y, signed char small) {
    long out;
    __asm__("agfr %0, %2" : "=d"(out) : "0"(x), "r"(y) : "cc");
    CHECK(out == x + y);
    /* In an address, register 0 would read as zero. */
    __asm__("lgr %0, %1\n la %0, 0(%0, %2)" : "=&a"(out) : "d"(x), "a"(x));
    __asm__("ADD_SEVEN %0" : "+r"(out) : : "cc");
    CHECK(out == 2 * x + 7);
    __asm__("lbr %0, %1" : "=d"(y) : "d"(small));
    CHECK(y == small);
}

NOINLINE static long system_call(const char *text, long size) {
    register long number __asm__("r1") = 4, first __asm__("r2") = 1, third __asm__("r4") = size;
    register const char *second __asm__("r3") = text;
    __asm__ volatile("svc 0" : "+d"(first) : "d"(number), "d"(second), "d"(third) : "memory");
    return first;
}

NOINLINE static void constants(long x) {
    __asm__("aghi %0, %1\n xilf %0, %2\n la %0, %3(%0)\n lay %0, %4(%0)"
            : "+a"(x) : "K"(-32768), "I"(255), "J"(4095), "L"(-524288) : "cc");
    CHECK(x == ((1 - 32768) ^ 255) + 4095 - 524288);
    __asm__("lghi %0, %n1\n aghi %0, %c2" : "=d"(x) : "i"(9), "n"(2) : "cc");
    CHECK(x == -7);
}

NOINLINE static void memory(long *cell) {
    char far[600000];
    long local = 4, out;
    int narrow;
    __asm__("lg %0, %1" : "=d"(out) : "m"(local));
    __asm__("stg %1, %0" : "=T"(counter) : "d"(out));
    __asm__("mviy %0, 9" : "=S"(far[599999]));
    __asm__("mvghi %0, 5" : "=Q"(*cell));
    __asm__("st %1, %0" : "=R"(per_thread) : "d"(8));
    __asm__("l %0, %1" : "=d"(narrow) : "R"(((int *)cell)[1]) : "memory");
    CHECK(counter == 4 && *cell == 5 && narrow == 5 && far[599999] == 9 && per_thread == 8);
}

NOINLINE static void floats(double x, float y) {
    __asm__("adbr %0, %0" : "+f"(x) : : "cc");
    __asm__("lcebr %0, %1" : "=f"(y) : "f"(y) : "cc");
    CHECK(x == 3 && y == -2);
}

/* A callee keeps r6, r13 and f8. */
NOINLINE static long clobbers(long x) {
    __asm__ volatile("brasl %%r14, 1f\n1: lghi %%r6, 0\n lghi %%r13, 0\n lghi %%r2, 0\n lzdr %%f8" : : : "r14", "r6", "r13", "r2", "f8");
    return x;
}

NOINLINE static int jumps(long x) {
    __asm__ goto("ltgr %0, %0\n je %l[zero]\n jl %l[negative]" : : "d"(x) : "cc" : zero, negative);
    return 10;
zero:
    return 20;
negative:
    return 30;
}

/* The branch around the statement must reach further than 64 KiB. */
NOINLINE static int long_statement(int x) {
    if (x & 4) __asm__ volatile(TEN(TEN(TEN(TEN("ahi %0, 2\n ahi %0, -1\n")))) : "+d"(x) : : "cc");
    return x;
}

/* These registers are never allocated. */
NOINLINE static long through_scratch(long x) {
    register long in __asm__("r1") = x, out __asm__("r0");
    __asm__("la %0, 1(%1)" : "=r"(out) : "r"(in));
    long sum = out, loaded;
    __asm__("llgf %0, %1" : "=r"(loaded) : "R"(from_module));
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
