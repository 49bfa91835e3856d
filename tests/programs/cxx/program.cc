#include <cstdio>

#include "shared.h"

int main() {
    auto both = make_both();
    std::printf("%s %d %d\n", both->self()->name(4, 2.5).c_str(), both->sum(2, 1.5, 2.5), dynamic_cast<Left *>(&*both) != nullptr);
    std::string state = library_state();
    std::printf("%s %d %d %s\n", doubled<std::string>({state})[0].c_str(), Registry<int>::instance.serial,
                Registry<int>::guarded(), Registry<int>::local.c_str());
    for (auto callback : {+[] { throw 7; }, +[] { Counted inner; throw std::range_error("direct"); }}) {
        int before = constructions;
        try {
            guard(callback);
        } catch (const std::runtime_error &error) {
            std::printf("%s %d\n", error.what(), before - constructions);
        }
    }
}
