//! The removal of checks: those that cannot fail go, and no other does.

use fastrand::Rng;
use weir_ir::{
    Cond, Type,
    interpret::{Datum, Stop},
    op,
};
use weir_passes::pipeline::PASSES;
use weir_tests::{
    listing::Listing,
    sandbox::{Expect, Sandbox},
    stages::*,
};

use crate::random::seeds;

#[test]
fn no_check_remains_in_the_usual_loops_in_c() {
    let sandbox = Sandbox::new(&[("checks.c", include_str!("../../checks/checks.c"))]);
    let answer = sandbox.weir("query checks.c remarks --json").json();
    let functions = answer["functions"].as_array().unwrap();
    assert!(functions.len() > 20);
    for function in functions {
        let checks = function["remarks"].as_array().unwrap().iter().filter(|remark| remark["kind"] == "check");
        let name = function["name"].as_str().unwrap();
        assert_eq!(checks.count(), usize::from(name.starts_with("keeps_")), "{name}");
    }
}

/// The numbers have a few bits, so that sums wrap often and a good share of all inputs is tried.
#[test]
fn a_check_that_can_fail_is_never_removed() {
    let alone = ["checks", "early-locals", "prove"].map(|name| PASSES.iter().find(|pass| pass.name == name).unwrap());
    let all: Vec<_> = pipeline(true).into_iter().take_while(|pass| pass.name != "thread").collect();
    let (mut removed, mut failed) = (0, 0);
    for seed in seeds(150) {
        let mut rng = Rng::with_seed(seed);
        let ty = Type::int(rng.u32(3..6));
        let text = Writer::function(&mut rng, ty);
        let module = parse("checks.ssa", &text).unwrap_or_else(|error| panic!("{error}\n{text}"));
        let stages = run_passes(&module, if seed % 3 == 0 { &all } else { &alone }, true).unwrap();
        let [before, after] = [2, 1].map(|back| &stages[stages.len() - back]);
        let branches = |stage: &Functions| stage["f"].placed_values().filter(|&it| stage["f"][it].op == op::If).count();
        if branches(before) == branches(after) && before == after {
            continue;
        }
        removed += branches(before) - branches(after);
        let [original, proved] = [before, after].map(|stage| program(&module, stage).unwrap());
        let mut endless_runs = 0;
        for _ in 0..60 {
            let args = [(); 3].map(|()| Datum::new(ty, edge_number(&mut rng, ty) as u128));
            let expected = original.run("f", &args, 1000, &mut |_, _, _| Ok(Vec::new()));
            endless_runs += usize::from(matches!(expected.results, Err(Stop::OutOfFuel)));
            if endless_runs > 8 {
                break;
            } else if !matches!(expected.results, Err(Stop::OutOfFuel)) && expected.is_determined {
                failed += usize::from(matches!(expected.results, Err(Stop::Trap)));
                let refines = proved.run("f", &args, 2000, &mut |_, _, _| Ok(Vec::new())).check_refines(&expected);
                refines.unwrap_or_else(|error| panic!("seed {seed}, {args:?}: {error}\n{}", before["f"]));
            }
        }
    }
    assert!(removed > 0 && failed > 0, "{removed} branches went, and {failed} runs failed a check");
    println!("{removed} branches went");
}

fn edge_number(rng: &mut Rng, ty: Type) -> i64 {
    let near = [0, 0, 1 << (ty.bits() - 1), rng.i64(..), rng.i64(..)][rng.usize(..5)];
    ty.sext(near.wrapping_add(rng.i64(-2..3)))
}

/// Writes loops, branches and checks over a few variables, which are slots.
struct Writer<'a> {
    rng: &'a mut Rng,
    ty: Type,
    out: Listing,
}

const VARIABLES: usize = 4;

