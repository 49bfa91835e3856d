// Formats integers, floats, strings and ranges.
#include "documents.h"
#include "fmt/ranges.h"
#include <vector>

int main() {
  std::vector<int> numbers{3, -14, 159, 2653};
  for (int round = 0; round < 5; round++) {
    fmt::memory_buffer out;
    for (int line = 0; line < 100000 / WORK_DIVISOR; line++) {
      uint32_t number = below(1 << 30);
      fmt::format_to(fmt::appender(out), "{} {:08x} {:+>12} {:<10}|", line, number, -int64_t(number) * line, word());
      fmt::format_to(fmt::appender(out), "{} {:.3f} {:g} {}\n", number / 1024.0, number / 7.0, float(line), numbers);
    }
    printf("%08x\n", digest(fmt::to_string(out)));
  }
}
