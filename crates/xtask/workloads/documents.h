// Deterministic text for the C++ workloads.
#include "samples.h"
#include <string>

static std::string word() {
  char letters[16];
  return std::string(letters, write_word(letters));
}

static std::string sample(int kind, size_t size) {
  unsigned char *bytes = make_sample(kind, size);
  std::string text(bytes, bytes + size);
  free(bytes);
  return text;
}

static uint32_t digest(const std::string &text) { return digest(reinterpret_cast<const unsigned char *>(text.data()), text.size()); }

static std::string catalogue(int books) {
  std::string xml = "<?xml version=\"1.0\"?>\n<catalogue>\n";
  for (int book = 0; book < books; book++) {
    xml += "  <book id=\"" + std::to_string(book) + "\" topic=\"" + word();
    xml += "\" price=\"" + std::to_string(below(90)) + "\">\n    <title>";
    for (int count = below(6); count >= 0; count--) xml += word() + (below(9) ? " " : " &amp; ");
    xml += "</title>\n    <author>" + word() + "</author><!-- checked -->\n  </book>\n";
  }
  return xml + "</catalogue>\n";
}
