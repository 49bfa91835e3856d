// Exceptions through inlined callees, cleanups, filters and registers, and storage that changes its type.
extern "C" int printf(const char *, ...);
#include <exception>

static volatile int zero;
static int destroyed;

struct Note {
    int id;
    ~Note() { destroyed = destroyed * 7 % 100003 + id; }
};
struct Trivial {
    ~Trivial() {}
};
struct Base {
    int code;
    virtual ~Base() {}
};
struct Other {
    long padding = 1;
};
struct Derived : Other, virtual Base {};

__attribute__((noinline)) long raise(int kind) {
    Derived derived;
    derived.code = 40 + kind;
    switch (kind + zero) {
    case 1: throw 1;
    case 2: throw 2.5;
    case 3: throw derived;
    case 4: throw "text";
    case 5: throw 'c';
    }
    return kind;
}

#define INLINE static inline __attribute__((always_inline))

INLINE long cleans(int kind) {
    Note note{1};
    return raise(kind) + 1;
}

INLINE long does_nothing(int kind) {
    Trivial trivial;
    return cleans(kind) * 2;
}

// The caller lists these types in another order.
INLINE long catches(int kind) {
    Note note{2};
    try {
        return does_nothing(kind) + raise(kind - 1);
    } catch (double value) {
        return value * 2;
    } catch (Base &base) {
        if (base.code == 43 && kind == 4) throw;
        return raise(kind + 2);
    }
}

INLINE long allows(int kind) throw(int, char, const char *, Base) { return catches(kind); }

// What was computed before the exception must reach the handler, from each call.
long outer(int kind, long a, long b, long c, double d) {
    long stage = 0;
    for (int round = 0; round < 3; round++) {
        try {
            Note note{3};
            stage += a;
            d *= 1.5;
            b += allows(round == 0 ? 0 : kind);
            stage += c;
            c ^= cleans(round == 2 ? 1 : 0);
            stage += b;
        } catch (const char *text) {
            stage += text[0];
        } catch (Base &base) {
            stage -= base.code;
        } catch (int number) {
            a += number;
        } catch (...) {
            stage *= 3;
        }
    }
    return stage + a + b + c + (long)d;
}

INLINE void forbids(int kind) throw(char) { cleans(kind); }

struct Member {
    Note note;
    Member(int kind) try : note{5} { raise(kind); } catch (int) { throw 'm'; }
};

inline void *operator new(__SIZE_TYPE__, void *place, int) { return place; }

// The last store writes the bytes that are there already, but gives them back the first type.
__attribute__((noinline)) long retypes(void *first, void *second) {
    long *before = new (first, 0) long(100);
    new (second, 0) long long(200);
    new (second, 0) long(200);
    return *before;
}

int main() {
    long long cell;
    printf("%ld\n", retypes(&cell, &cell + zero));
    for (int kind = 0; kind < 7; kind++) {
        long result = outer(kind, 3 + zero, 5, 7, 2);
        printf("%d: %ld %d\n", kind, result, destroyed);
    }
    std::set_unexpected([] { throw 'u'; });
    for (int kind = 0; kind < 6; kind++) {
        try {
            delete[] new Member[2]{0, kind == 1};
            forbids(kind);
        } catch (char letter) {
            printf("%d: %c %d\n", kind, letter, destroyed);
        }
    }
}
