// With an argument, two threads race. Without one, they take turns by a lock, by atomics and by a virtual destructor.
#include <atomic>
#include <cstdio>
#include <memory>
#include <mutex>
#include <thread>

struct Base { virtual ~Base() {} virtual int get() { return 1; } };
struct Derived : Base { int get() override { return 2; } };

static std::mutex lock;
static std::atomic<int> stage;
static int locked, published, raced;

__attribute__((noinline)) static void thrower(int depth) { if (depth) thrower(depth - 1); else throw 1; asm(""); }
__attribute__((noinline)) static void race() { raced++; }

int main(int count, char **) {
    auto shared = std::shared_ptr<Base>(new Derived);
    std::thread other([=] {
        { std::lock_guard<std::mutex> held(lock); locked += shared->get(); }
        published = 5;
        stage.store(1, std::memory_order_release);
        if (count > 1) race();
        stage.fetch_add(1, std::memory_order_relaxed);
    });
    { std::lock_guard<std::mutex> held(lock); locked += shared->get(); }
    while (!stage.load(std::memory_order_acquire)) {}
    int seen = published, expected = 2;
    while (!stage.compare_exchange_weak(expected, 3, std::memory_order_relaxed)) expected = 2;
    try { thrower(3); } catch (int) {}
    if (count > 1) race();
    other.join();
    std::printf("%d %d", locked, seen);
}
