//! What decides whether code is vectorized, and what users are told of it.

use weir_tests::sandbox::{Expect, Sandbox, assert_mentions};

const LOOPS: &str = "\
void plain(int *restrict a, int *b, int n) {
    for (int i = 0; i < n; i++) a[i] += b[i];
}
void forbidden(int *restrict a, int *b, int n) {
#pragma clang loop vectorize(disable)
    for (int i = 0; i < n; i++) a[i] -= b[i];
}
void forced(int *restrict a, int *b, int n) {
#pragma clang loop vectorize(enable) vectorize_width(2)
    for (int i = 0; i < n; i++) a[i] ^= b[i];
}
void chained(int *a, int n) {
    for (int i = 1; i < n; i++) a[i] += a[i - 1];
}
void point(float *restrict p, float *a, float s) {
    p[0] = a[0] * s, p[1] = s * a[1], p[2] = a[2] * s, p[3] = a[3] * s;
}
";

#[test]
fn flags_and_pragmas_decide_what_is_vectorized() {
    let sandbox = Sandbox::new(&[("loops.c", LOOPS)]);
    let has_vectors = |flags: &str| {
        let ssa = |name| sandbox.weir(&format!("query loops.c ssa --func {name} -- {flags}")).succeeds();
        ["plain", "forbidden", "forced", "chained", "point"].map(|name| ssa(name).contains(" = V"))
    };
    assert_eq!(has_vectors("-O2"), [true, false, true, false, true]);
    assert_eq!(has_vectors("-O2 -fno-vectorize"), [false, false, true, false, true]);
    assert_eq!(has_vectors("-O2 -fno-slp-vectorize"), [true, false, true, false, false]);
    assert_eq!(has_vectors("-Os"), [false, false, true, false, true]);
}

#[test]
fn remarks_go_by_the_names_of_clangs_passes() {
    let sandbox = Sandbox::new(&[("loops.c", LOOPS)]);
    let remarks = |flags: &str| {
        let output = sandbox.weir(&format!("cc -O2 -c loops.c {flags}")).output().unwrap();
        assert!(output.status.success());
        (String::from_utf8(output.stderr).unwrap(), sandbox.bytes("loops.o"))
    };
    let ((done, object), (missed, _)) = (remarks("-Rpass=vector"), remarks("-Rpass-missed=loop-.*"));
    assert_mentions(&done, &["loops.c:2:", "4 lanes", "loops.c:10:", "2 lanes", "[-Rpass=loop-vectorize]"]);
    assert_mentions(&missed, &["loops.c:6:", "a pragma forbids it", "loops.c:13:"]);
    assert!(!done.contains("did not") && !missed.contains("lanes"));
    assert_eq!(remarks("-Rpass=vector").0, done);
    assert!(remarks("-Rpass=inline") == (String::new(), object.clone()) && remarks("").1 == object);
}

#[test]
fn tests_that_nothing_uses_do_no_harm() {
    let source = "int f(unsigned char *kinds, long count) {
        int fast = 0, cells = 0;
        for (int i = 0; i < count; i++)
            if (kinds[i] & 32) { fast++; if (kinds[i] & 64) cells++; } else if (kinds[i] & 64) cells++;
        return fast;
    }";
    let remarks = Sandbox::new(&[("f.c", source)]).weir("query f.c remarks --verify").succeeds();
    assert_mentions(&remarks, &["vectorized a loop with"]);
}
