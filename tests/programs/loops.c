// Loops that the optimizer rotates, widens, unrolls, hoists from or replaces, at the edges of their trip counts.
#include <stdio.h>

#define OPAQUE __attribute__((noinline))

static int words[40], copied[40], total;
static unsigned char bytes[300];

static void show(const char *name, const void *start, size_t size) {
    unsigned hash = 0;
    for (size_t i = 0; i < size; i++) hash = hash * 31 + ((const unsigned char *)start)[i];
    printf("%s %08x\n", name, hash);
}

OPAQUE static void fill_indexed(int from, int to) {
    for (int i = from; i < to; i++) words[i] = -1;
}

OPAQUE static void fill_once_at_least(unsigned from, unsigned to, unsigned char byte) {
    size_t i = from;
    do bytes[i] = byte; while (++i < to);
}

OPAQUE static void fill_pointer(int *p, int *end) {
    for (; p != end; p++) *p = 0;
}

OPAQUE static void fill_counting_down(unsigned char *p, unsigned char count) {
    do *p++ = 7; while (--count);
}

OPAQUE static void copy_apart(int n) {
    for (int i = 0; i < n; i++) copied[i + 1] = words[i];
}

OPAQUE static void copy_overlapping(int n, int *to, const int *from) {
    for (int i = 0; i < n; i++) to[i] = from[i];
}

OPAQUE static unsigned wrapping_index(unsigned char start, int n) {
    unsigned sum = 0;
    for (unsigned char i = start; n--; i++) sum = sum * 3 + bytes[i];
    return sum;
}

OPAQUE static int negative_index(const int *middle, int n) {
    int sum = 0;
    for (int i = -n; i < n; i++) sum += middle[i] ^ middle[i + 1];
    return sum;
}

OPAQUE static void accumulate(int *cell, const int *numbers, int n) {
    for (int i = 0; i < n; i++) *cell += numbers[i] & 15;
}

OPAQUE static int guarded(const int *maybe, int divisor, int n) {
    int sum = 0;
    for (int i = 0; i < n; i++) {
        if (maybe) sum += *maybe;
        if (divisor) sum += 1000 / divisor;
    }
    return sum;
}

OPAQUE static int small_nest(int x) {
    int matrix[3][3], sum = 0;
    for (int i = 0; i < 3; i++)
        for (int j = 0; j < 3; j++) matrix[i][j] = x * i + j;
    for (int i = 2; i >= 0; i--) {
        if (matrix[i][1] == 5) break;
        sum += matrix[i][2 - i];
    }
    return sum;
}

static void reset(void) {
    for (int i = 0; i < 40; i++) words[i] = i * i + 1, copied[i] = 3;
    for (int i = 0; i < 300; i++) bytes[i] = i * 5;
}

int main(void) {
    for (int n = 0; n < 19; n += 1 + n) {
        reset();
        printf("%u %d %d\n", wrapping_index(250, n), negative_index(words + 20, n), small_nest(n));
        printf("%d %d\n", guarded(0, 0, n), guarded(words + 3, 7, n));
        accumulate(&total, words, n);
        accumulate(words + 2, words, n);
        copy_apart(n);
        copy_overlapping(n, words + 1, words);
        fill_indexed(3, n);
        fill_pointer(words + 20, words + 20 + n);
        fill_counting_down(bytes + 30, n);
        fill_once_at_least(2, n, 0xa5);
        show("total", &total, sizeof total);
        show("words", words, sizeof words);
        show("copied", copied, sizeof copied);
        show("bytes", bytes, sizeof bytes);
    }
}
