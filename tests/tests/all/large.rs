//! Functions that are past a budget still compute the right result, and a remark says what happened.

use weir_tests::sandbox::{Expect, Sandbox, assert_mentions};

fn lines(count: usize, line: impl Fn(usize) -> String) -> String {
    (0..count).map(|index| line(index) + "\n").collect()
}

/// `f` must be over the budget that `reason` names.
fn check(body: &str, reason: &str) {
    let source = format!(
        r#"extern "C" int printf(const char *, ...);
        unsigned sum;
        __attribute__((weak)) unsigned g(unsigned x) {{ if (x == 0xfffff) throw 1; return sum = sum * 31 + x; }}
        struct Noted {{ unsigned x; ~Noted() {{ sum ^= x; }} }};
        extern "C" __attribute__((weak)) unsigned f(unsigned n) {{ unsigned a = n; {body} return a; }}
        int main() {{ for (unsigned n = 0; n < 4; n++) printf("%u %u\n", f(n * 700), sum); }}"#
    );
    let sandbox = Sandbox::new(&[("large.cc", &source)]);
    sandbox.clang("--driver-mode=g++ -O0 large.cc -o expected").succeeds();
    sandbox.weir("c++ -O2 -g large.cc").succeeds();
    assert_eq!(sandbox.run("a.out"), sandbox.run("expected"));
    assert_mentions(&sandbox.weir("query large.cc remarks --func f").succeeds(), &["values in memory", reason]);
}

#[test]
fn values_that_are_live_in_too_many_blocks_stay_in_memory() {
    let types = ["unsigned", "double", "bool", "unsigned __int128"];
    let locals = lines(1200, |n| format!("{} v{n} = g({n}) & 63;", types[n % 4]));
    let branches = lines(1200, |n| format!("if ((a + {n}) & 4) v{n} += g(a++) & 7;"));
    check(
        &(locals + "Noted noted{n};" + &branches + &lines(1200, |n| format!("a = g(a ^ (unsigned)v{n});"))),
        "live in too many blocks",
    );
}

#[test]
fn variables_that_would_need_too_many_phis_stay_in_memory() {
    let locals = lines(800, |n| format!("unsigned v{n} = g({n});"));
    let cases = lines(800, |n| format!("case {n}: v{n} += g(v{}); break;", (n + 1) % 800));
    let sum = lines(800, |n| format!("a = a * 3 + v{n};"));
    check(&format!("{locals} Noted noted{{n}}; while (n--) switch (n % 811) {{ {cases} }} {sum}"), "too many paths");
}
