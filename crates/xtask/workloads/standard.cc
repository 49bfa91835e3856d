// Small programs on the standard library. The argument names one; without it they are listed.
#include "documents.h"
#include <algorithm>
#include <bitset>
#include <complex>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <numeric>
#include <optional>
#include <queue>
#include <random>
#include <ranges>
#include <regex>
#include <sstream>
#include <unordered_map>
#include <variant>
#include <vector>

static std::vector<int> numbers(int count, int limit) {
  std::vector<int> all(count);
  for (int &number : all) number = below(limit);
  return all;
}

static uint64_t sorting() {
  std::vector<int> all = numbers(20000, 1 << 30), stable = all;
  std::sort(all.begin(), all.end());
  std::stable_sort(stable.begin(), stable.end(), [](int a, int b) { return a % 1024 < b % 1024; });
  return all[777] + stable[777] + (std::lower_bound(all.begin(), all.end(), 1 << 29) - all.begin());
}

static uint64_t trees() {
  std::map<int, int> counts;
  for (int number : numbers(15000, 4000)) counts[number]++;
  std::erase_if(counts, [](auto &entry) { return entry.second % 2; });
  return std::accumulate(counts.begin(), counts.end(), uint64_t(), [](uint64_t sum, auto &entry) { return sum + entry.first * entry.second; });
}

static uint64_t hashing() {
  std::unordered_map<std::string, int> counts;
  for (int i = 0; i < 30000; i++) counts[word()]++;
  return counts.size();
}

static uint64_t strings() {
  static const std::string text = sample(PROSE, 300000);
  std::vector<std::string> words;
  for (size_t start = 0, end; (end = text.find_first_of(" \n", start)) != text.npos; start = end + 1) words.push_back(text.substr(start, end - start));
  std::string joined;
  for (std::string &it : words) std::reverse(it.begin(), it.end()), joined += it + ',';
  return std::count(joined.begin(), joined.end(), 'e');
}

static uint64_t distributions() {
  static std::mt19937 engine;
  std::uniform_real_distribution<double> real(0, 1);
  std::uniform_int_distribution<int> die(1, 6);
  uint64_t hits = 0;
  for (int i = 0; i < 100000; i++) hits += real(engine) < 0.25, hits += die(engine);
  return hits;
}

static uint64_t variants() {
  using Item = std::variant<int, double, std::pair<short, short>>;
  std::vector<Item> items;
  for (int i = 0; i < 3000; i++) items.push_back(i % 7 < 3 ? Item(i) : i % 7 < 5 ? Item(i / 2.0) : Item(std::pair<short, short>(i, 3)));
  uint64_t sum = 0;
  for (int round = 0; round < 300; round++)
    for (const Item &item : items)
      sum += std::visit([&](auto it) -> int { if constexpr (requires { it.first; }) return it.first * it.second; else return int(it) + round; }, item);
  return sum;
}

static uint64_t adaptors() {
  static const std::vector<int> all = numbers(2000, 1000);
  uint64_t sum = 0;
  for (int round = 0; round < 300; round++) {
    for (int it : all | std::views::filter([](int it) { return it % 16; }) | std::views::transform([&](int it) { return it * round; }) | std::views::take(1500)) sum += it;
    for (int it : std::views::iota(0, 2000) | std::views::reverse | std::views::transform([](int at) { return all[at] ^ at; })) sum += it;
  }
  return sum;
}

struct Shape {
  virtual ~Shape() = default;
  virtual int area() const = 0;
};
struct Square final : Shape {
  int side;
  explicit Square(int side) : side(side) {}
  int area() const override { return side * side; }
};
struct Strip final : Shape {
  int area() const override { return 7; }
};

static uint64_t objects() {
  std::vector<std::shared_ptr<Shape>> shapes;
  for (int i = 0; i < 5000; i++) i % 3 ? shapes.push_back(std::make_shared<Square>(i % 100)) : shapes.push_back(std::make_unique<Strip>());
  uint64_t sum = 0;
  std::function<void(int)> add = [&](int area) { sum += area; };
  for (int round = 0; round < 60; round++)
    for (auto shape : shapes) add(shape->area());
  return sum;
}

static uint64_t algorithms() {
  static const std::vector<int> all = numbers(3000, 1000);
  std::vector<int> other(all.size());
  uint64_t sum = 0;
  for (int round = 0; round < 300; round++) {
    std::transform(all.begin(), all.end(), other.begin(), [&](int it) { return std::clamp(it - round, 0, 500); });
    std::reverse(other.begin(), other.end());
    std::replace(other.begin(), other.end(), 500, round);
    sum += std::inner_product(all.begin(), all.end(), other.begin(), 0) + std::count_if(other.begin(), other.end(), [](int it) { return it & 1; });
    sum += *std::max_element(other.begin(), other.end());
  }
  return sum;
}

static uint64_t heaps() {
  std::priority_queue<std::pair<int, int>> heap;
  std::deque<int> recent;
  uint64_t sum = 0;
  for (int number : numbers(30000, 1 << 20)) {
    heap.emplace(number, int(recent.size())), recent.push_back(number);
    if (heap.size() > 1000) sum += heap.top().first + recent.front(), heap.pop(), recent.pop_front();
  }
  return sum;
}

static uint64_t patterns() {
  static const std::string text = sample(PROSE, 20000);
  std::regex pattern("\\b(e\\w+)([st])\\b");
  return std::distance(std::sregex_iterator(text.begin(), text.end(), pattern), {});
}

static std::optional<int> escape_time(std::complex<double> point) {
  std::complex<double> z;
  for (int step = 0; step < 60; step++, z = z * z + point)
    if (std::norm(z) > 4) return step;
  return {};
}

static uint64_t values() {
  std::vector<bool> inside;
  for (int y = 0; y < 128; y++)
    for (int x = 0; x < 128; x++) inside.push_back(escape_time({x / 48.0 - 2, y / 64.0 - 1}).value_or(99) > 9);
  return std::count(inside.begin(), inside.end(), true);
}

#define CASE(name) {#name, name}
int main(int count, char **arguments) {
  const std::pair<std::string, uint64_t (*)()> cases[] = {
      CASE(sorting),  CASE(trees),   CASE(hashing),    CASE(strings), CASE(distributions), CASE(variants),
      CASE(adaptors), CASE(objects), CASE(algorithms), CASE(heaps),   CASE(patterns),      CASE(values)};
  for (auto &[name, run] : cases) {
    uint64_t hash = 0;
    if (count == 1) puts(name.c_str());
    if (count == 1 || name != arguments[1]) continue;
    for (int round = 0; round < 80 / WORK_DIVISOR; round++) hash = hash * 31 + run();
    printf("%llx\n", (unsigned long long)hash);
  }
}
