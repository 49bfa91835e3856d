// Builds a document, and writes and reads it several times.
#include "documents.h"
#include "json/json.h"
#include <memory>

int main() {
  Json::Value root;
  for (int index = 0; index < 8000 / WORK_DIVISOR; index++) {
    Json::Value &entry = root.append(Json::objectValue);
    entry["id"] = index, entry["name"] = word(), entry["open"] = below(2) == 0;
    for (int count = below(8); count >= 0; count--) entry["tags"].append(word()), entry["sizes"].append(below(100000));
  }
  std::unique_ptr<Json::CharReader> reader(Json::CharReaderBuilder().newCharReader());
  for (int round = 0; round < 6; round++) {
    Json::StreamWriterBuilder writer;
    writer["indentation"] = round % 2 ? "" : "  ";
    std::string text = Json::writeString(writer, root);
    Json::Value read;
    CHECK(reader->parse(text.data(), text.data() + text.size(), &read, nullptr) && read.size() == root.size());
    root = read;
    printf("%08x\n", digest(text));
  }
}
