//! Whether time and memory grow in step with the input, on shapes that tempt a compiler into quadratic work.

use std::fmt::Write;

use anyhow::Result;

use super::{Options, interleaved, print_header, print_row, ratio};
use crate::compiler::{Weir, front_end};
use crate::process::Run;

/// A name, the full size, and the source for a size.
type Shape = (&'static str, usize, fn(usize) -> String);

const SHAPES: [Shape; 16] = [
    ("straight-line statements", 50_000, straight_line),
    ("branches", 20_000, branches),
    ("cases of a switch in a loop", 20_000, switch_in_loop),
    ("loops", 20_000, loops),
    ("loops with a bounds check", 20_000, checked_loops),
    ("levels of nesting", 2_000, nesting),
    ("nested loops", 2_000, nested_loops),
    ("vectorizable loops", 20_000, vectorizable_loops),
    ("resources freed by a goto ladder", 10_000, goto_ladder),
    ("strings in a copied struct", 10_000, copied_strings),
    ("locals live across as many branches", 10_000, live_locals),
    ("variables of a switch in a loop", 10_000, switched_variables),
    ("members of a struct", 50_000, members),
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
                let source = draft.with_extension(if name.contains("strings") { "cc" } else { "c" });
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

fn nested_loops(size: usize) -> String {
    let open = |n| format!("for (int i{n} = 0; i{n} < n; i{n}++) {{ a += p[i{n}];");
    function(&(lines(size, open) + &lines(size, |_| "b ^= a; }".into())))
}

fn vectorizable_loops(size: usize) -> String {
    let each = |n| format!("for (int i = 0; i < n; i++) p[i] += q[i] ^ {n};");
    format!("void f(int *p, int *q, int n) {{\n{}}}\n", lines(size, each))
}

fn goto_ladder(size: usize) -> String {
    let takes = lines(size, |n| format!("void *r{n} = take({n}); if (!r{n}) goto fail{n};"));
    let frees = lines(size, |n| format!("release(r{0}); fail{0}:", size - 1 - n));
    format!(
        "void *take(int); void release(void *);\nint f(void) {{\nint error = 1;\n{takes}error = 0;\n{frees}return error;\n}}\n"
    )
}

fn copied_strings(size: usize) -> String {
    let members = lines(size, |n| format!("std::string m{n};"));
    format!("#include <string>\nstruct S {{\n{members}}};\nS *copy(const S &s) {{ return new S(s); }}\n")
}

fn live_locals(size: usize) -> String {
    let locals = lines(size, |n| format!("int v{n} = g({n});"));
    let branches = lines(size, |n| format!("if (p[{n}] > a) v{n} += g(a);"));
    function(&(locals + &branches + &lines(size, |n| format!("b = g(b ^ v{n});"))))
}

fn switched_variables(size: usize) -> String {
    let locals = lines(size, |n| format!("int v{n} = p[{n}];"));
    let cases = lines(size, |n| format!("case {n}: v{n} += g(v{}); break;", (n + 1) % size));
    function(&format!("{locals}while (n--) switch (*p++) {{\n{cases}}}\n{}", lines(size, |n| format!("a ^= v{n};"))))
}

fn members(size: usize) -> String {
    let members = lines(size, |n| format!("{} m{n};", ["int", "char", "long"][n % 3]));
    let copies = lines(size, |n| format!("to->m{n} = from->m{n} + 1;"));
    format!("struct s {{\n{members}}};\nvoid f(struct s *to, struct s *from) {{\n{copies}}}\n")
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
