//! Random programs in the text form, whose behaviour is fully defined.
//!
//! A program is a function `main` of three `i64`s that returns an `i64`, the local functions that it calls, and an
//! exported object `state`. It calls the functions of [`externals`](crate::externals). Each risky op is guarded: a
//! divisor is made safe first, and a result that may be poison reaches only the arm of a `Select` that is not chosen.

mod arithmetic;
mod calls;
mod control;
mod memory;

use std::{fmt, rc::Rc};

use fastrand::Rng;
use weir_ir::Target;

/// The size of a program's exported object, and of each of its other arrays.
pub const ARRAY_BYTES: u32 = 64;

pub struct RandomProgram {
    pub seed: u64,
    /// Its names hold the seed, so that many texts can be joined into one module.
    pub text: String,
    pub main: String,
    pub state: String,
    /// Arguments to call `main` with.
    pub inputs: [[u64; 3]; 3],
}

impl RandomProgram {
    pub fn new(seed: u64) -> Self {
        Self::for_target(seed, weir_targets::host())
    }

    pub fn for_target(seed: u64, target: &Target) -> Self {
        let mut g = Generator::new(seed, target.pointer.bits());
        let (main, state) = (g.symbol("main"), g.symbol("state"));
        g.data();
        for index in 0..g.rng.usize(..4) {
            let callee = g.random_callee(index);
            let words = g.choose(&["internal", "internal", "internal inline=never", "internal inline=always", ""]);
            let size = g.choose(&[1, 3, 8, 20]);
            g.function(&callee, words, size);
            g.callees.push(callee);
        }
        let params = vec![(I64, ""); 3];
        let size = g.choose(&[2, 6, 15, 40, 80]);
        g.function(&Callee { name: main.clone(), params, results: vec![(I64, "")], convention: "c" }, "", size);
        let inputs = std::array::from_fn(|_| std::array::from_fn(|_| g.interesting_bits(64) as u64));
        Self { seed, text: g.lines.join("\n") + "\n", main, state, inputs }
    }

    pub fn text_without_bindings(&self) -> String {
        let is_kept = |line: &&str| !line.starts_with("    bind ") && !line.starts_with("    statement ");
        self.text.split_inclusive('\n').filter(is_kept).collect()
    }
}

#[derive(Clone, PartialEq)]
enum Ty {
    Int(u32),
    Float(u32),
    Struct(Rc<[Ty]>),
}

const BOOL: Ty = Ty::Int(1);
const I64: Ty = Ty::Int(64);

impl Ty {
    /// The size and the alignment that the text form gives it.
    fn layout(&self) -> (u32, u32) {
        match self {
            Self::Int(bits) | Self::Float(bits) => (bits.div_ceil(8), bits.div_ceil(8).next_power_of_two()),
            Self::Struct(fields) => {
                let add =
                    |(end, most): (u32, u32), (size, align)| (end.next_multiple_of(align) + size, most.max(align));
                let (end, align) = fields.iter().map(Self::layout).fold((0, 1), add);
                (end.next_multiple_of(align), align)
            }
        }
    }
}

impl fmt::Display for Ty {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Int(bits) => write!(out, "i{bits}"),
            Self::Float(bits) => write!(out, "f{bits}"),
            Self::Struct(fields) => write!(out, "{{{}}}", joined(fields.iter(), ", ")),
        }
    }
}

fn joined(items: impl IntoIterator<Item = impl ToString>, separator: &str) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(separator)
}

/// An operand as the text writes it.
type Operand = String;

