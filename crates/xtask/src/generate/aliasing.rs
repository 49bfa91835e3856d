//! Reads and writes that may or may not meet: through unions, `restrict`, bytes, local statics and constant tables.

use fastrand::Rng;

use super::integers::{Expr, Int, expression, test};
use super::{lines, linkage, one_in, pick};

const FUNCTIONS: usize = 3;
const CALLS: usize = 24;
const PARAMS: &str = "T$ *p, T$ *q, W$ *w, struct S$ *s, struct S$ *t, union U$ *u, u8 *bytes, u32 n";

pub fn program(rng: &mut Rng) -> String {
    let (usual, other) = (Int::random(rng), Int::random(rng));
    let table = lines(8, |_| format!("{},", Expr::constant(usual.edge(rng), usual))).replace('\n', " ");
    let (kind, restricted) = (pick(rng, &["", "static"]), linkage(rng));
    let functions = lines(FUNCTIONS, |index| Function { rng, usual, other, index }.text());
    // Each `T` pointer has at least four elements after it, and so has `bytes`, which never meets padding.
    format!(
        "typedef {usual} T$; typedef {other} W$;
struct S$ {{ T$ first; W$ wide[2]; T$ items[6]; struct {{ W$ a; T$ b; }} inner; i32 low : 5; u32 high : 11; }};
union U$ {{ u64 whole; u32 words[2]; i16 halves[4]; u8 bytes[8]; }};
{kind} T$ array$[8], single$; {kind} W$ others$[4]; {kind} struct S$ records$[2]; {kind} union U$ unions$[2];
static const T$ table$[8] = {{{table}}};
static T$ *const places$[4] = {{array$, array$ + 2, records$[0].items, records$[1].items + 1}};
static T$ *kept$ = array$;
OPAQUE void touch$(T$ *p) {{ mix(*p), *p ^= 5; }}
OPAQUE T$ *hidden$(T$ *p) {{ return p; }}
{linkage} T$ *counter$(void) {{ static T$ cells[4] = {{1, 2}}; cells[1] ^= cells[0], cells[0] ^= 9; return cells; }}
{restricted} T$ exchange$(T$ *restrict to, const T$ *restrict from) {{ to[0] = from[0]; to[1] ^= from[1]; return from[0] ^ to[0] ^ to[1]; }}
{restricted} T$ by_value$(struct S$ copy, T$ *p) {{ *p ^= 3, copy.first ^= 1; return copy.first ^ copy.items[1]; }}
{functions}void run$(void) {{
fill(array$, sizeof array$), fill(others$, sizeof others$), fill(records$, sizeof records$), fill(unions$, sizeof unions$);
for (u32 call = 0; call < {CALLS}; call++) {{
T$ *some[] = {{array$ + below(4), records$[below(2)].items + below(3), counter$()}};
W$ *wides[] = {{others$, records$[0].wide, records$[1].wide}};
void *anything[] = {{array$, others$, unions$}};
mix(f{}$(some[below(3)], some[below(3)], wides[below(3)], records$ + below(2), records$ + below(2), unions$ + below(2), anything[below(3)], below(4)));
mix(single$), mix_bytes(array$, sizeof array$), mix_bytes(others$, sizeof others$), mix_bytes(counter$(), 4 * sizeof(T$));
for (u32 at = 0; at < 2; at++) {{
struct S$ *s = records$ + at;
mix(unions$[at].whole), mix(s->first), mix(s->inner.a), mix(s->inner.b), mix(s->low), mix(s->high);
mix_bytes(s->wide, sizeof s->wide), mix_bytes(s->items, sizeof s->items);
}}
}}
}}
",
        FUNCTIONS - 1,
        linkage = linkage(rng),
    )
}

struct Function<'a> {
    rng: &'a mut Rng,
    usual: Int,
    other: Int,
    index: usize,
}

