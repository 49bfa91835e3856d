/* Assembly that reads all 8 bytes of an `int` on the stack finds the upper 4 cleared. */
#include "../check.h"

uint64_t seventh(int, int, int, int, int, int, int);
__asm__(".text\n.globl seventh\nseventh: movq 8(%rsp), %rax\nret");

NOINLINE static void soil(uint64_t a, uint64_t b, uint64_t c, uint64_t d, uint64_t e, uint64_t f, uint64_t g) { mix(a ^ b ^ c ^ d ^ e ^ f ^ g); }

int main(void) {
  void (*volatile soils)(uint64_t, uint64_t, uint64_t, uint64_t, uint64_t, uint64_t, uint64_t) = soil;
  soils(0, 0, 0, 0, 0, 0, -1);
  CHECK(seventh(0, 0, 0, 0, 0, 0, OPAQUE(5)) == 5);
  soils(0, 0, 0, 0, 0, 0, -1);
  CHECK(seventh(0, 0, 0, 0, 0, 0, 6) == 6);
}
