/* Deterministic inputs for the compression workloads: five kinds of data that stress different paths. */
#include "scale.h"
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(condition) \
  do { \
    if (!(condition)) { \
      fprintf(stderr, "%s:%d: failed: %s\n", __FILE__, __LINE__, #condition); \
      exit(1); \
    } \
  } while (0)

enum { PROSE, LOG, SIGNAL, RUNS, NOISE, KINDS };
static const char *const kind_names[KINDS] = {"prose", "log", "signal", "runs", "noise"};

static uint64_t random_state = 0x9e3779b97f4a7c15u * WORK_SEED;

static uint32_t below(uint32_t limit) {
  random_state = random_state * 6364136223846793005u + 1442695040888963407u;
  return (uint32_t)(random_state >> 33) % limit;
}

/* Low numbers are the most frequent words, and a word's letters follow from its number. */
static int write_word(char *out) {
  uint32_t word = below(below(below(6000) + 1) + 1), letters = word * 2654435761u + 12345;
  int length = 2 + word % 7;
  for (int i = 0; i < length; i++, letters = letters * 69069 + 1) out[i] = "eeettaaooiinnsshrdlcumwfgypb"[(letters >> 16) % 28];
  return length;
}

static int write_piece(int kind, size_t position, char *out) {
  int length = 0;
  switch (kind) {
  case PROSE:
    length = write_word(out);
    out[length++] = below(12) ? ' ' : '\n';
    break;
  case LOG: {
    uint32_t host = below(40), status = below(9) ? 200 : 404, bytes = below(50000);
    length = sprintf(out, "{\"at\":%zu,\"host\":%u,\"status\":%u,\"bytes\":%u,\"path\":\"/", position / 7, host, status, bytes);
    length += write_word(out + length);
    length += sprintf(out + length, "\"}\n");
    break;
  }
  case SIGNAL: {
    int level = abs((int)(position % 3000) - 1500) * 9 + (int)below(6);
    out[length++] = (char)level;
    out[length++] = (char)(level >> 8);
    break;
  }
  case RUNS:
    length = 1 + (int)below(below(200) + 1);
    memset(out, (int)below(6) * 40, (size_t)length);
    break;
  default:
    out[length++] = (char)below(256);
  }
  return length;
}

static unsigned char *make_sample(int kind, size_t size) {
  char *sample = (char *)malloc(size + 256);
  CHECK(sample);
  for (size_t position = 0; position < size;) position += (size_t)write_piece(kind, position, sample + position);
  return (unsigned char *)sample;
}

static uint32_t digest(const unsigned char *bytes, size_t size) {
  uint32_t hash = 2166136261u;
  for (size_t i = 0; i < size; i++) hash = (hash ^ bytes[i]) * 16777619u;
  return hash;
}
