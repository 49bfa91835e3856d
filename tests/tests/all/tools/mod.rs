//! Queries, SQL, comparisons, the server, profiles and the explorer.

mod diff;
mod explorer;
mod profile;
mod queries;
mod serve;
mod sql;

use weir_tests::sandbox::Sandbox;

const PROGRAM: &str = r#"int opaque(int);
int printf(const char *, ...);
static int twice(int half) { return half + half; }
__attribute__((noinline)) static int scale(int x) { return x * 1234; }
static int unused(void) { return 1; }
int (*never(void))(void) { return 0 ? unused : 0; }

int total(int *items, int count) {
    int a = 0, b = 1, c = 2, d = 3, e = 4, f = 5, g = 6, h = 7;
    for (int i = 0; i < count; i++) {
        for (int j = 0; j < i; j++) {
            a += opaque(items[j]);
            b ^= a, c += b, d ^= c, e += d, f ^= e, g += f, h ^= g;
        }
    }
    printf("</script><img src=x onerror=alert(1)><!-- %d\n", twice(a));
    return scale(h);
}
"#;

fn project() -> Sandbox {
    Sandbox::new(&[("a.c", PROGRAM)])
}
