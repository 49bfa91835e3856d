/* Compresses each sample with each of the match finders, at once and as a stream, and expands it again. */
#include "samples.h"
#include "zstd.h"

enum { SIZE = 1500000 / WORK_DIVISOR, ROOM = 2 * SIZE, PIECE = 30000, EXPANSIONS = 6 };
static char packed[ROOM], unpacked[SIZE];

/* The slow levels get less of the sample. */
static const struct { int level, share; } settings[] = {{-3, 1}, {1, 1}, {3, 1}, {5, 1}, {9, 2}, {13, 5}, {17, 10}};

static size_t checked(size_t code) {
  CHECK(!ZSTD_isError(code));
  return code;
}

static size_t pack_as_stream(ZSTD_CCtx *context, const char *sample) {
  ZSTD_outBuffer out = {packed, ROOM, 0};
  checked(ZSTD_CCtx_reset(context, ZSTD_reset_session_and_parameters));
  checked(ZSTD_CCtx_setParameter(context, ZSTD_c_checksumFlag, 1));
  checked(ZSTD_CCtx_setParameter(context, ZSTD_c_enableLongDistanceMatching, 1));
  for (size_t done = 0; done < SIZE; done += PIECE) {
    ZSTD_inBuffer in = {sample + done, PIECE, 0};
    checked(ZSTD_compressStream2(context, &out, &in, done + PIECE < SIZE ? ZSTD_e_continue : ZSTD_e_end));
    CHECK(in.pos == PIECE);
  }
  return out.pos;
}

static void check_round_trip(const char *sample, size_t size, size_t packed_size) {
  memset(unpacked, 0, size);
  for (int i = 0; i < EXPANSIONS; i++) CHECK(ZSTD_decompress(unpacked, SIZE, packed, packed_size) == size);
  CHECK(memcmp(sample, unpacked, size) == 0);
  printf(": %zu bytes, %08x\n", packed_size, digest((unsigned char *)packed, packed_size));
}

int main(void) {
  ZSTD_CCtx *context = ZSTD_createCCtx();
  CHECK(context);
  for (int kind = 0; kind < KINDS; kind++) {
    char *sample = (char *)make_sample(kind, SIZE);
    for (size_t i = 0; i < sizeof settings / sizeof *settings; i++) {
      size_t size = SIZE / settings[i].share;
      printf("%s, level %d", kind_names[kind], settings[i].level);
      check_round_trip(sample, size, checked(ZSTD_compressCCtx(context, packed, ROOM, sample, size, settings[i].level)));
    }
    size_t size = pack_as_stream(context, sample);
    printf("%s, stream", kind_names[kind]);
    check_round_trip(sample, SIZE, size);
    packed[size / 2] ^= 0x55;
    CHECK(ZSTD_isError(ZSTD_decompress(unpacked, SIZE, packed, size)));
    free(sample);
  }
  ZSTD_freeCCtx(context);
  return 0;
}
