/* Encodes a drawn picture with and without loss, and decodes each result. */
#include "samples.h"
#include "src/webp/decode.h"
#include "src/webp/encode.h"

enum { WIDTH = 640, HEIGHT = 480 };
static uint8_t picture[HEIGHT][WIDTH][4];

/* Gradients, with discs of flat colour and some grain. */
static void draw(void) {
  for (int y = 0; y < HEIGHT; y++)
    for (int x = 0; x < WIDTH; x++) {
      int dx = x % 97 - 48, dy = y % 83 - 41, in_disc = dx * dx + dy * dy < 20 * (x / 97 + 10) * (y / 83 + 1);
      for (int channel = 0; channel < 3; channel++)
        picture[y][x][channel] = (uint8_t)(in_disc ? x / 97 * 40 + channel * 70 : (x * (channel + 1) + y * 2) / 11 + (int)below(9));
      picture[y][x][3] = 255;
    }
}

static void decode(uint8_t *encoded, size_t size) {
  CHECK(size);
  for (int round = 0; round < 12; round++) {
    int width, height;
    uint8_t *decoded = round % 2 ? WebPDecodeRGBA(encoded, size, &width, &height) : WebPDecodeBGR(encoded, size, &width, &height);
    CHECK(decoded && width == WIDTH && height == HEIGHT);
    if (round < 2) printf("%zu bytes, %08x\n", size, digest(decoded, WIDTH * HEIGHT * 3));
    WebPFree(decoded);
  }
  WebPFree(encoded);
}

int main(void) {
  uint8_t *encoded;
  draw();
  for (int quality = 20; quality < 100; quality += 7) {
    size_t size = WebPEncodeRGBA(picture[0][0], WIDTH, HEIGHT, 4 * WIDTH, (float)quality, &encoded);
    decode(encoded, size);
  }
  for (int round = 0; round < 2; round++, draw()) {
    size_t size = WebPEncodeLosslessRGBA(picture[0][0], WIDTH, HEIGHT, 4 * WIDTH, &encoded);
    decode(encoded, size);
  }
}
