//! Loops over arrays of mixed widths, with reductions, overlap, strides and early exits.

use fastrand::Rng;

use super::integers::{Expr, Int, expression, test};
use super::{lines, linkage, one_in, pick};

/// No counter is above this, so that it fits every type.
const MAX_COUNT: i128 = 100;
/// The elements of a pool. A pointer starts from 16 to 55 into it, and an index is from -4 to 436.
const POOL: usize = 512;
const CALLS: usize = 6;

pub fn program(rng: &mut Rng) -> String {
    let count = rng.usize(2..4);
    let functions = lines(count, |index| Function::new(rng).text(index));
    format!("{functions}void run$(void) {{\n{}}}\n", lines(count, |index| format!("drive{index}$();")))
}

#[derive(Clone, Copy, PartialEq)]
enum Element {
    Int(Int),
    Float(&'static str),
}

impl Element {
    fn name(self) -> String {
        match self {
            Self::Int(ty) => ty.to_string(),
            Self::Float(name) => name.into(),
        }
    }
}

struct Function<'a> {
    rng: &'a mut Rng,
    /// The arrays `a0`, `a1` and so on.
    arrays: Vec<Element>,
    /// The variables `s0`, `s1` and so on, which the loops update.
    sums: Vec<Int>,
    bound: Int,
    /// Those of the loops around the current statement, the outermost first.
    counters: Vec<Expr>,
    /// Keeps to what a vectorizer can take.
    is_plain: bool,
}

impl<'a> Function<'a> {
    fn new(rng: &'a mut Rng) -> Self {
        let usual = Int::random(rng);
        let int = |rng: &mut Rng| if one_in(rng, 3) { Int::random(rng) } else { usual };
        let mut arrays: Vec<_> = (0..3).map(|_| Element::Int(int(rng))).collect();
        if one_in(rng, 5) {
            arrays[1..].fill(Element::Float(pick(rng, &["float", "double"])));
        }
        let bound = if rng.bool() { Int::I32 } else { Int::random(rng) };
        Self { arrays, sums: vec![int(rng), Int::random(rng)], bound, counters: Vec::new(), is_plain: rng.bool(), rng }
    }

    fn text(mut self, index: usize) -> String {
        let is_restricted = one_in(self.rng, 3);
        let qualifier = if is_restricted { "restrict " } else { "" };
        let params: String =
            self.arrays.iter().zip(0..).map(|(it, at)| format!("{} *{qualifier}a{at}, ", it.name())).collect();
        let body = lines(self.rng.usize(1..3), |_| self.one_loop());
        let (linkage, bound, [first, second]) = (linkage(self.rng), self.bound, [self.sums[0], self.sums[1]]);
        format!(
            "{first} total{index}$;
{linkage} void loops{index}$({params}{bound} n, i32 step, {first} k) {{
{first} s0 = k, *total = &total{index}$; {second} s1 = 1; double f = 0;
{body}mix(s0), mix(s1), mix(*total), mix_float(f);
}}
{}",
            self.driver(index, is_restricted)
        )
    }

    /// Calls the function with several counts. Arrays of one type may overlap, and bytes may overlap any integers.
    fn driver(&mut self, index: usize, is_restricted: bool) -> String {
        let (mut setup, mut args, mut checks) = (String::new(), String::new(), String::new());
        for (at, &element) in self.arrays.iter().enumerate() {
            let (name, pool) = (element.name(), format!("pool{at}"));
            let is_bytes = matches!(element, Element::Int(Int { bits: 8, .. }));
            let may_share = |other: &Element| *other == element || is_bytes && matches!(other, Element::Int(_));
            let shared = self.arrays.iter().position(may_share).filter(|_| !is_restricted).unwrap_or(at);
            setup += &format!("static {name} {pool}[{POOL}];\n");
            let each = format!("for (u32 at = 0; at < {POOL}; at++)");
            let (fill, check) = match element {
                Element::Int(_) => {
                    (format!("fill({pool}, sizeof {pool});\n"), format!("mix_bytes({pool}, sizeof {pool});\n"))
                }
                Element::Float(_) => {
                    (format!("{each} {pool}[at] = (i8)next() / 4.0;\n"), format!("{each} mix_float({pool}[at]);\n"))
                }
            };
            (setup, checks) = (setup + &fill, checks + &check);
            args += &format!("({name} *)(below(3) ? (void *)pool{shared} : (void *){pool}) + 16 + offsets[{at}], ");
        }
        let draws = format!(
            "for (u32 at = 0; at < 3; at++) offsets[at] = below(below(2) ? 4 : 40);\nu32 n = below(call < 2 ? 4 : {MAX_COUNT}), step = below(4) + 1;"
        );
        // C does not say in which order arguments are evaluated, but clang is the front end of both builds.
        format!(
            "void drive{index}$(void) {{\n{setup}for (u32 call = 0, offsets[3]; call < {CALLS}; call++) {{\n{draws}\nloops{index}$({args}n, step, next());\n}}\n{checks}}}"
        )
    }

