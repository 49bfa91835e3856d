//! Safe Rust with slices, enums and iterators. An index may be out of bounds, and then the panic is the result.

use fastrand::Rng;

use super::integers::{Int, RELATIONS};
use super::{lines, pick};

const FUNCTIONS: usize = 2;
const CALLS: usize = 30;

pub fn program(rng: &mut Rng) -> String {
    let (ty, other) = (Int::random(rng), Int::random(rng));
    let inline = |rng: &mut Rng| pick(rng, &["", "#[inline(never)]", "#[inline(always)]"]);
    let helpers = inline(rng);
    let functions = lines(FUNCTIONS, |index| {
        let body = lines(rng.usize(2..6), |_| Writer { rng, ty }.statement(1));
        format!(
            "{} fn f{index}(a: &mut [T], b: &[T], n: usize, mut x: T) -> Option<T> {{\nlet mut y: T = 1;\n{body}Some(x ^ y)\n}}",
            inline(rng)
        )
    });
    format!(
        "mod program$ {{
use super::*;
type T = {ty};
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Shape<'a> {{ Empty, Flag(bool), One(T), Two({other}, T), Place(&'a T), Nested(Option<u8>) }}
{helpers} fn shape(x: &T) -> Shape {{
match *x as u8 % 7 {{ 0 => Shape::Empty, 1 => Shape::Flag(*x > 9), 2 => Shape::One(*x), 3 => Shape::Two(*x as _, !*x), 4 => Shape::Place(x), _ => Shape::Nested((*x as u8).checked_sub(99)) }}
}}
{helpers} fn weight(shape: Shape) -> Result<T, u8> {{
match shape {{ Shape::Empty => Err(0), Shape::Flag(flag) => Ok(flag as T), Shape::One(x) | Shape::Place(&x) => Ok(x), Shape::Two(w, x) => Ok(w as T ^ x), Shape::Nested(inner) => inner.map(|x| x as T).ok_or(1) }}
}}
{functions}pub fn run() {{
for call in 0..{CALLS} {{
let mut all: Vec<T> = (0..160).map(|_| next() as T).collect();
let (a, b) = all.split_at_mut(80);
let (length, function) = (below(if call < 8 {{ 5 }} else {{ 70 }}), [f0, f1][call % {FUNCTIONS}]);
let (other, n) = ([length, length, length + 1, below(70)][below(4)], [length, length / 2, length + 1, below(9)][below(4)]);
attempt(&mut || function(&mut a[..length], &b[..other], n, next() as T).map_or(3, |x| x as u64));
all.iter().for_each(|&x| mix(x as u64));
}}
}}
}}
use program$::run as run$;
"
    )
}

struct Writer<'a> {
    rng: &'a mut Rng,
    ty: Int,
}

