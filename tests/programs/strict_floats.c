/* With access to the environment, float ops obey the rounding mode and raise their exceptions in order. */
#include <fenv.h>
#include <float.h>
#include <math.h>

#include "check.h"

#pragma STDC FENV_ACCESS ON

#define RAISED(...) (feclearexcept(FE_ALL_EXCEPT), (void)(__VA_ARGS__), fetestexcept(FE_ALL_EXCEPT))

int main(void) {
    double one = 1, three = 3, zero = 0, nan = NAN, large = 0x1p63;
    static const int modes[] = {FE_DOWNWARD, FE_UPWARD, FE_TOWARDZERO, FE_TONEAREST};
    EACH(i, modes) {
        fesetround(modes[i]);
        printf("%d ", FLT_ROUNDS);
        printf("%a %a %La %a %a\n", one / three, (float)(-one / three), one / 3.0L, rint(one / three), (double)(INT64_MAX - i));
    }
    CHECK(RAISED(one / zero) == FE_DIVBYZERO);
    CHECK(RAISED(one / three) == FE_INEXACT);
    CHECK(RAISED(one + three) == 0);
    CHECK(RAISED(nan < one) == FE_INVALID);
    CHECK(RAISED(nan == one) == 0);
    CHECK(RAISED(isless(nan, one)) == 0);
    CHECK(RAISED((uint64_t)large) == 0 && RAISED((uint64_t)three) == 0);
    double huge = 3e12, below = -1, edge = 4294967295.5, least = -2147483648.5;
    CHECK(!((RAISED((uint32_t)edge) | RAISED((int32_t)least)) & FE_INVALID) && RAISED((uint32_t)-zero) == 0);
    CHECK(RAISED((int32_t)huge) & FE_INVALID && RAISED((uint64_t)(2 * large)) & FE_INVALID);
#ifndef __x86_64__ /* There, clang's code does not notice. */
    CHECK(RAISED((uint32_t)huge) & FE_INVALID && RAISED((uint32_t)below) & FE_INVALID);
#endif
    CHECK(one < three && !(one >= three) && nan != nan);
}
