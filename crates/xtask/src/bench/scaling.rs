//! Whether time and memory grow in step with the input, on shapes that tempt a compiler into quadratic work.

use std::fmt::Write;

use anyhow::Result;

use super::{Options, interleaved, print_header, print_row, ratio};
use crate::compiler::{Weir, front_end};
use crate::process::Run;

/// A name, the full size, and the C text for a size.
type Shape = (&'static str, usize, fn(usize) -> String);

const SHAPES: [Shape; 9] = [
    ("straight-line statements", 50_000, straight_line),
    ("branches", 20_000, branches),
    ("cases of a switch in a loop", 20_000, switch_in_loop),
    ("loops", 20_000, loops),
    ("loops with a bounds check", 20_000, checked_loops),
    ("levels of nesting", 2_000, nesting),
    ("calls in a chain", 20_000, call_chain),
    ("small functions", 100_000, small_functions),
    ("bytes of initializer", 100_000_000, initializer),
];

pub fn measure(weir: &Weir, options: &Options) -> Result<()> {
    let folder = crate::kept_folder("scaling")?;
    let columns = ["Input", "CPU seconds", "over a tenth", "Peak MB", "over a tenth"];
    print_header("Ten times the input, with -g and an empty store", &columns);
    for (name, size, write) in SHAPES {
        let mut inputs = Vec::new();
        for size in [size / 10, size] {
            inputs.push(crate::keep(folder.join(format!("{size} {name}.bc")), |draft| {
                let source = draft.with_extension("c");
                std::fs::write(&source, write(size))?;
                front_end(&source, draft).args(["-g", "-w", "-fbracket-depth=100000"]).run().map(drop)
            })?);
        }
        let usages = interleaved(&inputs, if options.quick { 1 } else { 3 }, |input| {
            weir.with_empty_store()?.command("build").arg(input).args(["-o", "/dev/null"]).measure()
        })?;
        let (small, large) = (usages[0], usages[1]);
        print_row(&[
            format!("{size} {name}"),
            format!("{:.2}", large.cpu_seconds),
            ratio(Some(large.cpu_seconds), small.cpu_seconds),
            (large.peak_bytes >> 20).to_string(),
            ratio(Some(large.peak_bytes as f64), small.peak_bytes as f64),
        ]);
    }
    Ok(())
}

fn lines(count: usize, line: impl Fn(usize) -> String) -> String {
    (0..count).fold(String::new(), |mut text, n| {
        _ = writeln!(text, "{}", line(n));
        text
    })
}

fn function(body: &str) -> String {
    format!("int g(int);\nint f(int *p, int n) {{\nint a = n, b = 1, c = 2;\n{body}return a + b + c;\n}}\n")
}

fn straight_line(size: usize) -> String {
    function(&lines(size, |n| format!("int v{n} = p[{}] ^ a; a += v{n} * b; p[{}] = b -= c;", n % 97, n % 89)))
}

fn branches(size: usize) -> String {
    function(&lines(size, |n| format!("if (p[{}] > a) {{ a += g({n}); }} else {{ b ^= a + {n}; }}", n % 97)))
}

fn switch_in_loop(size: usize) -> String {
    let cases = lines(size, |n| format!("case {n}: {0} = {0} * {n} + g(a); break;", ["a", "b", "c"][n % 3]));
    function(&format!("while (n--) switch (*p++) {{\n{cases}}}\n"))
}

fn loops(size: usize) -> String {
    function(&lines(size, |n| format!("for (int i = 0; i < n; i++) {{ a += p[i] ^ {n}; b ^= a; }}")))
}

fn checked_loops(count: usize) -> String {
    let checked =
        |n| format!("for (long i = 0; i < n; i++) {{ if ((unsigned long)i >= n) __builtin_trap(); p[i] += p[{n}]; }}");
    format!("void f(long *p, long n) {{\n{}}}\n", lines(count, checked))
}

fn nesting(size: usize) -> String {
    let open = |n| match n % 2 {
        0 => format!("while (g(a) < n) {{ a += p[{n}];"),
        _ => format!("if (p[{n}] > a) {{ b ^= a;"),
    };
    function(&(lines(size, open) + &lines(size, |_| "c += b; }".into())))
}

fn call_chain(size: usize) -> String {
    let chain = lines(size, |n| format!("static int f{}(int x) {{ return g(f{n}(x + {n})) + 1; }}", n + 1));
    format!("int g(int);\nstatic int f0(int x) {{ return x; }}\n{chain}int f(int x) {{ return f{size}(x); }}\n")
}

fn small_functions(size: usize) -> String {
    lines(size, |n| format!("int f{n}(int x, int y) {{ return x > y ? x * {n} : y + {n}; }}"))
}

fn initializer(size: usize) -> String {
    let line = |n: usize| format!("\"{}\"", format!("{n:09} ").repeat(100));
    format!("const char text[] =\n{};\nint f(int i) {{ return text[i]; }}\n", lines(size / 1000, line))
}
