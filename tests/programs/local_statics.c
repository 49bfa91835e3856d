/* One object is the same however the code comes by its address. */
#include "check.h"

NOINLINE static int through_a_table(void) {
    { static int x; x++; }
    static int x;
    static int *const table[] = {&x, 0};
    int i = 0;
    x = 1;
    *table[i] = 2;
    return x + (table[i] == &x);
}

static inline int *shared_cell(void) {
    { static int cell; cell++; }
    static int cell;
    return &cell;
}
static inline void set_cell(int value) { *shared_cell() = value; }

NOINLINE static int through_two_callees(void) {
    *shared_cell() = 1;
    set_cell(2);
    return *shared_cell();
}

int labelled = 1;
extern int same_label __asm__("labelled");
static int aliased;
extern int other_name __attribute__((alias("aliased")));

NOINLINE static int through_other_names(void) {
    labelled = aliased = 1;
    same_label = other_name = 2;
    return labelled + aliased;
}

int main(void) {
    CHECK(through_a_table() == 3);
    CHECK(through_two_callees() == 2);
    CHECK(through_other_names() == 4);
}