    fn one_loop(&mut self) -> String {
        let (rng, name) = (&mut *self.rng, ["i", "j", "l"][self.counters.len()]);
        let ty = if rng.bool() { self.bound } else { Int::random(rng) };
        let constant = pick(rng, &[1, 2, 3, 4, 7, 8, 16, 33, 64]).to_string();
        let is_short = one_in(rng, if self.counters.is_empty() { 5 } else { 2 });
        let end = if is_short {
            constant
        } else {
            self.counters.last().filter(|_| rng.bool()).map_or("n".into(), Expr::to_string)
        };
        let (start, stride) = (pick(rng, &[0, 0, 0, 1, 3]), pick(rng, &["2", "3", "4", "step"]));
        let (before, after) = match rng.u8(..if self.is_plain { 9 } else { 13 }) {
            0..5 => (format!("for ({ty} {name} = {start}; {name} < {end}; {name}++)"), String::new()),
            5 => (format!("for ({ty} {name} = {start}; {name} <= {end}; {name}++)"), String::new()),
            6 => (format!("for ({ty} {name} = 0; {name} != {end}; {name}++)"), String::new()),
            7 => (format!("for ({ty} {name} = {end}; {name}-- > 0;)"), String::new()),
            8 => (format!("for ({ty} {name} = {start}; {name} < {end}; {name} += {stride})"), String::new()),
            9 => (format!("for ({ty} {name} = {end}; {name} > {start}; {name}--)"), String::new()),
            10 => (format!("for ({ty} {name} = {end}; {name} >= {stride}; {name} -= {stride})"), String::new()),
            11 => (format!("for ({ty} {name} = 0, left = {end}; left; left--, {name}++)"), String::new()),
            _ => (format!("{{ {ty} {name} = {start}; do"), format!(" while (++{name} < {end}); }}")),
        };
        self.counters.push(Expr::within(name, ty, 0, MAX_COUNT));
        let body = lines(self.rng.usize(1..if self.is_plain { 3 } else { 5 }), |_| self.statement(true));
        self.counters.pop();
        let hints = ["unroll_count(3)", "unroll(full)", "vectorize_width(8) interleave_count(2)", "vectorize(enable)"];
        // Clang lets a loop that must be vectorized reorder its sums of floats.
        let hint = pick(self.rng, if body.contains("f +=") { &hints[..2] } else { &hints });
        let has_hint = after.is_empty() && one_in(self.rng, 6);
        let pragma = if has_hint { format!("_Pragma(\"clang loop {hint}\") ") } else { String::new() };
        format!("{pragma}{before} {{\n{body}}}{after}")
    }

    /// The counter is never negative, but an unsigned type would wrap on the way.
    fn index(&mut self) -> String {
        let (inner, outer) = (&self.counters[self.counters.len() - 1], &self.counters[0]);
        let small = self.rng.u8(1..5);
        match self.rng.u8(..if self.is_plain { 14 } else { 22 }) {
            0..10 => inner.to_string(),
            10 => format!("{inner} + {small}"),
            11 => format!("(i32){inner} - {small}"),
            12 => format!("{MAX_COUNT} - {inner}"),
            13 => format!("{small} * {inner} + {}", self.rng.u8(..small)),
            14 => format!("{inner} * step"),
            15 => format!("{outer} * 3 + {inner}"),
            16 => small.to_string(),
            17 => "n".into(),
            18 => format!("a0[{inner}] & 63"),
            19 => format!("(u8)({inner} + 200)"),
            20 => format!("{inner} / 2"),
            _ => outer.to_string(),
        }
    }

