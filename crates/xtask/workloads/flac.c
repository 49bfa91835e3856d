/* Encodes music at three levels. The encoder decodes what it wrote, and compares. */
#include "FLAC/stream_encoder.h"
#include "sound.h"

enum { FRAMES = 2000000 / WORK_DIVISOR };
static FLAC__int32 wide[2 * FRAMES];

static FLAC__StreamEncoderWriteStatus count(const FLAC__StreamEncoder *encoder, const FLAC__byte *bytes, size_t size,
                                            uint32_t samples, uint32_t frame, void *total) {
  *(size_t *)total += size;
  return FLAC__STREAM_ENCODER_WRITE_STATUS_OK;
}

int main(void) {
  short *sound = make_sound(FRAMES, 2);
  for (int i = 0; i < 2 * FRAMES; i++) wide[i] = sound[i];
  for (unsigned level = 2; level <= 8; level += 3) {
    size_t total = 0;
    FLAC__StreamEncoder *encoder = FLAC__stream_encoder_new();
    CHECK(FLAC__stream_encoder_set_verify(encoder, 1) && FLAC__stream_encoder_set_compression_level(encoder, level));
    CHECK(!FLAC__stream_encoder_init_stream(encoder, count, NULL, NULL, NULL, &total));
    CHECK(FLAC__stream_encoder_process_interleaved(encoder, wide, FRAMES) && FLAC__stream_encoder_finish(encoder));
    printf("level %u: %zu%% of the input\n", level, 25 * total / FRAMES);
    FLAC__stream_encoder_delete(encoder);
  }
}
