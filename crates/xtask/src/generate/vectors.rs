//! Vectors of each size and kind of lane, and integers of 128 bits.

use fastrand::Rng;

use super::integers::{Int, RELATIONS};
use super::{lines, linkage, pick};

const CALLS: usize = 12;

pub fn program(rng: &mut Rng) -> String {
    let vectors = lines(2, |index| vector_function(rng, index));
    format!("{vectors}{}void run$(void) {{ drive0$(), drive1$(), drive_wide$(); }}\n", wide_function(rng))
}

/// `U` has unsigned lanes, in which arithmetic wraps, and `S` signed ones. `O` has as many of another width, and `F` floats.
fn vector_function(rng: &mut Rng, index: usize) -> String {
    let (lane, other) = (Int::random(rng).unsigned(), Int::random(rng));
    let lanes = (pick(rng, &[64, 128, 128, 256, 256, 512]) / lane.bits).max(2);
    let float = if lane.bits == 64 { "double" } else { "float" };
    let typedef = |name, lane: &str| {
        format!("typedef {lane} {name}{index}$ __attribute__((vector_size({lanes} * sizeof({lane}))));\n")
    };
    let signed = Int { signed: true, ..lane };
    let types = [("U", lane.to_string()), ("S", signed.to_string()), ("O", other.to_string()), ("F", float.into())];
    let types: String = types.iter().map(|(name, lane)| typedef(name, lane)).collect();
    let mut vectors = Vectors { rng, lane, lanes, index };
    let body = lines(vectors.rng.usize(3..7), |_| vectors.statement());
    format!(
        "{types}{} U{index}$ vectors{index}$(U{index}$ a, U{index}$ b, U{index}$ *p, u32 n) {{\nU{index}$ c = p[1];\n{body}return a ^ b ^ c;\n}}
void drive{index}$(void) {{
for (u32 call = 0; call < {CALLS}; call++) {{
U{index}$ v[4];
fill(v, sizeof v);
v[3] = vectors{index}$(v[2], call % 4 ? v[3] : v[2], v, below(64));
mix_bytes(v, sizeof v);
}}
}}",
        linkage(rng)
    )
}

struct Vectors<'a> {
    rng: &'a mut Rng,
    lane: Int,
    lanes: u32,
    index: usize,
}

impl Vectors<'_> {
    fn statement(&mut self) -> String {
        let (target, value, last) =
            (pick(self.rng, &["a", "b", "c", "p[0]", "p[n & 1]"]), self.expression(2), self.lanes - 1);
        let lane = if self.rng.bool() { self.rng.u32(..=last).to_string() } else { format!("n & {last}") };
        match self.rng.u8(..9) {
            0 => format!("{target}[{lane}] = ({value})[{}];", self.rng.u32(..=last)),
            1 => format!("mix(({value})[{lane}]);"),
            2 => format!(
                "mix(__builtin_reduce_{}({value}));",
                pick(self.rng, &["add", "xor", "or", "and", "min", "max", "mul"])
            ),
            3 => format!("for (u32 i = 0; i < (n & 3); i++) {target} += {value};"),
            4 => format!("if (a[{lane}] > b[0]) {target} = {value};"),
            _ => format!("{target} = {value};"),
        }
    }

    /// Of the type `U`.
    fn expression(&mut self, depth: u32) -> String {
        let [u, s, o, f] = ["U", "S", "O", "F"].map(|name| format!("{name}{}$", self.index));
        if depth == 0 {
            return match self.rng.u8(..8) {
                0 => format!("(({u}){{0}} + ({})n)", self.lane),
                1 => format!("(({u}){{0}} + ({}){}ull)", self.lane, self.lane.edge(self.rng)),
                2 => format!(
                    "({u}){{{}}}",
                    lines(self.lanes as usize, |_| format!("{}ull,", self.lane.edge(self.rng))).replace('\n', "")
                ),
                _ => pick(self.rng, &["a", "b", "c", "p[0]"]).into(),
            };
        }
        let deeper = self.rng.u32(..depth);
        let (a, b, bits) = (self.expression(depth - 1), self.expression(deeper), self.lane.bits);
        let either = pick(self.rng, &[&u, &s]);
        let convert = |value: &str, ty: &str| format!("__builtin_convertvector({value}, {ty})");
        match self.rng.u8(..15) {
            0..4 => format!("({a} {} {b})", pick(self.rng, &["+", "-", "*", "&", "|", "^", "& ~"])),
            4 | 5 => {
                let counts = [
                    self.rng.u32(..bits).to_string(),
                    format!("({})(n & {})", self.lane, bits - 1),
                    format!("({b} & {})", bits - 1),
                ];
                let count = pick(self.rng, &counts);
                if self.rng.bool() { format!("({a} << {count})") } else { format!("({u})(({either}){a} >> {count})") }
            }
            6 => format!("({u})(({either}){a} {} ({either}){b})", pick(self.rng, &RELATIONS)),
            7 => {
                let name = pick(self.rng, &["min", "max", "add_sat", "sub_sat"]);
                format!("({u})__builtin_elementwise_{name}(({either}){a}, ({either}){b})")
            }
            8 => format!("__builtin_elementwise_{}({a})", pick(self.rng, &["popcount", "bitreverse"])),
            9 | 10 => format!("__builtin_shufflevector({a}, {b}{})", self.picks()),
            11 => convert(&format!("{} >> 1", convert(&format!("({either}){a}"), &o)), &u),
            12 => format!("({u})(({either}){a} {} {})", pick(self.rng, &['/', '%']), pick(self.rng, &[3, 4, 7, 100])),
            13 => format!("({u})(({either}){a} / ({either})(({b} & 31) + 1))"),
            _ => {
                let [x, y] = [a, b].map(|it| convert(&format!("({s})({it} & 7)"), &f));
                format!("({u}){}", convert(&format!("{x} {} {y} * 0.5f", pick(self.rng, &['+', '-', '*'])), &s))
            }
        }
    }

    /// The patterns that CPUs have instructions for, or none.
    fn picks(&mut self) -> String {
        let (count, style, start) = (self.lanes, self.rng.u8(..7), self.rng.u32(..self.lanes));
        let pick = |lane: u32| match style {
            0 => count - 1 - lane,
            1 => start + lane,
            2 => lane / 2 + lane % 2 * count,
            3 => 2 * lane + start % 2,
            4 => start,
            5 => lane + count * self.rng.u32(..2),
            _ => self.rng.u32(..2 * count),
        };
        (0..count).map(pick).map(|lane| format!(", {lane}")).collect()
    }
}