    fn element(&mut self, at: usize) -> String {
        format!("a{at}[{}]", self.index())
    }

    fn leaves(&mut self) -> Vec<Expr> {
        let mut leaves = vec![pick(self.rng, &self.counters), Expr::any("k", self.sums[0])];
        for at in [0, 0, 1, 1, 2, 2] {
            if let Element::Int(ty) = self.arrays[at] {
                leaves.push(Expr::any(self.element(at), ty));
            }
        }
        if !self.is_plain {
            leaves.extend([Expr::any("s1", self.sums[1]), Expr::any("*total", self.sums[0])]);
        }
        leaves
    }

    fn float(&mut self, leaves: &[Expr]) -> String {
        let (a, b, operator) = (self.element(1), self.element(2), pick(self.rng, &['+', '-', '*']));
        match self.rng.u8(..4) {
            0 => format!("{a} {operator} {}", pick(self.rng, leaves)),
            1 => format!("({a} < {b} ? {a} : {b})"),
            2 => format!("{a} * 0.5f {operator} {b}"),
            _ => format!("{a} {operator} {b}"),
        }
    }

    fn statement(&mut self, may_nest: bool) -> String {
        let (leaves, depth, at) = (self.leaves(), self.rng.u32(..3), self.rng.usize(..3));
        let (value, condition) = (expression(self.rng, &leaves, depth), test(self.rng, &leaves, depth / 2));
        let which = self.rng.usize(..2);
        let sum = Expr::any(format!("s{which}"), self.sums[which]);
        match (self.rng.u8(..if self.is_plain { 13 } else { 22 }), self.arrays[at]) {
            (0..5, Element::Float(_)) => format!("{} = {};", self.element(at), self.float(&leaves)),
            (5, Element::Float(_)) => format!("f += {};", self.float(&leaves)),
            (0..4, _) => format!("{} = {value};", self.element(at)),
            (4 | 5, Element::Int(ty)) => {
                let place = Expr::any(self.element(at), ty);
                format!("{place} = {};", place.arithmetic('+', &value))
            }
            (6, _) => format!("{} = {};", self.element(at), pick(self.rng, &["0", "-1", "k"])),
            (7 | 8, _) => format!("{sum} = {};", sum.arithmetic(pick(self.rng, &['+', '+', '-', '*']), &value)),
            (9, _) => format!("{sum} {}= {value};", pick(self.rng, &['^', '|', '&'])),
            (10, _) => format!("if ({0} {1} {sum}) {sum} = {0};", value.cast(sum.ty), pick(self.rng, &['<', '>'])),
            (11 | 13, _) if may_nest => format!("if ({condition}) {{ {} }}", self.statement(false)),
            (12 | 14, _) if may_nest && self.counters.len() < 2 => self.one_loop(),
            (15, _) if may_nest => {
                let test = pick(self.rng, &["k & 1", "step > 2", &condition]).to_owned();
                format!("if ({test}) {{ {} }} else {{ {} }}", self.statement(false), self.statement(false))
            }
            (16, _) => format!("if ({condition}) {}", pick(self.rng, &["break;", "continue;", "{ mix(s0); return; }"])),
            (17, _) => format!("*total ^= {value};"),
            (18, _) => format!("if ({condition}) mix({value});"),
            (19, _) => format!(
                "if ((u32){} >= {}) {{ mix(s1); return; }}",
                pick(self.rng, &self.counters),
                pick(self.rng, &["n", "50", "n + 1"])
            ),
            (20, _) => "if (k > 0) s1 ^= 1000 / k;".into(),
            _ => format!("{sum} = {value};"),
        }
    }
}