impl Writer<'_> {
    fn function(rng: &mut Rng, ty: Type) -> String {
        let mut w = Writer { rng, ty, out: Listing::default() };
        w.out.line(format!("func @f(p0: {ty}, p1: {ty}, p2: {ty}) -> {ty} {{"));
        (0..VARIABLES).for_each(|index| w.out.line(format!("slot s{index} size=1")));
        (0..VARIABLES).for_each(|index| w.out.line(format!("Store &s{index} p{}", index % 3)));
        w.statements(3);
        let result = w.operand();
        w.out.line(format!("Return {result}\nfail:\nTrap\n}}"));
        w.out.text
    }

    fn choose(&mut self, options: &[&'static str]) -> &'static str {
        options[self.rng.usize(..options.len())]
    }

    fn read(&mut self, variable: usize) -> String {
        self.out.value(format!("Load <{}> &s{variable}", self.ty))
    }

    fn operand(&mut self) -> String {
        match self.rng.usize(..VARIABLES + 1) {
            VARIABLES => format!("{}:{}", edge_number(self.rng, self.ty), self.ty),
            variable => self.read(variable),
        }
    }

    fn flags(&mut self) -> &'static str {
        self.choose(&["", "", "", "", "", "", ".nsw", ".nuw"])
    }

    fn expression(&mut self, depth: u32) -> String {
        if depth == 0 || self.rng.bool() {
            return self.operand();
        }
        let (a, b, ty) = (self.expression(depth - 1), self.operand(), self.ty);
        let definition = match self.rng.u32(..12) {
            0..3 => format!("Add{} {a} {}", self.flags(), self.rng.i32(-2..3)),
            3..5 => format!("{}{} {a} {b}", self.choose(&["Add", "Sub"]), self.flags()),
            5..7 => format!("{} {a} {b}", self.choose(&["And", "And", "Or", "Xor", "Rem", "RemU", "DivU", "Mul"])),
            7 => format!("{} {a} {b}", self.choose(&["ShlFull", "ShrFull", "SarFull"])),
            8 => format!("{} {a}", self.choose(&["Not", "Neg", "Neg.nsw", "Neg.nuw", "Freeze", "Popcount"])),
            9 => format!("Select {} {a} {b}", self.compare(&a, &b)),
            10 => {
                let (extend, flags) = (self.choose(&["Zext", "Sext"]), self.flags());
                format!("{extend} <{ty}> {}", self.out.value(format!("Trunc{flags} <i2> {a}")))
            }
            _ => {
                let [a, b] = [a, b].map(|narrow| self.widen(&narrow));
                let (op, flags) = (self.choose(&["Add", "Sub"]), self.flags());
                format!("Trunc{flags} <{ty}> {}", self.out.value(format!("{op} {a} {b}")))
            }
        };
        self.out.value(definition)
    }

    fn widen(&mut self, narrow: &str) -> String {
        let extend = self.choose(&["Zext", "Sext"]);
        self.out.value(format!("{extend} <i7> {narrow}"))
    }

    fn compare(&mut self, a: &str, b: &str) -> String {
        let [a, b] =
            if self.rng.u32(..8) == 0 { [a, b].map(|narrow| self.widen(narrow)) } else { [a, b].map(String::from) };
        let cond = self.choose(Cond::NAMES);
        self.out.value(format!("Cmp [{cond}] {a} {b}"))
    }

    fn condition(&mut self) -> String {
        let (a, b) = (self.expression(2), self.expression(1));
        let first = self.compare(&a, &b);
        if self.rng.u32(..8) > 0 {
            return first;
        }
        let (op, second) = (self.choose(&["And", "Or"]), self.condition());
        self.out.value(format!("{op} {first} {second}"))
    }

    fn statements(&mut self, depth: u32) {
        for _ in 0..self.rng.u32(1..5) {
            let variable = self.rng.usize(..VARIABLES);
            match self.rng.u32(..if depth == 0 { 6 } else { 11 }) {
                0..2 => {
                    let value = self.expression(2);
                    self.out.line(format!("Store &s{variable} {value}"));
                }
                2..6 => self.check(),
                6..8 => {
                    let (condition, yes, no, join) =
                        (self.condition(), self.out.name(), self.out.name(), self.out.name());
                    self.out.line(format!("If {condition} -> {yes} {no}"));
                    for arm in [yes, no] {
                        self.out.line(format!("{arm}:"));
                        self.statements(depth - 1);
                        self.out.line(format!("Jump {join}"));
                    }
                    self.out.line(format!("{join}:"));
                }
                _ => self.counted_loop(variable, depth),
            }
        }
    }

    /// Most failures are reported and the run goes on, so that later checks are reached.
    fn check(&mut self) {
        let condition = if self.rng.bool() {
            let (op, index, length) =
                (self.choose(&["IsInBounds", "IsSliceInBounds"]), self.expression(2), self.operand());
            self.out.value(format!("{op} {index} {length}"))
        } else {
            self.condition()
        };
        let (next, failure) = (self.out.name(), self.out.name());
        match self.rng.u32(..3) {
            0 => self.out.line(format!("If {condition} -> {next} fail\n{next}:")),
            _ => self
                .out
                .line(format!("If {condition} -> {next} {failure}\n{failure}:\nCall @{failure}\nJump {next}\n{next}:")),
        }
    }

    fn counted_loop(&mut self, counter: usize, depth: u32) {
        let (head, body, done, bound) =
            (self.out.name(), self.out.name(), self.out.name(), self.rng.usize(..VARIABLES));
        let (start, tests_first, tests_last) = (self.expression(1), self.rng.u32(..4) > 0, self.rng.bool());
        let cond = self.choose(&["lt", "lt", "ltu", "le", "leu", "ne", "gt", "ge", "gtu"]);
        let test = |w: &mut Self| {
            let (a, b) = (w.read(counter), if w.rng.u32(..4) == 0 { w.operand() } else { w.read(bound) });
            format!("If {} -> {body} {done}", w.out.value(format!("Cmp [{cond}] {a} {b}")))
        };
        self.out.line(format!("Store &s{counter} {start}\nJump {head}\n{head}:"));
        let entry = if tests_first { test(self) } else { format!("Jump {body}") };
        self.out.line(format!("{entry}\n{body}:"));
        self.statements(depth - 1);
        let forwards = if cond.starts_with('g') { -1 } else { 1 };
        let moves_bound = self.rng.u32(..4) == 0;
        for (variable, step) in [(counter, forwards), (bound, -forwards)].into_iter().take(1 + usize::from(moves_bound))
        {
            let (old, flags, step) =
                (self.read(variable), self.flags(), step * [1, 1, 1, 1, 2, -1][self.rng.usize(..6)]);
            let next = self.out.value(format!("Add{flags} {old} {step}"));
            self.out.line(format!("Store &s{variable} {next}"));
        }
        let latch = if tests_last || !tests_first { test(self) } else { format!("Jump {head}") };
        self.out.line(format!("{latch}\n{done}:"));
    }
}
