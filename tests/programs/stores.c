// Narrow stores that may become one, and sums whose carry is tested.
#include <stdint.h>
#include <stdio.h>

#define KEPT __attribute__((noinline))

KEPT void little(uint8_t *p, uint64_t x) { for (int i = 0; i < 8; i++) p[i] = x >> 8 * i; }
KEPT void big(uint8_t *p, uint64_t x) { for (int i = 0; i < 7; i++) p[6 - i] = x >> 8 * i; }
KEPT void mixed(uint8_t *p, uint64_t x) { p[0] = x >> 8, p[1] = x, p[2] = x >> 24, p[3] = x >> 16; }
KEPT void skewed(uint8_t *p, uint64_t x) { p[1] = x >> 3, p[2] = x >> 11, p[3] = (int32_t)x >> 19, p[4] = (int32_t)x >> 27; }
KEPT void halves(uint8_t *p, uint64_t x) { uint16_t *h = (uint16_t *)p; h[0] = x >> 16, h[1] = x, h[2] = x, h[3] = x >> 16; }
KEPT void constants(uint8_t *p, uint64_t x) { p[0] = 0x80, p[1] = 1, p[2] = 0xff, p[3] = 0x90, p[1] = p[x & 7], p[4] = 7; }
KEPT void masked(uint8_t *p, uint64_t x) {
    uint32_t y = x * 3 ^ (uint32_t)p[0] << 8 ^ (uint32_t)p[1] << 16 ^ (uint32_t)p[2] << 24;
    p[4] = y, p[5] = y >> 8, p[6] = y >> 16, p[7] = y >> 24;
}
KEPT void carries(uint8_t *p, uint64_t x) {
    uint64_t y = x * x, sum = x + y, carry = sum < y;
    sum += y >> 1, carry += sum < y >> 1;
    uint32_t low = (uint32_t)x + (uint32_t)y;
    p[0] = carry, p[2] = low >= (uint32_t)x ? low : 0, p[4] = __builtin_ctzg((uint8_t)(sum & 0xc0), 8);
}

int main(void) {
    void (*const all[])(uint8_t *, uint64_t) = {little, big, mixed, skewed, halves, constants, masked, carries};
    uint64_t x = 1;
    for (int round = 0; round < 160; round++) {
        union { uint64_t whole; uint16_t halves[4]; uint8_t bytes[8]; } area = {x};
        x = x * 6364136223846793005 + 1442695040888963407;
        all[round % 8](area.bytes, x ^ x >> 29);
        printf("%016llx\n", (unsigned long long)area.whole);
    }
}
