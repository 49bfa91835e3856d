/* Writes a drawn picture as JPEG and PNG, reads each back, and scales it. */
#include "samples.h"
#include "stb_image.h"
#include "stb_image_resize.h"
#include "stb_image_write.h"

enum { WIDTH = 800, HEIGHT = 600 / WORK_DIVISOR, CHANNELS = 3 };
static uint8_t picture[HEIGHT][WIDTH][CHANNELS], scaled[HEIGHT * WIDTH * CHANNELS], file[2 * sizeof picture];
static int file_size;

static void append(void *context, void *bytes, int size) {
  memcpy(file + file_size, bytes, (size_t)size);
  file_size += size;
}

/* The mean in steps of four does not depend on how floats were rounded. */
static void report(const uint8_t *pixels, size_t size) {
  size_t sum = 0;
  for (size_t i = 0; i < size; i++) sum += pixels[i];
  printf("%zu\n", sum / size / 4);
}

static void read_back(void) {
  for (int round = 0; round < 6; round++) {
    int width, height, channels;
    uint8_t *pixels = stbi_load_from_memory(file, file_size, &width, &height, &channels, CHANNELS + round % 2);
    CHECK(pixels && width == WIDTH && height == HEIGHT);
    if (round == 0) report(pixels, sizeof picture);
    stbi_image_free(pixels);
  }
  file_size = 0;
}

int main(void) {
  for (int y = 0; y < HEIGHT; y++)
    for (int x = 0; x < WIDTH; x++)
      for (int channel = 0; channel < CHANNELS; channel++)
        picture[y][x][channel] = (uint8_t)((x / 50 + y / 40) % 3 ? (x * (channel + 1) + y * 2) / 11 + (int)below(5) : channel * 90);
  for (int quality = 35; quality < 100; quality += 15) {
    CHECK(stbi_write_jpg_to_func(append, NULL, WIDTH, HEIGHT, CHANNELS, picture, quality));
    read_back();
    int width = WIDTH * quality / 100, height = HEIGHT * quality / 100;
    CHECK(stbir_resize_uint8(picture[0][0], WIDTH, HEIGHT, 0, scaled, width, height, 0, CHANNELS));
    report(scaled, (size_t)(width * height * CHANNELS));
  }
  CHECK(stbi_write_png_to_func(append, NULL, WIDTH, HEIGHT, CHANNELS, picture, 0));
  read_back();
}
