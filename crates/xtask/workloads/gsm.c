/* Encodes sound as a telephone does, and decodes each frame. */
#include "gsm.h"
#include "sound.h"

enum { FRAME = 160, FRAMES = 30000 / WORK_DIVISOR * FRAME };
static short decoded[FRAMES];

int main(void) {
  short *sound = make_sound(FRAMES, 1);
  gsm encoder = gsm_create(), decoder = gsm_create();
  for (int frame = 0; frame < FRAMES; frame += FRAME) {
    gsm_frame packet;
    gsm_encode(encoder, sound + frame, packet);
    CHECK(!gsm_decode(decoder, packet, decoded + frame));
  }
  printf("%08x\n", digest((unsigned char *)decoded, sizeof decoded));
}