#[derive(Clone)]
struct Callee {
    name: String,
    /// Each with how it is passed.
    params: Vec<(Ty, &'static str)>,
    results: Vec<(Ty, &'static str)>,
    convention: &'static str,
}

struct Generator {
    rng: Rng,
    seed: u64,
    pointer_bits: u32,
    lines: Vec<String>,
    /// The few types that this program uses, so that its values meet.
    palette: Vec<Ty>,
    callees: Vec<Callee>,
    body: Body,
}

/// The function that is being written.
#[derive(Default)]
struct Body {
    results: Vec<Ty>,
    block: String,
    names: u32,
    positions: u32,
    /// The values that dominate the current point.
    scope: Vec<(Operand, Ty)>,
    /// The types of the source variables that are bound to values. Those with homes come after them.
    variables: Vec<Ty>,
    homes: usize,
    /// Slots that hold one value.
    locals: Vec<(String, Ty)>,
    /// The addresses of writable arrays.
    arrays: Vec<Operand>,
    /// How many more statements to write.
    budget: u32,
    loop_depth: u32,
    /// The counters of the loops around the current point. Each is from 0 to 7.
    counters: Vec<(Operand, Ty)>,
    has_indirect_jump: bool,
}

impl Generator {
    fn new(seed: u64, pointer_bits: u32) -> Self {
        let rng = Rng::with_seed(seed.wrapping_mul(0x9e37_79b9_7f4a_7c15));
        let (lines, callees, body) = Default::default();
        let mut g = Self { rng, seed, pointer_bits, lines, palette: vec![I64], callees, body };
        for _ in 0..g.rng.usize(1..7) {
            let ty = match g.rng.u32(..12) {
                0..5 => Ty::Int(g.choose(&[1, 8, 16, 32, 32, 32])),
                5 => Ty::Int(g.rng.u32(2..64)),
                6 => Ty::Int(g.choose(&[24, 48, 65, 96, 100, 127])),
                7 => Ty::Int(128),
                8 | 9 => Ty::Float(g.choose(&[32, 64])),
                _ => Ty::Struct((0..g.rng.usize(1..4)).map(|_| g.any_type()).collect()),
            };
            g.palette.push(ty);
        }
        g
    }

    fn function(&mut self, callee: &Callee, words: &str, size: u32) {
        let results = callee.results.iter().map(|result| result.0.clone()).collect();
        self.body = Body { results, budget: size, ..Body::default() };
        self.lines.push(format!("\nfunc @{}{} {words} {{", callee.name, callee.signature(true)));
        self.label("entry");
        self.body.arrays.push(format!("@{}", self.symbol("state")));
        self.receive(callee);
        for variable in 0..self.rng.usize(..5) {
            let ty = self.any_type();
            self.body.variables.push(ty);
            self.bind(variable);
        }
        for _ in 0..self.rng.u32(..=size.min(4)) {
            self.local();
        }
        if self.chance(40) {
            self.array();
        }
        while self.body.budget > 0 {
            self.statement();
        }
        self.leave();
        self.lines.push("}".into());
    }

    fn statements(&mut self) {
        for _ in 0..self.rng.u32(..5) {
            if self.body.budget > 0 {
                self.statement();
            }
        }
    }

    fn statement(&mut self) {
        self.body.budget -= 1;
        self.lines.push(format!("    statement !{}", self.body.positions));
        let may_loop = self.body.loop_depth < 2;
        match self.rng.u32(..100) {
            0..12 => self.access_local(),
            12..22 => self.access_array(),
            22..24 => self.copy_bytes(),
            24..26 => self.access_in_order(),
            26 => self.scoped_local(),
            27 => self.dynamic_array(),
            28..35 => self.call(),
            35..43 => self.observe(),
            43 => self.escape(),
            44..52 => self.branch(),
            52..55 => self.switch(),
            55..60 if may_loop => self.counted_loop(),
            60..62 if may_loop => self.tangle(),
            62 => self.early_return(),
            63 => self.pressure(),
            _ => {
                let ty = self.any_type();
                self.expression(&ty);
            }
        }
        if !self.body.variables.is_empty() && self.chance(40) {
            let variable = self.rng.usize(..self.body.variables.len());
            self.bind(variable);
        }
    }

    fn bind(&mut self, variable: usize) {
        let ty = self.body.variables[variable].clone();
        let bound = match self.rng.u32(..10) {
            0 => "unknown".into(),
            // Only the binding is likely to need this value.
            1..3 => format!("= {}", self.expression(&ty)),
            _ => format!("= {}", self.pick(&ty)),
        };
        self.lines.push(format!("    bind var{variable} [0, {}] {bound}", ty.layout().0));
    }

    fn symbol(&self, name: &str) -> String {
        format!("p{}_{name}", self.seed)
    }

    fn chance(&mut self, percent: u32) -> bool {
        self.rng.u32(..100) < percent
    }

    fn choose<T: Clone>(&mut self, options: &[T]) -> T {
        options[self.rng.usize(..options.len())].clone()
    }

    fn any_type(&mut self) -> Ty {
        self.palette[self.rng.usize(..self.palette.len())].clone()
    }

    fn any_width(&mut self) -> u32 {
        if let Ty::Int(bits) = self.any_type() { bits } else { self.choose(&[8, 16, 32, 64]) }
    }

    fn fresh(&mut self, prefix: &str) -> String {
        self.body.names += 1;
        format!("{prefix}{}", self.body.names)
    }

    fn label(&mut self, name: &str) {
        self.lines.push(format!("{name}:"));
        self.body.block = name.into();
    }

    /// Writes a line with a position of its own.
    fn emit(&mut self, line: impl fmt::Display) {
        self.lines.push(format!("    {line} !{}", self.body.positions));
        self.body.positions += 1;
    }

    /// A value that later code does not pick.
    fn temporary(&mut self, op: &str, ty: impl fmt::Display, operands: impl fmt::Display) -> Operand {
        let name = self.fresh("v");
        self.emit(format_args!("{name} = {op} <{ty}> {operands}"));
        name
    }

    fn value(&mut self, op: &str, ty: &Ty, operands: impl fmt::Display) -> Operand {
        let name = self.temporary(op, ty, operands);
        self.body.scope.push((name.clone(), ty.clone()));
        name
    }

    /// Some value of `ty`, most often a recent one.
    fn pick(&mut self, ty: &Ty) -> Operand {
        let known: Vec<_> =
            self.body.scope.iter().rev().filter(|known| known.1 == *ty).map(|known| known.0.clone()).collect();
        match self.rng.u32(..100) {
            0..10 => self.constant(ty),
            _ if known.is_empty() && self.body.scope.is_empty() => self.constant(ty),
            _ if known.is_empty() => self.convert_any(ty),
            10..60 => self.choose(&known[..known.len().min(3)]),
            _ => self.choose(&known),
        }
    }

    /// One `i64` that depends on the latest `count` values.
    fn digest(&mut self, count: usize) -> Operand {
        let latest: Vec<_> = self.body.scope.iter().rev().take(count).cloned().collect();
        let words: Vec<_> = latest.iter().map(|(value, ty)| self.reduce_to_word(value, ty)).collect();
        self.mix(words)
    }

    fn mix(&mut self, words: Vec<Operand>) -> Operand {
        let mixed = words.into_iter().reduce(|all, word| {
            let scaled = self.temporary("Mul", I64, format!("{all} 31"));
            self.temporary("Add", I64, format!("{scaled} {word}"))
        });
        mixed.unwrap_or("0:i64".into())
    }
}
