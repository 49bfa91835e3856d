// Compresses each kind of sample, and expands it again.
#include "documents.h"
#include "snappy.h"

int main() {
  for (int kind = 0; kind < KINDS; kind++) {
    std::string text = sample(kind, 1000000 / WORK_DIVISOR), packed, unpacked;
    for (int round = 0; round < 30; round++) {
      snappy::Compress(text.data(), text.size(), &packed);
      CHECK(snappy::Uncompress(packed.data(), packed.size(), &unpacked) && unpacked == text);
    }
    printf("%s: %zu\n", kind_names[kind], packed.size());
  }
}
