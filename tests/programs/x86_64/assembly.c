// Inline assembly: every kind of constraint, with statements that share labels and sections.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#define CHECK(x) do { if (!(x)) { printf("line %d\n", __LINE__); exit(1); } } while (0)
#define APART __attribute__((noinline))

__asm__(".text\n.p2align 2\nthrice: lea (%rdi,%rdi,2), %rax\n ret\n nop\n"
        ".data\n.byte 1\n.globl from_module\nfrom_module: .long 77\n.text\n"
        ".macro ADD_SEVEN to\n add $7, \\to\n.endm");
long thrice(long);
extern int from_module;
static long counter = 5, pair[2] = {11, 22};
long exported = 9;
static _Thread_local int per_thread = 3;
_Alignas(64) char aligned[64] = {1};

APART __attribute__((naked)) static long subtract(long a, long b) {
    __asm__("mov %rdi, %rax\n sub %rsi, %rax\n ret");
}

APART static void registers(long x, int y) {
    long out;
    __asm__("lea (%1,%q2), %0" : "=r"(out) : "r"(x), "r"((long)y));
    CHECK(out == x + y);
    __asm__("mov %1, %0\n add %2, %0" : "=&r"(out) : "r"(x), "r"(x));
    CHECK(out == 2 * x);
    __asm__("ADD_SEVEN %0" : "+r"(out));
    CHECK(out == 2 * x + 7);
    uint16_t half = 0x1234;
    __asm__("xchg %b0, %h0" : "+Q"(half));
    CHECK(half == 0x3412);
    uint64_t low, high;
    __asm__("mulq %3" : "=a"(low), "=d"(high) : "%0"(-1ul), "rm"(x) : "cc");
    CHECK(low == -x && high == x - 1);
    __asm__("shl %b1, %k0" : "+R"(y) : "cI"(y));
    __asm__("shl %b1, %k0" : "+q"(y) : "cI"(2));
    CHECK(y == 96);
    register long ten __asm__("r10") = x, twelve __asm__("r12");
    __asm__("lea 1(%%r10), %%r12" : "=r"(twelve) : "r"(ten));
    CHECK(twelve == x + 1);
    char from[4] = "abc", to[4], *s = from, *d = to;
    unsigned long n = 4;
    __asm__ volatile("rep movsb" : "+S"(s), "+D"(d), "+c"(n) : : "memory");
    CHECK(to[2] == 'c' && n == 0 && d == to + 4);
    unsigned a, b, c, e;
    __asm__("cpuid" : "=a"(a), "=b"(b), "=c"(c), "=d"(e) : "0"(0));
    CHECK(a > 0 && b != 0);
    _Bool truth = x > 0;
    __asm__("xor $1, %0" : "+q"(truth));
    CHECK(!truth);
    struct { short a, b; } small = {1, 2};
    __asm__("rol $16, %0" : "+r"(small));
    CHECK(small.a == 2 && small.b == 1);
}

APART static void floats(double x, float y) {
    __asm__("addsd %1, %0" : "+x"(x) : "xm"(1.5));
    CHECK(x == 3.5);
    __asm__("btc $31, %0" : "+r"(y));
    CHECK(y == -1);
    long bits;
    __asm__("movq %1, %0" : "=r"(bits) : "x"(2.0));
    __asm__("xorps %%xmm0, %%xmm0; xorps %%xmm1, %%xmm1" : : : "xmm0", "xmm1");
    CHECK(bits == 1l << 62 && x == 3.5);
    long double wide = 2.5;
    __asm__("fldt %0; fchs; fstpt %0" : "+m"(wide));
    CHECK(wide == -2.5);
}

// It runs often enough to overflow the stack if anything were left there.
APART static void float_stack(long double x, double y) {
    long double root, angle, sine, cosine;
    int whole;
    __asm__("fsqrt" : "=t"(root) : "0"(x));
    __asm__("fpatan" : "=t"(angle) : "0"(x), "u"(0.0L) : "st(1)");
    __asm__("fsincos" : "=t"(cosine), "=u"(sine) : "0"(angle));
    __asm__("fadd %2, %0" : "=&t"(y) : "0"(y), "f"(root));
    __asm__("fistpl %0" : "=m"(whole) : "t"(y) : "st");
    CHECK(root == 3 && angle == 0 && sine == 0 && cosine == 1 && whole == 5);
}

typedef int four __attribute__((vector_size(16)));
APART static void vectors(four v) {
    __asm__("paddd %1, %0" : "+x"(v) : "xm"((four){1, 2, 3, 4}));
    CHECK(v[0] == 2 && v[3] == 5);
}

