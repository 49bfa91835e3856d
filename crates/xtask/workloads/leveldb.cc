// Fills a database in memory, and reads it by key and in order.
#include "documents.h"
#include "helpers/memenv/memenv.h"
#include "leveldb/db.h"
#include "leveldb/env.h"
#include "leveldb/filter_policy.h"
#include <memory>

int main() {
  leveldb::Options options;
  options.env = leveldb::NewMemEnv(leveldb::Env::Default());
  options.filter_policy = leveldb::NewBloomFilterPolicy(10);
  // Only the explicit compactions run, so the work is the same each time.
  options.create_if_missing = true, options.write_buffer_size = 1 << 28;
  leveldb::DB *db;
  CHECK(leveldb::DB::Open(options, "/db", &db).ok());
  auto key = [] { std::string start = word(); return start + std::to_string(below(100)); };
  for (int round = 0; round < 3; round++) {
    size_t found = 0, bytes = 0;
    std::string value;
    for (int i = 0; i < 50000 / WORK_DIVISOR; i++) {
      value = word();
      CHECK(db->Put({}, key(), value).ok());
    }
    db->CompactRange(nullptr, nullptr);
    for (int i = 0; i < 80000 / WORK_DIVISOR; i++) found += db->Get({}, key(), &value).ok();
    std::unique_ptr<leveldb::Iterator> all(db->NewIterator({}));
    for (all->SeekToFirst(); all->Valid(); all->Next()) bytes += all->key().size() + all->value().size();
    printf("%zu found, %zu bytes\n", found, bytes);
  }
  delete db;
}
