/* Loads what the JIT's linker made, and calls into it. Each record of the file has three words: an offset, the number of
   bytes that follow and go there, and zero or the address of a function to call. */
#include <stdint.h>
#include <stdio.h>
#include <sys/mman.h>

int main(void) {
    char *base = mmap((void *)BASE, 1 << 30, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    FILE *file = fopen("image", "rb");
    for (uint64_t record[3]; base == (char *)BASE && fread(record, sizeof record, 1, file);) {
        if (record[2]) printf("%lld\n", ((long long (*)(long long))record[2])(10));
        if (fread(base + record[0], 1, record[1], file)) __builtin___clear_cache(base + record[0], base + record[0] + record[1]);
    }
}
