/* Compresses each sample at several block sizes and with both sorters, and expands it with both decoders. */
#include "bzlib.h"
#include "samples.h"

enum { SIZE = 700000 / WORK_DIVISOR, ROOM = 2 * SIZE };
static char packed[ROOM], unpacked[SIZE];

struct setting {
  int block, work_factor, small_decoder;
};

/* A work factor of 1 gives up on the main sorter early, which brings in the fallback. */
static const struct setting settings[] = {{1, 30, 1}, {4, 1, 0}, {9, 30, 0}};

static int unpack(unsigned size, int small_decoder) {
  unsigned room = SIZE;
  memset(unpacked, 0, SIZE);
  return BZ2_bzBuffToBuffDecompress(unpacked, &room, packed, size, small_decoder, 0);
}

int main(void) {
  for (int kind = 0; kind < KINDS; kind++) {
    char *sample = (char *)make_sample(kind, SIZE);
    for (size_t i = 0; i < sizeof settings / sizeof *settings; i++) {
      struct setting setting = settings[i];
      unsigned size = ROOM;
      CHECK(BZ2_bzBuffToBuffCompress(packed, &size, sample, SIZE, setting.block, 0, setting.work_factor) == BZ_OK);
      printf("%s, block %d: %u bytes, %08x", kind_names[kind], setting.block, size, digest((unsigned char *)packed, size));
      CHECK(unpack(size, setting.small_decoder) == BZ_OK);
      CHECK(memcmp(sample, unpacked, SIZE) == 0);
      packed[size / 9] ^= 0x55;
      printf(", damaged: %d\n", unpack(size, 0));
    }
    free(sample);
  }
  return 0;
}
