// What two files of one program both instantiate.
#include <functional>
#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

inline int constructions;

struct Counted {
    int serial = ++constructions;
    ~Counted() { --constructions; }
};

template <class T> struct Registry {
    static inline Counted instance;
    static inline thread_local std::string local = "thread";
    static int &guarded() {
        static int value = Counted().serial + 100;
        return value;
    }
};

struct Left {
    virtual ~Left() = default;
    virtual Left *self() { return this; }
    long left = 1;
};
struct Right {
    virtual ~Right() = default;
    virtual Right *self() { return this; }
    virtual std::string name(int times, double scale) const = 0;
    virtual int sum(int count, ...) const = 0;
};

template <class T> __attribute__((noinline)) std::vector<T> doubled(const std::vector<T> &items) {
    std::vector<T> result;
    for (const T &item : items) result.push_back(item + item);
    return result;
}

std::unique_ptr<Right> make_both();
/// Calls `callback` while it holds objects. Passes a `std::range_error` on, and turns an `int` into one.
void guard(const std::function<void()> &callback);
std::string library_state();
