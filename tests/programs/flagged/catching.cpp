// Catch clauses, rethrowing and destructors.
#include <cstdio>

struct Noisy {
    int id;
    ~Noisy() { std::printf("drop %d\n", id); }
};
struct Base { virtual int code() const { return 1; } };
struct Derived : Base { int code() const override { return 2; } };

[[gnu::noinline]] static int fail(int how) {
    Noisy noisy{how};
    if (how == 1) throw 42;
    if (how == 2) throw Derived();
    if (how == 3) throw 1.5;
    if (how == 4) throw "text";
    return 7;
}

[[gnu::noinline]] static int attempt(int how) {
    Noisy outer{100};
    try {
        Noisy inner{200};
        return fail(how);
    } catch (int number) {
        return number + how;
    } catch (const Base &base) {
        return base.code();
    } catch (double) {
        throw;
    }
}

int main() {
    for (int how = 0, total = 0; how < 5; how++) {
        try {
            total += attempt(how);
        } catch (...) {
            total += 1000;
        }
        std::printf("total %d\n", total);
    }
}
