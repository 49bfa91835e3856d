/* A collector that, with COLLECT set, moves every object at every allocation and poisons all that it leaves. It stops
   the program if a stack map shows it anything but a pointer into an object, or if a store missed the write barrier. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct { _Alignas(8) struct object *to; } field;
typedef struct object { field refs[2]; int64_t words[6]; field reported[2]; struct object *moved; } object;
typedef struct { char *start; const int32_t *layout; int is_reached; } stack_object;

enum { CAPACITY = 1 << 17 };
static object heap[CAPACITY], *from = heap, *top = heap, *old_top;
static stack_object stack_objects[4096];
static int stack_object_count, collects;
extern const int32_t __start_weir_stack_maps[], __stop_weir_stack_maps[];
uintptr_t weir_barrier_range[2] = {(uintptr_t)heap, sizeof heap};

static void require(int holds, const char *fault) {
    if (!holds) printf("%s\n", fault), exit(1);
}

void weir_write_barrier(field *changed, object *value) { changed[8].to = value; }

static void reach(stack_object *);

static void forward(char **root) {
    for (stack_object *it = stack_objects; it < stack_objects + stack_object_count; it++)
        if (*root >= it->start && *root < it->start + it->layout[1]) return reach(it);
    if (!*root) return;
    require(*root >= (char *)from && *root < (char *)old_top, "a root points to no object");
    object *old = from + (*root - (char *)from) / sizeof(object);
    if (!old->moved) *top = *old, old->moved = top++;
    *root += (char *)old->moved - (char *)old;
}

static void reach(stack_object *it) {
    if (it->is_reached++) return;
    for (int index = 0; index < it->layout[2]; index++) forward((char **)(it->start + it->layout[3 + index]));
}

/* The record of the call that returns to `address`, and that of its function. */
static const int32_t *find_call(char *address, const int32_t **function) {
    for (const int32_t *at = __start_weir_stack_maps; at < __stop_weir_stack_maps;) {
        int32_t objects = at[0], calls = at[1];
        for (*function = at, at += 2; objects--;) at += 3 + at[2];
        for (; calls--; at += 3 + at[1] + at[2])
            if ((char *)at + at[0] == address) return at;
    }
    return NULL;
}

static void collect(char **innermost) {
    const int32_t *function, *call;
    old_top = top, stack_object_count = 0;
    if (top > heap + CAPACITY / 2) top = heap;
    object *to = top;
    for (char **frame = innermost; find_call(frame[1], &function); frame = (char **)frame[0])
        for (const int32_t *layout = function + 2, *end = layout + function[0], *at = layout; layout < end; layout++, at += 3 + at[2])
            stack_objects[stack_object_count++] = (stack_object){frame[0] + at[0], at};
    for (char **frame = innermost; (call = find_call(frame[1], &function)); frame = (char **)frame[0])
        for (int index = 0; index < call[1] + call[2]; index++) {
            char *place = frame[0] + call[3 + index];
            forward(index < call[1] ? (char **)place : &place);
        }
    for (object *it = to; it < top; it++)
        for (int index = 0; index < 2; index++) {
            require(it->refs[index].to == it->reported[index].to, "a store was not reported");
            forward((char **)&it->refs[index].to);
            it->reported[index].to = it->refs[index].to;
        }
    for (stack_object *it = stack_objects; it < stack_objects + stack_object_count; it++)
        if (!it->is_reached) memset(it->start, 0xdb, it->layout[1]);
    memset(from, 0xdb, (char *)old_top - (char *)from);
    from = to;
}

__attribute__((noinline)) object *allocate(int64_t seed) {
    if (collects) collect(__builtin_frame_address(0));
    require(top < heap + CAPACITY, "the heap is full");
    *top = (object){{{top}, {top}}, {seed, seed + 1, seed * 3, 4, 5, -seed}, {{top}, {top}}};
    return top++;
}

extern int64_t (*const programs[])(int64_t);

int main(void) {
    collects = getenv("COLLECT") != NULL;
    for (int index = 0; programs[index]; index++) {
        from = top = heap;
        printf("%llx\n", (long long)programs[index](index));
        fflush(stdout);
    }
}
