// Each fault is chosen by its name. Without one, the program does the same things rightly.
#include <alloca.h>
#include <csetjmp>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <stdexcept>
#include <string>

#define KEPT __attribute__((noinline))

struct Wide { long words[5]; };
struct __attribute__((packed)) Odd { char tag; int value; };

int table[10];
static const char *wanted = "";
static int *volatile kept;
static volatile int sink;
static std::jmp_buf again;

KEPT static int fault(const char *name) { return !std::strcmp(name, wanted); }
KEPT static void fill(void *bytes, size_t size) { std::memset(bytes, 1, size); }
KEPT static int element(Wide wide, int index) { return wide.words[index]; }  // parameter
KEPT static void leave_behind() { int local = 1; kept = &local; }
KEPT static void thrower() { char local[200]; fill(local, sizeof local); throw std::runtime_error("thrown"); }
KEPT static void jumper() { char local[200]; fill(local, sizeof local); std::longjmp(again, 1); }
KEPT static void use_stack() { char local[4000]; fill(local, sizeof local); }

KEPT static void dynamic(int size) {
    for (int round = 0; round < 3; round++) {
        char bytes[size + round];
        fill(bytes, size + round);
        sink = bytes[size + round - 1 + fault("array")];  // array
    }
    char *more = static_cast<char *>(alloca(size));
    fill(more, size);
    sink = more[-fault("alloca")];  // alloca
}

KEPT static int every_other(const int *values, int count) {
    int sum = 0;
    for (int i = 0; i < count; i++) sum += values[2 * i];
    return sum;
}

int main(int count, char **words) {
    wanted = count > 1 ? words[1] : "";
    int *heap = new int[127]();
    sink = heap[126 + fault("heap")];  // heap
    sink = every_other(heap, 64);
    kept = heap;
    sink = reinterpret_cast<Odd *>(reinterpret_cast<char *>(kept) + 503 + fault("packed"))->value;  // packed
    sink = heap[3];
    if (fault("freed")) delete[] kept;
    sink = heap[3];  // freed
    Wide wide = reinterpret_cast<Wide *>(kept + 116 + 2 * fault("copy"))[0];  // copy
    sink = element(wide, 4 + fault("parameter"));
    table[9 + fault("global")] = 1;  // global
    char buffer[13];
    fill(buffer, sizeof buffer);
    sink = buffer[12 + fault("stack")];  // stack
    for (int round = 0; round < 2; round++) {
        int inner[4] = {};
        kept = inner;
        sink = *kept;
    }
    if (fault("scope")) sink = *kept;  // scope
    leave_behind();
    if (fault("return")) sink = *kept;  // return
    dynamic(10);
    try { thrower(); } catch (std::exception &error) { std::printf("%s ", error.what()); }
    use_stack();
    if (!setjmp(again)) jumper();
    use_stack();
    if (fault("leak")) for (int round = 0; round < 9; round++) kept = new int;  // leak
    delete[] heap;
    std::puts("done");
}
