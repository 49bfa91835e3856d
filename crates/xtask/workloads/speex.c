/* Encodes sound in the narrow and the wide band, and decodes each frame. */
#include "sound.h"
#include "speex/speex.h"

enum { FRAMES = 2000 / WORK_DIVISOR * 320 };
static short decoded[FRAMES];

int main(void) {
  short *sound = make_sound(FRAMES, 1);
  for (int band = 0; band < 2; band++) {
    void *encoder = speex_encoder_init(speex_lib_get_mode(band)), *decoder = speex_decoder_init(speex_lib_get_mode(band));
    int length, complexity = 4;
    SpeexBits bits;
    speex_bits_init(&bits);
    CHECK(!speex_encoder_ctl(encoder, SPEEX_GET_FRAME_SIZE, &length) && !speex_encoder_ctl(encoder, SPEEX_SET_COMPLEXITY, &complexity));
    for (int frame = 0; frame < FRAMES; frame += length) {
      speex_bits_reset(&bits);
      speex_encode_int(encoder, sound + frame, &bits);
      speex_bits_rewind(&bits);
      CHECK(!speex_decode_int(decoder, &bits, decoded + frame));
    }
    printf("band %d: loudness %u\n", band, loudness(decoded, FRAMES));
  }
}
