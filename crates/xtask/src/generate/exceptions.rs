//! C++ whose constructors, destructors and handlers note when they run. Each run throws at another point.

use fastrand::Rng;

use super::{lines, linkage, pick};

const FUNCTIONS: usize = 4;
const RUNS: usize = 40;

pub fn program(rng: &mut Rng) -> String {
    let (point, note) = (linkage(rng), pick(rng, &["", "__attribute__((noinline))"]));
    let functions = lines(FUNCTIONS, |index| {
        let body = Function { rng, index }.block(3, Place::default());
        format!("{} u32 f{index}(u32 x, u32 &out) {{\nu32 y = x * 3;\n{body}return x + y;\n}}", linkage(rng))
    });
    format!(
        "namespace program$ {{
u32 fuse, kind;
struct Base {{ u32 code; virtual ~Base() {{ mix(code); }} virtual u32 get() const {{ return code; }} Base(u32 code) : code(code) {{}} }};
struct Extra {{ u64 more = 7; }};
struct Derived : Extra, Base {{ using Base::Base; u32 get() const override {{ return code + more; }} }};
{point} u32 point(u32 x) {{
if (--fuse) return x + 1;
fuse = kind & 4 ? 3 : 0;
switch (kind & 3) {{ case 0: throw x; case 1: throw Base(x); case 2: throw Derived(x); default: throw 0.5 * x; }}
}}
struct Guard {{
u32 id;
{note} Guard(u32 id) : id(id) {{ mix(id); }}
Guard(const Guard &other) : id(point(other.id)) {{ mix(id); }}
{note} ~Guard() {{ mix(~id); }}
}};
struct Pair {{ Guard first, second; Pair(u32 x = 5) : first(x), second(point(x)) {{ point(x); }} }};
struct Counter {{ u32 &count; ~Counter() {{ count = count * 5 + 1; }} }};
struct Owner {{ Base *object; ~Owner() {{ delete object; }} }};
template <class Action> struct Finally {{ Action action; ~Finally() {{ action(); }} }};
static Guard made(u32 x) {{ Guard guard(x); point(x); return guard; }}
static u32 taken(Guard guard, const Guard &other) {{ return point(guard.id ^ other.id); }}
{functions}}}
void run$() {{
using namespace program$;
for (u32 run = 0, out = 0; run < {RUNS}; run++) {{
fuse = run, kind = below(8);
try {{ mix(f{}(next(), out)); }} catch (u32 x) {{ mix(x); }} catch (Base &base) {{ mix(base.get()); }} catch (...) {{ mix(9); }}
mix(out);
}}
}}
",
        FUNCTIONS - 1
    )
}

/// What a statement may do where it stands.
#[derive(Clone, Copy, Default)]
struct Place {
    in_loop: bool,
    in_handler: bool,
}

struct Function<'a> {
    rng: &'a mut Rng,
    index: usize,
}

impl Function<'_> {
    fn block(&mut self, depth: u32, place: Place) -> String {
        lines(self.rng.usize(1..4), |at| self.statement(depth, place, &format!("v{depth}{at}")))
    }

    fn value(&mut self) -> String {
        let plain = pick(self.rng, &["x", "y", "out", "x + y", "y ^ 5", "3"]);
        match self.rng.u8(..10) {
            0..3 => format!("point({plain})"),
            3 | 4 if self.index > 0 => {
                format!("f{}({plain}, {})", self.rng.usize(..self.index), pick(self.rng, &["out", "y"]))
            }
            5 => format!("taken(made({plain}), Guard(y))"),
            6 => format!("(x & 2 ? Guard({plain}).id : made(y).id)"),
            _ => plain.into(),
        }
    }

    /// `name` is free for a variable.
    fn statement(&mut self, depth: u32, place: Place, name: &str) -> String {
        let (value, variable, bit) = (self.value(), pick(self.rng, &["x", "y", "out"]), 1 << self.rng.u8(..4));
        match self.rng.u8(..if depth == 0 { 12 } else { 22 }) {
            0..3 => format!("{variable} += {value};"),
            3 | 4 => format!("{} {name}({value});", pick(self.rng, &["Guard", "Guard", "Pair"])),
            5 => format!("Counter {name}{{{variable}}};"),
            6 => format!(
                "auto {name}_action = [&] {{ {variable} ^= x + y; }}; Finally<decltype({name}_action)> {name}{{{name}_action}};"
            ),
            7 => format!("Owner {name}{{x & {bit} ? new Derived({value}) : new Base(y)}}; y += {name}.object->get();"),
            8 => pick(self.rng, &[format!("Pair {name}[2];"), "delete[] new Pair[x & 3];".into()]),
            9 if place.in_loop => format!("if (y & {bit}) {};", pick(self.rng, &["break", "continue"])),
            10 if place.in_handler => format!("if (y & {bit}) throw;"),
            9 | 10 => format!("if ((x & 7) == {bit}) throw {};", pick(self.rng, &["y", "Derived(y)"])),
            11 => format!("if ((y & 5) == {bit}) return {value};"),
            12 | 13 => format!(
                "if ({variable} & {bit}) {{\n{}}} else {{\n{}}}",
                self.block(depth - 1, place),
                self.block(depth - 1, place)
            ),
            14 | 15 => {
                format!("for (u32 i = x & 3; i; i--) {{\n{}}}", self.block(depth - 1, Place { in_loop: true, ..place }))
            }
            16 => format!("y ^= [&]() -> u32 {{\n{}return x;\n}}();", self.block(depth - 1, Place::default())),
            _ => self.attempt(depth - 1, place),
        }
    }

    fn attempt(&mut self, depth: u32, place: Place) -> String {
        let handlers = [
            ("Derived &e", "e.get()"),
            ("Base &e", "e.get()"),
            ("Extra e", "e.more"),
            ("u32 e", "e"),
            ("double e", "(u64)e"),
            ("...", "1"),
        ];
        let (mut text, sure) = (format!("try {{\n{}}}", self.block(depth, place)), self.rng.usize(..handlers.len()));
        for (at, (caught, number)) in handlers.into_iter().enumerate() {
            if at == sure || self.rng.u8(..5) == 0 {
                text += &format!(
                    " catch ({caught}) {{\nx += {number};\n{}}}",
                    self.block(depth / 2, Place { in_handler: true, ..place })
                );
            }
        }
        text
    }
}
