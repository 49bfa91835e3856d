/* Prints the digests of three of BLAKE3's test inputs, with the code for the CPU features that the argument gives. */
#include <stdio.h>
#include <stdlib.h>

#include "blake3.h"

/* BLAKE3_TESTING exports this. */
extern _Atomic int g_cpu_features;

int main(int count, char **arguments) {
  static unsigned char input[102400];
  static const size_t sizes[] = {0, 31744, sizeof input};
  if (count != 2) return 1;
  g_cpu_features = atoi(arguments[1]);
  for (size_t i = 0; i < sizeof input; i++) input[i] = i % 251;
  for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
    /* So long an output takes the code that makes many blocks at once. Its start is the digest. */
    unsigned char output[2048];
    blake3_hasher hasher;
    blake3_hasher_init(&hasher);
    blake3_hasher_update(&hasher, input, sizes[i]);
    blake3_hasher_finalize(&hasher, output, sizeof output);
    for (size_t at = 0; at < BLAKE3_OUT_LEN; at++) printf("%02x", output[at]);
    puts("");
  }
  return 0;
}
