#include <stdint.h>
#include <stdio.h>

typedef struct { int64_t (*const *table)(void *); void *data; } shape;
typedef struct {
    struct { double re, im; } number;
    struct { const char *text; intptr_t length; } name;
    int16_t counts[3];
    struct { int64_t *data; intptr_t length, capacity; } items;
} mixed;

int64_t returned_and_taken(int64_t *), address_taken(int64_t *, int64_t *), six_results(void), closures(int64_t);
mixed through_registers(mixed, mixed, mixed *);

int64_t c_area(shape it) { return it.table[0](it.data); }
void c_swap_data(shape *it, void *data) { it->data = data; }
mixed c_widen(mixed it) { it.number.im *= 2, it.items.length++; return it; }

static void print(mixed it) {
    printf("%g %g %.*s %d %d %d %d %d %d\n", it.number.re, it.number.im, (int)it.name.length, it.name.text, it.counts[0],
           it.counts[1], it.counts[2], (int)*it.items.data, (int)it.items.length, (int)it.items.capacity);
}

int main(void) {
    int64_t three = 3, five = 5;
    mixed a = {{1.5, 2}, {"one!", 3}, {1, -2, 3}, {&three, 1, 4}}, b = {{3, 4.5}, {"two", 3}, {4, 5, -6}, {&five, 7, 8}}, c;
    printf("%d %d %d %d\n", (int)returned_and_taken(&three), (int)address_taken(&three, &five), (int)six_results(), (int)closures(20));
    print(through_registers(a, b, &c));
    print(c);
}