impl Function<'_> {
    fn text(mut self) -> String {
        let body = lines(self.rng.usize(6..16), |_| self.statement(2));
        format!(
            "{} T$ f{}$({PARAMS}) {{
static T$ own[4]; T$ local[4] = {{1, n, 3, *q}}, x = *p, *r = local; struct S$ copy = *t; union U$ pun = {{n}};
{body}kept$ = array$;
mix(local[n]), mix(*r), mix(copy.items[n]), mix(copy.inner.a), mix(pun.whole), mix(own[n]);
return x;
}}",
            linkage(self.rng),
            self.index
        )
    }

    /// One with four elements.
    fn pointer(&mut self) -> &'static str {
        let seldom = [
            "array$",
            "own",
            "s->items",
            "t->items + 1",
            "copy.items",
            "kept$",
            "places$[n]",
            "places$[1]",
            "(n & 1 ? p : local)",
        ];
        if one_in(self.rng, 2) { pick(self.rng, &["p", "q", "r", "local"]) } else { pick(self.rng, &seldom) }
    }

    fn place(&mut self) -> Expr {
        let (index, record) = (
            pick(self.rng, &["0", "0", "1", "3", "n", "x & 3"]),
            pick(self.rng, &["s->", "t->", "copy.", "records$[0]."]),
        );
        let union = pick(self.rng, &["u->", "pun.", "unions$[1]."]);
        let int = |signed, bits| Int { signed, bits };
        match self.rng.u8(..20) {
            0..8 => Expr::any(format!("({})[{index}]", self.pointer()), self.usual),
            8 => Expr::any(pick(self.rng, &["x", "single$"]), self.usual),
            9 | 10 => Expr::any(
                format!("{record}{}", pick(self.rng, &["first", "inner.b", "items[1]", "items[n]"])),
                self.usual,
            ),
            11 => Expr::any(format!("{record}{}", pick(self.rng, &["wide[0]", "wide[n & 1]", "inner.a"])), self.other),
            12 => Expr::any(format!("w[({index}) & 1]"), self.other),
            13 => Expr::any(format!("{record}{}", pick(self.rng, &["low", "high"])), Int::I32),
            14 => Expr::any(format!("bytes[{index}]"), int(false, 8)),
            15 => Expr::any(format!("((u8 *)({}))[{index}]", self.pointer()), int(false, 8)),
            16 => Expr::any(
                format!("(({} *)({}))[{index}]", self.usual.unsigned(), self.pointer()),
                self.usual.unsigned(),
            ),
            17 => Expr::any(format!("{union}halves[{index}]"), int(true, 16)),
            _ => {
                let members = [("whole", Int::U64), ("words[1]", int(false, 32)), ("bytes[n]", int(false, 8))];
                let (member, ty) = pick(self.rng, &members);
                Expr::any(format!("{union}{member}"), ty)
            }
        }
    }

    fn statement(&mut self, depth: u32) -> String {
        let mut leaves: Vec<_> = (0..3).map(|_| self.place()).collect();
        leaves.push(Expr::any(format!("table$[{}]", pick(self.rng, &["2", "7", "n", "x & 7"])), self.usual));
        let (size, place) = (self.rng.u32(..2), self.place());
        let (value, [a, b]) = (expression(self.rng, &leaves, size), [self.pointer(), self.pointer()]);
        match self.rng.u8(..if depth == 0 { 19 } else { 24 }) {
            0..6 => format!("{place} = {value};"),
            6..9 => format!(
                "x ^= {place}; {} = {value}; x = {};",
                self.place(),
                Expr::any("x", self.usual).arithmetic('+', &place)
            ),
            9 => format!("{place} = 1; x ^= {}; {place} = {value};", self.place()),
            10 => format!("{} = {a};", pick(self.rng, &["r", "r", "kept$"])),
            11 => pick(
                self.rng,
                &[
                    format!("touch$({a});"),
                    format!("r = hidden$({a});"),
                    "r = counter$();".into(),
                    "touch$(kept$);".into(),
                ],
            ),
            12 => format!("__builtin_memmove({a}, {b}, {} * sizeof(T$));", pick(self.rng, &["1", "2", "3", "4", "n"])),
            13 => format!(
                "__builtin_memset({a}, {}, {});",
                pick(self.rng, &["0", "x", "255"]),
                pick(self.rng, &["3", "n", "2 * sizeof(T$)"])
            ),
            14 => pick(
                self.rng,
                &["*s = *t;", "copy = *s;", "*t = copy;", "s->inner = copy.inner;", "pun = *u;", "*u = pun;"],
            )
            .into(),
            15 => format!("x ^= exchange$({a}, ({a}) + 2);"),
            16 => format!("x ^= by_value$({}, {a});", pick(self.rng, &["*s", "copy"])),
            17 if self.index > 0 => format!(
                "x ^= f{}$({a}, {b}, w, t, {}, u, bytes, x & 3); kept$ = array$;",
                self.rng.usize(..self.index),
                pick(self.rng, &["s", "&copy"])
            ),
            17 | 18 => format!("({a})[0] = {value}; ({a})[1] = 2; {place} = 7; ({a})[2] = 3; ({a})[3] = 4;"),
            19..22 => format!(
                "if ({}) {{ {} }} else {{ {} }}",
                test(self.rng, &leaves, 0),
                self.statement(depth - 1),
                self.statement(depth - 1)
            ),
            _ => format!("for (u32 i = 0; i < n; i++) {{ ({a})[i] ^= {value}; {} }}", self.statement(depth - 1)),
        }
    }
}
