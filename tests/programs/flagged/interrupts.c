/* Interrupt handlers, entered as the processor would enter them. `iretq` also works without privileges. */
#include "../check.h"

struct record { uint64_t ip, cs, flags, sp, ss; };

static void disturb(uint64_t n) {
    char text[400];
    mix(snprintf(text, sizeof text, "%f %300lu", OPAQUE(1.5), n));
    CHECK((uintptr_t)__builtin_frame_address(0) % 16 == 0);
    __asm__ volatile("pushfq; pop %0" : "=r"(n));
    CHECK(!(n & 0x400));
}

/* Each handler steps over the two bytes of a `ud2`. */
#define HANDLER __attribute__((interrupt, used)) static void
HANDLER leaf(struct record *record) { record->ip += 2; }
HANDLER plain(struct record *record) { record->ip += 2, OPAQUE(&disturb)(record->flags & 0x400); }
HANDLER coded(struct record *record, uint64_t code) { record->ip += 2, OPAQUE(&disturb)(code), CHECK(code == 77); }

#define INTERRUPT(handler, push_code) { \
    const volatile uint64_t *w = edges + 10; \
    uint64_t a = w[0], b = w[1], c = w[2], d = w[3], e = w[4], f = w[5], g = w[6], h = w[7], i = w[8], j = w[9], k = w[10]; \
    double x = a, y = b; \
    __asm__ volatile( \
        "mov %%rsp, %%rbx; sub $128, %%rsp; and $-16, %%rsp; std;" \
        "push %%rbx; mov %%ss, %%ebx; xchg %%rbx, (%%rsp); push %%rbx; pushfq; mov %%cs, %%ebx; push %%rbx;" \
        "lea 1f(%%rip), %%rbx; push %%rbx;" push_code "jmp " #handler "; 1: ud2; cld" \
        : "+r"(a), "+r"(b), "+r"(c), "+r"(d), "+r"(e), "+r"(f), "+r"(g), "+r"(h), "+r"(i), "+r"(j), "+r"(k), "+x"(x), "+x"(y) \
        : : "rbx", "memory"); \
    uint64_t after[] = {a, b, c, d, e, f, g, h, i, j, k}; \
    EACH(index, after) CHECK(after[index] == w[index]); \
    CHECK(x == w[0] && y == w[1]); \
    puts(#handler); \
}

int main(void) {
    INTERRUPT(leaf, "")
    INTERRUPT(plain, "")
    INTERRUPT(coded, "push $77;")
}
