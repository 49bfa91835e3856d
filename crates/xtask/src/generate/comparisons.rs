//! Chains of comparisons near the ends of ranges. Each function is called with the constants that it names, and their
//! neighbours.

use fastrand::Rng;

use super::integers::{Expr, Int, RELATIONS, algebra, expression};
use super::{lines, linkage, one_in, pick};

const CALLS: usize = 400;
/// A loop is left after so many rounds, wherever its counter is.
const MAX_ROUNDS: usize = 6;

pub fn program(rng: &mut Rng) -> String {
    let functions = lines(2, |index| {
        let usual = Int::random(rng);
        let variables =
            ["x", "y", "z"].map(|name| Expr::any(name, if one_in(rng, 5) { Int::random(rng) } else { usual }));
        let constants = (0..4).map(|_| usual.edge(rng)).collect();
        Function { rng, variables: variables.into(), constants, usual }.text(index)
    });
    format!("{functions}void run$(void) {{ drive0$(), drive1$(); }}\n")
}

struct Function<'a> {
    rng: &'a mut Rng,
    variables: Vec<Expr>,
    constants: Vec<i128>,
    usual: Int,
}

impl Function<'_> {
    fn text(mut self, index: usize) -> String {
        let params: Vec<_> = self.variables.iter().map(|it| format!("{} {it}", it.ty)).collect();
        let ends = [0, self.usual.min(), self.usual.max()];
        let edges: String = self
            .constants
            .iter()
            .chain(&ends)
            .map(|&number| format!("{}, ", Expr::constant(number, self.usual)))
            .collect();
        let (params, linkage, body) = (params.join(", "), linkage(self.rng), self.block(3));
        format!(
            "{linkage} u32 compare{index}$({params}) {{\nu32 r = 0;\n{body}return r;\n}}
void drive{index}$(void) {{
static const u64 edges[] = {{{edges}}};
for (u32 call = 0; call < {CALLS}; call++) {{
u64 x = edges[below(7)] + below(5) - 2, y = (below(3) ? edges[below(7)] : x) + below(5) - 2;
mix(compare{index}$(x, y, (below(2) ? edges[below(7)] : below(2) ? y : next()) + below(3) - 1));
}}
}}"
        )
    }

    fn constant(&mut self) -> Expr {
        let number = pick(self.rng, &self.constants) + pick(self.rng, &[0, 0, 0, 1, -1]);
        Expr::constant(number.clamp(self.usual.min(), self.usual.max()), self.usual)
    }

    fn term(&mut self) -> Expr {
        let (variable, other) = (pick(self.rng, &self.variables), pick(self.rng, &self.variables));
        let (operator, small) = (pick(self.rng, &['+', '-']), Expr::constant(self.rng.i128(1..4), Int::I32));
        match self.rng.u8(..16) {
            0 | 1 => variable.arithmetic(operator, &small).cast(variable.ty),
            2 => variable.arithmetic(operator, &small),
            3 => variable.arithmetic(operator, &self.constant()),
            4 => variable.arithmetic(operator, &other),
            5 => variable.cast(Int { signed: !variable.ty.signed, ..variable.ty }),
            6 => variable.cast(Int::random(self.rng)),
            7 | 8 => expression(self.rng, &self.variables, 1),
            _ => variable,
        }
    }

    fn test(&mut self, depth: u32) -> String {
        let (left, relation) = (self.term(), pick(self.rng, &RELATIONS));
        match self.rng.u8(..if depth == 0 { 4 } else { 9 }) {
            0 | 1 => format!("{left} {relation} {}", self.constant()),
            2 | 3 => format!("{left} {relation} {}", self.term()),
            4 => format!("({left} >= {} && {left} {relation} {})", self.constant(), self.constant()),
            5 => format!("!({})", self.test(depth - 1)),
            _ => format!(
                "(({}) {} ({}))",
                self.test(depth - 1),
                pick(self.rng, &["&&", "&&", "||", "&", "|"]),
                self.test(depth - 1)
            ),
        }
    }

    fn block(&mut self, depth: u32) -> String {
        lines(self.rng.usize(1..4), |_| self.statement(depth))
    }

    fn statement(&mut self, depth: u32) -> String {
        let (test, mark) = (self.test(1), self.rng.u16(..));
        let variable = pick(self.rng, &self.variables[..3]);
        match self.rng.u8(..if depth == 0 { 7 } else { 16 }) {
            0 => format!("r = r * 3 + ({test});"),
            1 => lines(4, |_| format!("mix({});", algebra(self.rng, &self.variables[..2], 3))),
            2 => format!("if ({test}) mix({mark});"),
            3 => format!("if ({test}) return r + {mark};"),
            4 => format!("if ({test}) {variable} = {};", self.term()),
            5 => format!("r ^= {test} ? {} : {};", self.term(), self.constant()),
            6 => {
                let operation = pick(self.rng, &["add", "sub", "mul"]);
                format!(
                    "if (__builtin_{operation}_overflow({}, {}, &{variable})) return r ^ {mark};",
                    self.term(),
                    self.term()
                )
            }
            7..10 => format!("if ({test}) {{\n{}}}", self.block(depth - 1)),
            10 | 11 => format!("if ({test}) {{\n{}}} else {{\n{}}}", self.block(depth - 1), self.block(depth - 1)),
            12 => self.guarded_step(depth),
            13 => self.switch(),
            _ => self.counted_loop(depth),
        }
    }

    /// Signed arithmetic that only the test before it keeps from overflowing.
    fn guarded_step(&mut self, depth: u32) -> String {
        let (variable, by) = (pick(self.rng, &self.variables[..3]), self.rng.i128(1..4));
        let (relation, limit, operator) =
            if self.rng.bool() { ("<=", variable.ty.max() - by, '+') } else { (">=", variable.ty.min() + by, '-') };
        let limit = Expr::constant(limit, variable.ty);
        format!(
            "if ({variable} {relation} {limit}) {{\n{variable} = {variable} {operator} {by};\n{}}}",
            self.block(depth - 1)
        )
    }

    fn switch(&mut self) -> String {
        let mut cases: Vec<_> = (0..6).map(|_| pick(self.rng, &self.constants) + self.rng.i128(-2..3)).collect();
        cases.retain(|number| (self.usual.min()..=self.usual.max()).contains(number));
        cases.sort();
        cases.dedup();
        let arms = lines(cases.len(), |at| {
            format!(
                "case {}: {} {}",
                Expr::constant(cases[at], self.usual),
                self.statement(0),
                pick(self.rng, &["break;", "break;", ""])
            )
        });
        format!("switch ({}) {{\n{arms}default: {}\n}}", self.term().cast(self.usual), self.statement(0))
    }

    /// Its counter may wrap, unless the loop's test keeps a plain step from overflowing.
    fn counted_loop(&mut self, depth: u32) -> String {
        let counter = Expr::any(format!("i{depth}"), self.usual);
        let (start, end) = (self.term(), if self.rng.bool() { self.constant() } else { self.term().cast(self.usual) });
        let (relation, operator, by) =
            (pick(self.rng, &RELATIONS), pick(self.rng, &['+', '-']), pick(self.rng, &[1, 1, 2, 3]));
        let step = match (relation, operator, by) {
            ("<", '+', 1) | (">", '-', 1) => format!("{counter} {operator} 1"),
            _ => counter.arithmetic(operator, &Expr::constant(by, Int::I32)).to_string(),
        };
        self.variables.extend([counter.clone(), counter.clone()]);
        let body = self.block(depth - 1);
        self.variables.truncate(self.variables.len() - 2);
        format!(
            "for ({} {counter} = {start}, rounds = 0; {counter} {relation} {end}; {counter} = {step}) {{\n{body}if (++rounds == {MAX_ROUNDS}) break;\n}}",
            self.usual
        )
    }
}
