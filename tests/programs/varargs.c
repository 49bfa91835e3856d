/* Variable arguments of each class, past the registers, copied and handed on. */
#include "check.h"
#include <stdarg.h>

struct pair { long whole; double part; };
struct large { int at[9]; };

static double total_of(const char *kinds, va_list list) {
  double total = 0;
  for (; *kinds; kinds++) {
    total *= 2;
    if (*kinds == 'i') total += va_arg(list, int);
    if (*kinds == 'l') total += va_arg(list, long long);
    if (*kinds == 'd') total += va_arg(list, double);
    if (*kinds == 's') total += strlen(va_arg(list, char *));
    if (*kinds == 'L') total += va_arg(list, struct large).at[8];
    if (*kinds == 'p') {
      struct pair pair = va_arg(list, struct pair);
      total += pair.whole + pair.part;
    }
  }
  return total;
}

static double total(const char *kinds, ...) {
  va_list list, copy;
  va_start(list, kinds);
  va_copy(copy, list);
  double first = total_of(kinds, list);
  CHECK(first == total_of(kinds, copy));
  va_end(copy);
  va_end(list);
  va_start(list, kinds);
  CHECK(first == total_of(kinds, list));
  va_end(list);
  return first;
}

/* The named parameters use up the word registers and some of the stack. */
static double after_named(long a, long b, long c, long d, long e, long f, long g, double h, struct large i, const char *kinds, ...) {
  va_list list;
  va_start(list, kinds);
  double result = a + b + c + d + e + f + g + h + i.at[8] + total_of(kinds, list);
  va_end(list);
  return result;
}

static int print(const char *format, ...) {
  va_list list;
  va_start(list, format);
  int length = vprintf(format, list);
  va_end(list);
  return length;
}

int main(void) {
  struct pair pair = {3, 0.5};
  struct large large = {.at[8] = 7};
  CHECK(total("") == 0 && total("id", (signed char)-1, 0.25f) == -1.75 && total("pLs", pair, large, "abc") == 31);
  CHECK(total("iiiiiiiii", 1, 0, 0, 0, 0, 0, 1, 0, 1) == 261);
  CHECK(OPAQUE(&total)("dddddddddd", 1., 0., 0., 0., 0., 0., 0., 0., 1., 1.) == 515);
  CHECK(after_named(1, 1, 1, 1, 1, 1, 1, 0.5, large, "dl", 1.0, 1ll << 40) == 16.5 + (1ll << 40));
  print("%g %s %lld %c\n", total("llllppid", 1ll, 2ll, 3ll, 4ll, pair, pair, 5, 6.0), "text", -1ll << 50, 'x');
}
