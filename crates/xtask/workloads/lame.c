/* Encodes music as MP3 at three constant rates. */
#include "lame.h"
#include "sound.h"

enum { FRAMES = 600000 / WORK_DIVISOR };
static unsigned char encoded[2 * FRAMES];

int main(void) {
  short *sound = make_sound(FRAMES, 2);
  for (int quality = 3; quality <= 7; quality += 2) {
    lame_t lame = lame_init();
    CHECK(lame && !lame_set_quality(lame, quality) && !lame_set_brate(lame, 32 * quality) && !lame_init_params(lame));
    int size = lame_encode_buffer_interleaved(lame, sound, FRAMES, encoded, sizeof encoded);
    CHECK(size > 0);
    size += lame_encode_flush(lame, encoded + size, (int)sizeof encoded - size);
    printf("%d bytes in %d frames\n", size, lame_get_frameNum(lame));
    lame_close(lame);
  }
}
