/* Encodes music and speech at several rates, and decodes each packet. */
#include "opus.h"
#include "sound.h"

enum { RATE = 48000, PACKET = 960, FRAMES = 500 / WORK_DIVISOR * PACKET };
static short decoded[2 * FRAMES];

int main(void) {
  short *sound = make_sound(FRAMES, 2);
  for (int bits = 16000; bits <= 128000; bits *= 2) {
    int error;
    OpusEncoder *encoder = opus_encoder_create(RATE, 2, bits < 40000 ? OPUS_APPLICATION_VOIP : OPUS_APPLICATION_AUDIO, &error);
    OpusDecoder *decoder = opus_decoder_create(RATE, 2, &error);
    CHECK(encoder && decoder && opus_encoder_ctl(encoder, OPUS_SET_BITRATE(bits)) == OPUS_OK);
    for (int frame = 0; frame < FRAMES; frame += PACKET) {
      unsigned char packet[1500];
      int size = opus_encode(encoder, sound + 2 * frame, PACKET, packet, sizeof packet);
      CHECK(size > 0 && opus_decode(decoder, packet, size, decoded + 2 * frame, PACKET, 0) == PACKET);
    }
    printf("%d bits a second: loudness %u\n", bits, loudness(decoded, 2 * FRAMES));
  }
}
