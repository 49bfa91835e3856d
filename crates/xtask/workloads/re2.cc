// Compiles patterns, and searches prose and a log with and without groups.
#include "documents.h"
#include "re2/re2.h"

int main() {
  std::string text = sample(PROSE, 1500000 / WORK_DIVISOR) + sample(LOG, 1500000 / WORK_DIVISOR);
  for (const char *pattern : {"\\b(e\\w+)s\\b", "(?i)(TEA|sea|note)\\w*", "\"status\":404,\"bytes\":(\\d+)", "([a-h]{3,})\\s+t", "(\\w+)/(.*?)\""}) {
    RE2 compiled(pattern);
    re2::StringPiece rest(text), group;
    size_t matches = 0, letters = 0;
    for (; RE2::FindAndConsume(&rest, compiled, &group); matches++) letters += group.size();
    printf("%zu matches, %zu letters\n", matches, letters);
  }
  int found = 0;
  for (int round = 0; round < 4000 / WORK_DIVISOR; round++) {
    std::string pattern = "(" + word();
    pattern += "|" + word() + ")+[a-m]{1,4}\\s";
    found += RE2::PartialMatch(re2::StringPiece(text.data(), 1000), pattern);
  }
  printf("%d found\n", found);
}
