#include <cstdarg>

#include "shared.h"

// The calls through `Right` go through thunks.
struct Both : Left, Right {
    Both *self() override { return this; }
    std::string name(int times, double scale) const override { return std::to_string(int(left * times * scale)); }
    int sum(int count, ...) const override {
        va_list list;
        va_start(list, count);
        double total = left;
        while (count--) total += va_arg(list, double);
        va_end(list);
        return total;
    }
};

std::unique_ptr<Right> make_both() { return std::make_unique<Both>(); }

void guard(const std::function<void()> &callback) {
    std::map<int, Counted> held{{1, {}}};
    std::vector<Counted> more(2);
    try {
        callback();
    } catch (int number) {
        throw std::range_error(std::to_string(number));
    }
}

std::string library_state() {
    Registry<int>::local += "!";
    return doubled<std::string>({std::to_string(Registry<int>::instance.serial + Registry<int>::guarded()++)})[0];
}
