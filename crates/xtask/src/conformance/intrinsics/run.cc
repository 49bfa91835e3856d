// Runs each case as clang and as Weir compiled it, on the same inputs, and prints those that differ.

#include <setjmp.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include <initializer_list>

#include "calls.h"

enum { ROUNDS = 48, MEMORY = 1024, OUTPUT = 256 };
alignas(64) unsigned char inputs[16][256], memory[MEMORY], output[OUTPUT];
extern const Case by_clang[], by_weir[];

static sigjmp_buf on_fault;
static uint64_t state;

static uint64_t random_word() {
  state = state * 6364136223846793005 + 1442695040888963407;
  return state ^ state >> 29;
}

template <class T, class Make> static void fill(unsigned char *bytes, size_t size, Make make) {
  for (size_t at = 0; at < size; at += sizeof(T)) {
    T lane = make();
    memcpy(bytes + at, &lane, sizeof lane);
  }
}

// Which of two NaNs a sum gives is up to the compiler, so no lane of 16 bits has an exponent of all ones.
static uint16_t finite_bits() {
  uint16_t bits = random_word();
  return (bits & 0x7c00) == 0x7c00 ? bits ^ 0x0400 : bits;
}

static uint32_t finite_float() { return __builtin_bit_cast(uint32_t, (int16_t)random_word() / 97.0f) & ~0x4000u; }

static uint64_t finite_double() {
  return __builtin_bit_cast(uint64_t, (int32_t)random_word() / 9973.0) & ~uint64_t{0x400040004000};
}

static void fill_for(int round, unsigned char *bytes, size_t size) {
  switch (round % 6) {
  case 0: return fill<uint64_t>(bytes, size, [] { return random_word() % 64; });
  case 1: return fill<uint8_t>(bytes, size, [] { return random_word() % 4; });
  case 2: return fill<uint32_t>(bytes, size, finite_float);
  case 3: return fill<uint64_t>(bytes, size, finite_double);
  default: return fill<uint16_t>(bytes, size, finite_bits);
  }
}

struct Effect {
  unsigned char output[OUTPUT], memory[MEMORY];
};

// False if it faults, as it does for an index that is out of bounds or an instruction that the CPU lacks.
static bool run(const Case &it, int round, Effect &effect) {
  state = round + 1;
  fill_for(round, inputs[0], sizeof inputs);
  fill_for(round, memory, sizeof memory);
  memset(output, 0, sizeof output);
  if (sigsetjmp(on_fault, 1)) return false;
  it.run();
  memcpy(effect.output, output, sizeof output);
  memcpy(effect.memory, memory, sizeof memory);
  return true;
}

int main() {
  for (int number : {SIGILL, SIGSEGV, SIGBUS, SIGFPE}) signal(number, [](int) { siglongjmp(on_fault, 1); });
  for (int index = 0; by_clang[index].call; index++) {
    const char *call = by_clang[index].call, *verdict = "not run";
    // Only the smallest inputs are indexes that stay within `memory`.
    int step = strstr(call, "gather") || strstr(call, "scatter") ? 6 : 1;
    for (int round = 0; round < ROUNDS && strcmp(verdict, "differs"); round += step) {
      Effect expected, found;
      if (!run(by_clang[index], round, expected)) continue;
      verdict = run(by_weir[index], round, found) && !memcmp(&expected, &found, sizeof found) ? "agrees" : "differs";
    }
    printf("%s: %s\n", verdict, call);
  }
}