APART static void memory(long *p) {
    long local = 4, out;
    __asm__("incq %0; incq %1; incq %2; incq %3; incl %4" : "+m"(local), "+m"(counter), "+m"(*p), "+m"(exported), "+m"(per_thread));
    CHECK(local == 5 && counter == 6 && *p == 12 && exported == 10 && per_thread == 4);
    __asm__("mov %H1, %0" : "=r"(out) : "o"(pair));
    CHECK(out == 22);
    __asm__("movq %1, %0" : "=g"(out) : "ir"(-3l));
    __asm__("addq %1, %0" : "+rm"(out) : "er"(1l << 40));
    __asm__("addq %1, %0" : "+r,m"(out) : "m,r"(*p));
    CHECK(out == (1l << 40) + 9);
    __asm__("mov %a1, %0" : "=r"(out) : "r"(p + 1));
    CHECK(out == 22);
    __asm__("lea %c1(%%rip), %0" : "=r"(out) : "i"(&pair[1]));
    CHECK(out == (long)&pair[1]);
    __asm__("mov $%c1 + %n2, %0; add %3, %0; add %4, %0" : "=r"(out) : "n"(10), "K"(4), "N"(200), "Z"(1));
    CHECK(out == 207);
    struct { long a[4]; } large = {{out, 2, 3, 4}};
    __int128 wide = out;
    __asm__ volatile("" : "+r,m"(large) : : "memory");
    __asm__ volatile("" : "+g"(wide));
    CHECK(large.a[0] == 207 && large.a[3] == 4 && wide == 207);
}

APART static int flags(unsigned a, unsigned b) {
    int below; _Bool equal; char sign;
    __asm__("cmp %4, %3" : "=@ccb"(below), "=@ccz"(equal), "=@ccns"(sign) : "r"(a), "r"(b));
    return below * 100 + equal * 10 + sign;
}

APART static int jumps(int x) {
    int out;
    __asm__ goto("lea 1(%1), %0; cmp $1, %1; jb %l[zero]; je %l[one]" : "=&r"(out) : "r"(x) : "cc" : zero, one);
    return out;
zero:
    return 100 + out;
one:
    return 200 + out;
}

APART static long pressure(long a, long b, long c, long d, long e, long f) {
    long g = a * b, h = c * d, i = e * f;
    for (int round = 0; round < 3; round++) {
        __asm__ volatile("xor %%ebx, %%ebx; xor %%r12d, %%r12d; xor %%r13d, %%r13d; xor %%r14d, %%r14d; xor %%r15d, %%r15d; xor %%eax, %%eax"
                         : : : "rax", "rbx", "r12", "r13", "r14", "r15");
        __asm__("add %1, %0; add %2, %1; add %3, %2; add %4, %3; add %5, %4; add %6, %5; add %7, %6; add %8, %7"
                : "+r"(i), "+r"(h), "+r"(g), "+r"(f), "+r"(e), "+r"(d), "+r"(c), "+r"(b) : "r"(a));
    }
    return a + 2 * b + 3 * c + 4 * d + 5 * e + 6 * f + 7 * g + 8 * h + 9 * i;
}

static inline __attribute__((always_inline)) long noted(long x) {
    __asm__ volatile("jmp over%=\n .skip 300\nover%=: inc %0\n"
                     ".pushsection notes, \"aw\"\n .quad over%=\n.popsection" : "+r"(x));
    return x;
}
extern char *__start_notes[], *__stop_notes[];

// The statements move the code that jump tables and label differences point at.
APART static long moved(int which, long x) {
    static const int distances[] = {0, &&second - &&first};
    switch (which) {
    case 0: x = noted(x) * 3; break;
    case 1: x = noted(x + 5) ^ 9; break;
    case 2: x = thrice(x); break;
    case 3: x = subtract(x, 4); break;
    case 4: x = noted(x * x); break;
    case 5: x = noted(-x); break;
    }
    goto *(&&first + distances[which & 1]);
first:
    x = noted(x);
second:
    return x;
}

int main(void) {
    registers(40, 3);
    floats(2, 1);
    for (int round = 0; round < 10; round++) float_stack(9, 2);
    vectors((four){1, 1, 1, 1});
    memory(pair);
    CHECK(flags(1, 2) == 100 && flags(2, 2) == 11 && flags(3, 2) == 1);
    CHECK(jumps(0) == 101 && jumps(1) == 202 && jumps(7) == 8);
    printf("%ld\n", pressure(1, 2, 3, 4, 5, 6));
    for (int which = 0; which < 7; which++) printf("%ld\n", moved(which, 10));
    CHECK(__stop_notes - __start_notes >= 5 && from_module == 77);
    char *volatile address = aligned;
    CHECK((uintptr_t)address % 64 == 0);

    long x = 1;
    __asm__ volatile("" : "+r"(x) : : "memory");
    __asm__ volatile(".p2align 5");
    __asm__ volatile("{addq $2, %0|add %0, 2}" : "+r"(x));
    __asm__ volatile(".intel_syntax noprefix\n add rax, 4\n.att_syntax" : "+a"(x));
    __asm__ volatile("jmp 8f");
    __asm__ volatile("ud2\n8:");
    CHECK(x == 7);
    return 0;
}
