/* A deterministic piece of music for the audio workloads, and a measure of how well it survived. */
#include "samples.h"

/* Three voices with triangular waves that change their notes, and a little noise. Channels are interleaved. */
static short *make_sound(size_t frames, int channels) {
  short *sound = malloc(frames * (size_t)channels * sizeof *sound);
  CHECK(sound);
  uint32_t phases[3] = {0}, steps[3] = {0};
  for (size_t frame = 0; frame < frames; frame++) {
    int levels[3];
    for (int voice = 0; voice < 3; voice++) {
      if (frame % (3000 + 1700 * (size_t)voice) == 0) steps[voice] = (20 + below(60)) << (19 + voice);
      phases[voice] += steps[voice];
      levels[voice] = abs((int)(phases[voice] >> 18) - 8192) - 4096;
    }
    for (int channel = 0; channel < channels; channel++)
      *sound++ = (short)(levels[0] + levels[1 + channel] + levels[2 - channel] / 2 + (int)below(64));
  }
  return sound - frames * (size_t)channels;
}

/* The mean magnitude in steps of 256, which does not depend on how floats were rounded. */
static unsigned loudness(const short *sound, size_t count) {
  uint64_t sum = 0;
  for (size_t i = 0; i < count; i++) sum += (uint64_t)abs(sound[i]);
  return (unsigned)(sum / count / 256);
}
