#include <vector>

namespace shapes {
inline namespace v1 {
enum class Kind : unsigned char { Flat = 1, Round = 200 };
struct Root {
    int id = 9;
    static int count;
    virtual int sides() const { return 0; }
};
int Root::count = 3;
template <class T, int N> struct Polygon : virtual Root {
    T scale = 1.5;
    Kind kind = Kind::Round;
    int sides() const override { return N; }
    __attribute__((noinline)) int measure(const std::vector<int> &lengths);
};
}
}

__attribute__((noinline)) void observe(const void *pointer) { asm volatile("" : : "r"(pointer) : "memory"); }

template <class T, int N> int shapes::Polygon<T, N>::measure(const std::vector<int> &lengths) {
    std::vector<int> squares;
    for (int length : lengths) squares.push_back(length * length);
    observe(squares.data()); /* measures */
    observe(this);
    return squares.size() + squares.back() + lengths[0];
}

int main(int count, char **) {
    shapes::Polygon<double, 3> triangle;
    return triangle.measure({count, 2, 3}) != 13;
}
