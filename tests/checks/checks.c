/* No check remains in these functions, but for one in each whose name starts with `keeps_`. */
#include <stddef.h>
#include <stdlib.h>

typedef struct { long *data; long len; } slice;
struct node { struct node *next; long value; };

#define AT(s, i) (s).data[((size_t)(i) < (size_t)(s).len ? 0 : (abort(), 0), (i))]
#define OF(p) (*((p) ? 0 : (abort(), 0), (p)))
#define SUM(...) { long t = 0; __VA_ARGS__; return t; }

long up(slice s) SUM(for (long i = 0; i < s.len; i++) t += AT(s, i))
long up_unsigned(slice s) SUM(for (size_t i = 0; i < (size_t)s.len; i++) t += AT(s, i))
long up_int(slice s) SUM(for (int i = 0; i < s.len; i++) t += AT(s, i))
long up_until_equal(slice s) SUM(for (size_t i = 0; i != (size_t)s.len; i++) t += AT(s, i))
long up_by_two(slice s) SUM(for (long i = 0; i + 1 < s.len; i += 2) t += AT(s, i) * AT(s, i + 1))
long neighbours(slice s) SUM(for (long i = 1; i < s.len; i++) t += AT(s, i) * AT(s, i - 1))
long through_pointer(const slice *s) SUM(for (long i = 0; i < s->len; i++) t += AT(*s, i))
long bottom_tested(slice s) SUM(long i = 0; if (s.len > 0) do t += AT(s, i); while (++i < s.len))
long down(slice s) SUM(for (long i = s.len - 1; i >= 0; i--) t += AT(s, i))
long down_from_length(slice s) SUM(for (long i = s.len; i > 0; i--) t += AT(s, i - 1))
long down_unsigned(slice s) SUM(for (size_t i = s.len; i-- > 0;) t += AT(s, i))
long down_mirrored(slice s) SUM(for (long i = 0; i < s.len; i++) t += AT(s, s.len - 1 - i))
long from_both_ends(slice s) SUM(for (long i = 0, j = s.len - 1; i < j; i++, j--) t += AT(s, i) * AT(s, j))
long triangle(slice s) SUM(for (long i = 0; i < s.len; i++) for (long j = 0; j <= i; j++) t += AT(s, j))
long shorter(slice a, slice b) SUM(long n = a.len < b.len ? a.len : b.len; for (long i = 0; i < n; i++) t += AT(a, i) * AT(b, i))
long prefix(slice s, long n) SUM(if (n <= s.len) for (long i = 0; i < n; i++) t += AT(s, i))
long after_length_test(slice s) SUM(if (s.len >= 4) t = AT(s, 0) + AT(s, 3))
long after_equal_length(slice s) SUM(if (s.len == 2) t = AT(s, 1))
long last(slice s) SUM(if (s.len != 0) t = AT(s, s.len - 1))
long after_range_test(slice s, long i) SUM(if (i >= 0 && i < s.len) t = AT(s, i))
long masked(slice s, long i) SUM(if (s.len >= 256) t = AT(s, i & 255))
long masked_by_length(slice s, long i) SUM(if (s.len > 0) t = AT(s, i & (s.len - 1)))
long by_byte(slice s, unsigned char i) SUM(if (s.len > 255) t = AT(s, i))
long by_remainder(slice s, size_t i) SUM(if (s.len > 0) t = AT(s, i % s.len))
long along_list(struct node *p) SUM(for (; p; p = OF(p).next) t += OF(p).value)

long keeps_one_too_far(slice s) SUM(for (long i = 0; i <= s.len; i++) t += AT(s, i))
long keeps_from_anywhere(slice s, long i) SUM(for (; i < s.len; i++) t += AT(s, i))
long keeps_down_from_length(slice s) SUM(for (long i = s.len; i >= 0; i--) t += AT(s, i))
long keeps_short_of_the_mask(slice s, long i) SUM(if (s.len >= 255) t = AT(s, i & 255))
long keeps_wrapping_step(slice s) SUM(for (long i = 0; i < s.len; i = (size_t)i + 2) t += AT(s, i))
long keeps_first_of_two(struct node *p) SUM(t = OF(p).value; t += OF(p).next != 0)
long keeps_length_that_changes(slice s, const size_t *lengths)
    SUM(size_t i = 0; do s.len = *lengths++ | 1, t += AT(s, i); while (++i < (size_t)s.len))
