/* Initializers, linkage, sections and constructors. */
#include "check.h"
#include <wchar.h>

static int one(void) { return 1; }
int numbers[6] = {1, 2, [4] = -5};
static struct link { const struct link *next; const char *name; int *number; int (*call)(void); } const ring[2] = {
    {&ring[1], "first", &numbers[4], one},
    {&ring[0], &"the second"[4], numbers + 1, getchar},
};
static struct __attribute__((packed)) { char tag; int *pointer; float real; } packed = {'p', numbers, -0.0f};
static struct { int count; short rest[]; } flexible = {2, {7, 8}};
static union { char small; long large; } partly = {3};
static uintptr_t address = (uintptr_t)&numbers + 4;
static char zeroed[1 << 22];
_Alignas(4096) char page[3] = "abc";
static const wchar_t *wide = L"wide\0tail";
static int *literal = (int[]){4, 5};

__attribute__((common)) int tentative;
__attribute__((visibility("hidden"))) int hidden = 6;
extern int absent __attribute__((weak));
extern void absent_function(void) __attribute__((weak));
extern int other_name[6] __attribute__((alias("numbers")));
int uno(void) __attribute__((alias("one")));
int renamed __asm__("spelled_otherwise") = 8;

__attribute__((used, section("registry"))) static int entry_a = 10, entry_b = 20;
extern int __start_registry[], __stop_registry[];

static int order;
__attribute__((constructor(300))) static void second(void) { order = order * 10 + OPAQUE(2); }
__attribute__((constructor)) static void third(void) { order = order * 10 + OPAQUE(3); }
__attribute__((constructor(200))) static void first(void) { order = order * 10 + OPAQUE(1); }
__attribute__((destructor)) static void last(void) { puts("destructor"); }

int main(void) {
  const struct link *link = OPAQUE(&ring[0]);
  CHECK(link->next->next == link && !strcmp(link->next->name, "second") && *link->number == -5 && link->call() == 1);
  CHECK(link->next->call == getchar && ring[1].number[-1] == 1);
  CHECK(OPAQUE(&packed)->pointer == numbers && 1 / packed.real < 0 && flexible.rest[OPAQUE(1)] == 8 && partly.small == 3);
  CHECK(*(int *)OPAQUE(address) == 2 && OPAQUE(&zeroed[0])[sizeof zeroed - 1] == 0 && OPAQUE((uintptr_t)page) % 4096 == 0);
  CHECK(wcslen(wide) == 4 && wide[OPAQUE(5)] == 't' && ++literal[1] == 6);
  CHECK(tentative == 0 && hidden == 6 && &absent == NULL && !absent_function && uno() == 1 && renamed == 8);
  other_name[0] = 40, numbers[0] += 2;
  CHECK(other_name[0] == 42 && order == 123);
  int total = 0;
  for (int *entry = __start_registry; entry != __stop_registry; entry++) total += *entry;
  CHECK(total == 30);
}
