// A little of each kind of control flow, for coverage.
#include "counted.h"
#include <cstdio>

static int unused(int x) { return x ? 1 : 2; }

static int classify(int x) {
    switch (x % 7) {
    case 0:
    case 1:
        return 1;
    case 5:
        x += 2;
    default:
        return x > 10 && x < 40 ? 2 : 3;
    }
}

struct Guard { ~Guard() { std::printf("."); } };

static void risky(int x) {
    Guard guard;
    if (x == 3)
        throw x;
}

__attribute__((no_profile_instrument_function)) static int hidden(int x) { return x + 1; }

int main() {
    int total = hidden(0) + other();
    for (int i = 0; i < 50; i++) {
        total += classify(i) + twice(i);
        if (i > 4)
            continue;
        try {
            risky(i);
            risky(i + 1);
        } catch (int) {
            total++;
        }
    }
    std::printf("%d", total);
}
