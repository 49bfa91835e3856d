// The incremental tests change one choice at a time.
int outside(int) ‹¦noexcept›;
void note(const char *) noexcept;

struct Error { int code; ‹¦long more = 1;› ‹¦~Error() { note("error"); }› };
struct Guard {
    ‹int¦long¦short› id;
    Guard(int id) : id(‹id¦outside(id)›) {}
    ‹¦__attribute__((noinline))› ~Guard() ‹¦noexcept(false)› { ‹note("guard");¦¦outside(id);¦note("another");› }
};

‹namespace shapes {¦namespace {¦inline namespace second {›
struct Shape {
    ‹¦virtual int first() const { return 1; }›
    virtual int area() const ‹= 0;¦{ return 0; }›
    virtual ~Shape() ‹= default;¦{ note("shape"); }›
};
struct Named { const char *name = ‹"square"¦"box"›; };
struct Square ‹¦final› : ‹Shape, Named¦Named, Shape¦virtual Shape, Named› {
    int side = ‹2¦3¦outside(1)›;
    int area() const override { return side * ‹side¦4¦outside(side)›; }
};
}
namespace shapes {}
using namespace shapes;

‹constexpr¦const¦inline¦static¦inline thread_local› int limits[] = {‹1¦5›, ‹20¦30›};
template <class T> ‹¦static¦__attribute__((noinline))› T clamp(T x) { return x < limits[0] ? limits[0] : ‹x¦x + 1¦limits[1]›; }
‹¦template long clamp(long);¦template <> int clamp(int x) { return x; }›

‹inline¦static¦¦__attribute__((weak))› int checked(int x) {
    ‹if (x < 0) throw Error{x};¦¦if (x > 9) throw x;¦x = outside(x);›
    return x + ‹1¦2›;
}
‹inline¦static› int counted() {
    ‹static¦static thread_local¦› int count = ‹0¦outside(2)›;
    return ++count;
}

int guarded(int x) {
    Guard guard(x);
    return checked(x) + ‹clamp(x)¦clamp<long>(x)¦counted()›;
}
int caught(int x) {
    try {
        return ‹checked(x)¦guarded(x)¦x›;
    } catch (‹Error &¦int¦...¦Shape *›) {
        ‹return counted();¦throw;›
    }
}
int measured(const Shape &shape) { return shape.area(); }
int of_square() { return ‹measured(Square())¦Square().area()›; }
Shape *make() { return new Square; }
int summed(const int *numbers, int count) {
    int sum = 0;
    auto add = [&](int x) { sum += ‹x¦clamp(x)¦checked(x)›; };
    for (int at = 0; at < count; at++) add(numbers[at]);
    return sum;
}
‹¦Guard global(3);¦int early = caught(4);›
