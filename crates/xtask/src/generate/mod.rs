//! Random programs without undefined behaviour, for what csmith does not write.
//!
//! A program is a function `run` and what it needs, with its seed in every name, so that many can share a file. It
//! takes its inputs from the prelude's `next` and gives all that it computes to `mix`. `main` prints each one's sum.

mod aliasing;
mod blocks;
mod comparisons;
mod exceptions;
mod integers;
mod loops;
mod rust;
mod vectors;

use std::fmt::Write;

use fastrand::Rng;

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum Kind {
    /// Loops over arrays of mixed widths, with reductions, overlap, strides and early exits
    Loops,
    /// Straight-line code on neighbouring elements, and loads from chosen addresses
    Blocks,
    /// Chains of comparisons near the ends of ranges
    Comparisons,
    /// Unions, `restrict`, local statics and constant tables
    Aliasing,
    /// Vectors and `__int128`
    Vectors,
    /// C++ with exceptions and destructors
    Exceptions,
    /// Safe Rust with slices, enums and iterators
    Rust,
}

/// Stands for the seed in the text of a program.
const SEED_MARK: &str = "$";

impl Kind {
    pub fn extension(self) -> &'static str {
        match self {
            Self::Exceptions => "cc",
            Self::Rust => "rs",
            _ => "c",
        }
    }

    /// One file with the programs of these seeds. It prints a line for each: the seed, and a checksum.
    pub fn source(self, seeds: &[u64]) -> String {
        let mut text =
            String::from(if self == Self::Rust { include_str!("prelude.rs.txt") } else { include_str!("prelude.h") });
        for &seed in seeds {
            let rng = &mut Rng::with_seed(seed);
            let program = match self {
                Self::Loops => loops::program(rng),
                Self::Blocks => blocks::program(rng),
                Self::Comparisons => comparisons::program(rng),
                Self::Aliasing => aliasing::program(rng),
                Self::Vectors => vectors::program(rng),
                Self::Exceptions => exceptions::program(rng),
                Self::Rust => rust::program(rng),
            };
            text += &program.replace(SEED_MARK, &format!("_{seed}"));
        }
        text += if self == Self::Rust { "fn main() {\n" } else { "int main(void) {\n" };
        seeds.iter().for_each(|seed| _ = writeln!(text, "report({seed}, run_{seed});"));
        text + "}\n"
    }
}

fn pick<T: Clone>(rng: &mut Rng, options: &[T]) -> T {
    options[rng.usize(..options.len())].clone()
}

fn one_in(rng: &mut Rng, count: u8) -> bool {
    rng.u8(..count) == 0
}

/// `count` pieces of text, each on a line.
fn lines(count: usize, mut line: impl FnMut(usize) -> String) -> String {
    (0..count).map(|index| line(index) + "\n").collect()
}

/// How a C or C++ function is declared: whether its caller sees into it, or takes its body.
fn linkage(rng: &mut Rng) -> &'static str {
    pick(rng, &["OPAQUE", "OPAQUE", "static __attribute__((noinline))", "static", "static inline"])
}
