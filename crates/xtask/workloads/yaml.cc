// Builds a document, and writes and reads it.
#include "documents.h"
#include "yaml-cpp/yaml.h"

int main() {
  YAML::Node root;
  for (int index = 0; index < 2000 / WORK_DIVISOR; index++) {
    YAML::Node entry;
    entry["id"] = index, entry["name"] = word();
    for (int count = below(6); count >= 0; count--) entry["tags"].push_back(word());
    root.push_back(entry);
  }
  for (int round = 0; round < 6; round++) {
    std::string text = YAML::Dump(root);
    size_t letters = 0;
    for (const YAML::Node &entry : YAML::Load(text)) letters += entry["name"].as<std::string>().size();
    printf("%08x %zu\n", digest(text), letters);
  }
}