fn wide_function(rng: &mut Rng) -> String {
    let body = lines(rng.usize(3..7), |_| {
        let (target, a, b) = (pick(rng, &["a", "b", "*p"]), wide(rng, 2), wide(rng, 1));
        let ty = pick(rng, &["u128", "i128"]);
        match rng.u8(..7) {
            3 => format!(
                "{{ u128 c = {}; for (u32 i = 0; i < (x & 7); i++) {{ c += (u64){a}; c += (u128)x * (u64){b}; \
                 {target} ^= (u64)c; c = ({ty})c >> {}; }} {target} += c; }}",
                pick(rng, &["0", "0", "x", "-1"]),
                pick(rng, &[64, 64, 63, 70])
            ),
            0 => format!("if (({ty}){a} {} ({ty}){b}) {target} ^= x;", pick(rng, &RELATIONS)),
            1 => format!(
                "{{ {ty} r; x += __builtin_{}_overflow(({ty}){a}, ({ty}){b}, &r); {target} = r; }}",
                pick(rng, &["add", "sub"])
            ),
            2 => format!("for (u32 i = 0; i < (x & 3); i++) {target} += {a};"),
            _ => format!("{target} = {a};"),
        }
    });
    format!(
        "{} u128 wide$(u64 x, u128 a, u128 b, u128 *p) {{\n{body}return a + b + x;\n}}
void drive_wide$(void) {{
for (u32 call = 0; call < {CALLS}; call++) {{
u128 v[3];
fill(v, sizeof v);
v[0] = wide$(next(), v[0], call % 4 ? v[1] : v[0], v + 2);
mix_bytes(v, sizeof v);
}}
}}
",
        linkage(rng)
    )
}

/// Of the type `u128`.
fn wide(rng: &mut Rng, depth: u32) -> String {
    if depth == 0 {
        let constant = format!("((u128){}ull << 64 | {}ull)", Int::U64.edge(rng), Int::U64.edge(rng));
        return pick(
            rng,
            &["a", "b", "*p", "(u128)x", "(u128)(i64)x", "(u128)(u64)a", "(u128)(i64)b", "(u128)10", &constant],
        )
        .into();
    }
    let (a, b, ty) = (wide(rng, depth - 1), wide(rng, depth - 1), pick(rng, &["u128", "i128"]));
    let count = if rng.bool() { pick(rng, &[1, 31, 63, 64, 64, 65, 100, 127]).to_string() } else { "(x & 127)".into() };
    match rng.u8(..10) {
        0..5 => format!("({a} {} {b})", pick(rng, &["+", "-", "*", "*", "&", "|", "^"])),
        5 => format!("({a} << {count})"),
        6 | 7 => format!("(u128)(({ty}){a} >> {count})"),
        8 => format!("(u128)(({ty}){a} {} ({ty})({b} >> 2 | 1))", pick(rng, &['/', '%'])),
        _ => format!("(u128)({}){a}", Int::random(rng)),
    }
}