impl Writer<'_> {
    /// Of the type `T`, from the variables `names`.
    fn value(&mut self, names: &[&str], depth: u32) -> String {
        let constant = format!("({}{})", self.ty.edge(self.rng), self.ty);
        if depth == 0 {
            return if self.rng.u8(..5) == 0 { constant } else { pick(self.rng, names).into() };
        }
        let (a, b, count) = (self.value(names, depth - 1), self.value(names, depth / 2), self.rng.u32(..self.ty.bits));
        let operation = pick(self.rng, &["add", "sub", "mul"]);
        match self.rng.u8(..14) {
            0..3 => format!("{a}.wrapping_{operation}({b})"),
            3 => format!("{a}.saturating_{operation}({b})"),
            4 => format!("{a}.checked_{}({b}).unwrap_or({constant})", pick(self.rng, &[operation, "div", "rem"])),
            5 | 6 => format!("({a} {} {b})", pick(self.rng, &["&", "|", "^"])),
            7 => format!("({a} {} {count})", pick(self.rng, &["<<", ">>"])),
            8 => format!("{a}.{}({b})", pick(self.rng, &["min", "max"])),
            9 => format!(
                "({a}.{} as T)",
                pick(self.rng, &["leading_zeros()", "count_ones()", "swap_bytes()", "rotate_left(3)", "abs_diff(9)"])
            ),
            10 => format!("({a} as {} as T)", Int::random(self.rng)),
            11 => format!("weight(shape(&{a})).unwrap_or_else(|code| code as T ^ {b})"),
            12 => format!("({a}.cmp(&{b}) as T)"),
            _ => format!("(if {} {{ {a} }} else {{ {b} }})", self.test(names)),
        }
    }

    fn test(&mut self, names: &[&str]) -> String {
        format!("{} {} {}", pick(self.rng, names), pick(self.rng, &RELATIONS), self.value(names, 0))
    }

    /// Over items of the type `T`.
    fn iterator(&mut self) -> String {
        let (small, names) = (self.rng.u8(1..5), ["e", "e", "x"]);
        let sources = [
            "a.iter().copied()".into(),
            "b.iter().rev().copied()".into(),
            "b[..n].iter().cloned()".into(),
            "(0..n).map(|i| b[i])".into(),
            "(1..=n).map(|i| i as T)".into(),
            format!("a.iter().zip(b).map(|(&d, &e)| {})", self.value(&["d", "e"], 1)),
            format!("b.windows({small}).map(|w| w[0] ^ w[{}])", small - 1),
            format!("b.chunks({small}).map(|c| c[c.len() - 1])"),
            format!("b.chunks_exact({small}).flat_map(|c| c.iter().rev().copied())"),
        ];
        let mut text = pick(self.rng, &sources);
        for _ in 0..self.rng.u8(..3) {
            text += &match self.rng.u8(..9) {
                0 | 1 => format!(".map(|e| {})", self.value(&names, 2)),
                2 => {
                    format!(".{}(|&e| {})", pick(self.rng, &["filter", "take_while", "skip_while"]), self.test(&names))
                }
                3 => format!(".{}({small})", pick(self.rng, &["skip", "step_by"])),
                4 => ".take(n)".into(),
                5 => ".enumerate().map(|(i, e)| e ^ i as T)".into(),
                6 => ".filter_map(|e| weight(shape(&e)).ok())".into(),
                7 => ".chain([x, 3])".into(),
                _ => ".scan(y, |last, e| Some(std::mem::replace(last, e) ^ e))".into(),
            };
        }
        text
    }

    fn statement(&mut self, depth: u32) -> String {
        let (items, small, names) = (self.iterator(), self.rng.u8(1..5), ["e", "e", "x", "y"]);
        let (value, test) = (self.value(&names, 2), self.test(&names));
        match self.rng.u8(..if depth == 0 { 15 } else { 17 }) {
            0 | 1 => format!("y = {items}.fold(y, |y, e| y.wrapping_add({value}));"),
            2 => format!("y ^= {items}.{}?;", pick(self.rng, &["max()", "min()", "last()", "nth(n / 2)"])),
            3 => format!("y ^= {items}.position(|e| {test}).map_or(0, |at| b[at]);"),
            4 => format!(
                "let items: Vec<T> = {items}.collect(); a.iter_mut().zip(&items).for_each(|(d, &e)| *d = {value});"
            ),
            5 => format!("for (d, &e) in a.iter_mut().zip(b) {{ *d ^= {value}; }}"),
            6 | 7 => {
                let range = pick(
                    self.rng,
                    &[
                        "0..n",
                        "0..a.len()",
                        "1..b.len()",
                        "(0..n).rev()",
                        "0..=n",
                        "(0..n).step_by(2)",
                        "0..n.min(a.len())",
                    ],
                );
                let index = pick(
                    self.rng,
                    &["i", "i", "i + 1", "i.wrapping_sub(1)", "i / 2", "n - i.min(n)", "x as usize & 7"],
                );
                format!("for i in {range} {{ let e = b[{index}]; a[i] = {value}; }}")
            }
            8 => format!(
                "let mut i = 0; while i + {small} <= b.len() {{ let e = b[i + {}]; y = {value}; i += {small}; }}",
                small - 1
            ),
            9 => format!("if let [first, .., e] = *b {{ y ^= first ^ {value}; }}"),
            10 => pick(
                self.rng,
                &[
                    "a[..n].copy_from_slice(&b[..n]);",
                    "a.reverse();",
                    "a[n..].fill(x);",
                    "a.swap(0, n);",
                    "a.copy_within(1.., 0);",
                    "y ^= (a == b) as T;",
                ],
            )
            .into(),
            11 => {
                "for pair in b.windows(2) { y = y.rotate_left(1) ^ (shape(&pair[0]) < shape(&pair[1])) as T; }".into()
            }
            12 => format!("let e = weight(shape(b.get(n)?)).ok()?; x = {value};"),
            13 => format!(
                "let _noted = Noted(y as u64); let boxed: Box<dyn Fn(T) -> T> = Box::new(move |e| {value}); y = boxed(a[n / 2]);"
            ),
            14 => format!(
                "let mut cells = [x; 4]; for e in {items} {{ cells[e as usize % 4] ^= {value}; }} y ^= cells[n % 5];"
            ),
            15 => format!("if {} {{ {} }} else {{ {} }}", self.test(&["x", "y"]), self.statement(0), self.statement(0)),
            _ => format!("for _ in 0..n % 3 {{ {} }}", self.statement(0)),
        }
    }
}
