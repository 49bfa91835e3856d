/* Compresses each sample at several levels and strategies, and expands it again through small and large buffers. */
#include "samples.h"
#include "zlib.h"

enum { SIZE = 1500000 / WORK_DIVISOR, ROOM = 2 * SIZE };
static unsigned char packed[ROOM], unpacked[SIZE + 1];

struct setting {
  int level, strategy, window;
};

/* A window of 31 asks for the gzip wrapper with its CRC, and a negative one for no wrapper. */
static const struct setting settings[] = {
    {0, Z_DEFAULT_STRATEGY, 31}, {1, Z_DEFAULT_STRATEGY, 15}, {3, Z_DEFAULT_STRATEGY, 31},
    {6, Z_DEFAULT_STRATEGY, 15}, {8, Z_DEFAULT_STRATEGY, 12}, {5, Z_FILTERED, -15},
    {6, Z_HUFFMAN_ONLY, 31},     {6, Z_RLE, 15},              {2, Z_FIXED, -11},
};

static uInt pack(unsigned char *sample, struct setting setting) {
  z_stream stream = {.next_in = sample, .next_out = packed, .avail_out = ROOM};
  CHECK(deflateInit2(&stream, setting.level, Z_DEFLATED, setting.window, 8, setting.strategy) == Z_OK);
  for (int part = 1; part <= 10; part++) {
    stream.avail_in = SIZE / 10;
    if (part == 10) CHECK(deflate(&stream, Z_FINISH) == Z_STREAM_END);
    else CHECK(deflate(&stream, part % 4 ? Z_NO_FLUSH : Z_SYNC_FLUSH) == Z_OK);
  }
  CHECK(deflateEnd(&stream) == Z_OK);
  return (uInt)stream.total_out;
}

static int unpack(uInt size, int window, uInt step) {
  z_stream stream = {.next_in = packed, .avail_in = size, .next_out = unpacked};
  int status = inflateInit2(&stream, window);
  while (status == Z_OK) {
    uInt left = (uInt)(sizeof unpacked - stream.total_out);
    stream.avail_out = left < step ? left : step;
    status = inflate(&stream, Z_NO_FLUSH);
  }
  CHECK(inflateEnd(&stream) == Z_OK);
  return status;
}

int main(void) {
  for (int kind = 0; kind < KINDS; kind++) {
    unsigned char *sample = make_sample(kind, SIZE);
    printf("%s: crc %08lx, adler %08lx\n", kind_names[kind], crc32(0, sample, SIZE), adler32(1, sample, SIZE));
    for (size_t i = 0; i < sizeof settings / sizeof *settings; i++) {
      uInt size = pack(sample, settings[i]);
      printf("  setting %zu: %u bytes, %08x", i, size, digest(packed, size));
      for (uInt step = 700; step < SIZE; step *= 200) {
        memset(unpacked, 0, SIZE);
        CHECK(unpack(size, settings[i].window, step) == Z_STREAM_END);
        CHECK(memcmp(sample, unpacked, SIZE) == 0);
      }
      packed[size / 9] ^= 0x55;
      printf(", damaged: %d\n", unpack(size, settings[i].window, SIZE));
    }
    free(sample);
  }
  return 0;
}
