//! Builds the same functions through Weir's builder and Cranelift's, and prints how long each JIT takes to compile
//! and to run them. `cargo xtask bench jit` runs it.

mod cranelift;
mod kernels;
mod weir;

use std::time::Instant;

use anyhow::{Result, ensure};

use crate::kernels::{KERNELS, Kernel};

const COMPILES: i64 = 101;
const RUNS: usize = 5;
const ARRAY_LENGTH: usize = 1 << 16;

/// It gets an array, its length and a number.
type Compiled = extern "C" fn(*mut i64, i64, i64) -> i64;

trait Compiler {
    /// Builds and compiles `kernel`, with `salt` added to its result. That code is valid until the next call.
    fn compile(&mut self, kernel: &Kernel, salt: i64) -> Result<Compiled>;
}

fn main() -> Result<()> {
    println!("\n### The JIT, against Cranelift's\n");
    println!("| Function | Cranelift compile µs | Weir compile µs | Ratio | Cranelift run ms | Weir run ms | Ratio |");
    println!("|---|--:|--:|--:|--:|--:|--:|");
    let mut products = [1.0; 2];
    for kernel in KERNELS {
        let mut compilers: [Box<dyn Compiler>; 2] = [Box::new(cranelift::Jit::new()?), Box::new(weir::Jit::new()?)];
        let (mut compiles, mut runs, mut code) =
            ([(); 2].map(|()| Vec::new()), [(); 2].map(|()| Vec::new()), Vec::new());
        // A new salt makes a new function, which no compiler has seen.
        for salt in 1..=COMPILES {
            code.clear();
            for (compiler, times) in compilers.iter_mut().zip(&mut compiles) {
                code.push(timed(times, || compiler.compile(kernel, salt))?);
            }
        }
        let mut results = Vec::new();
        for _ in 0..RUNS {
            for (function, times) in code.iter().zip(&mut runs) {
                let mut array: Vec<i64> = (0..ARRAY_LENGTH as i64).map(|index| index * 7919 % 10007).collect();
                results.push(timed(times, || function(array.as_mut_ptr(), array.len() as i64, kernel.argument)));
            }
        }
        ensure!(results.iter().all(|&result| result == results[0]), "`{}` gives {results:?}", kernel.name);
        let mut cells = String::new();
        for ((times, unit), product) in [(compiles, 1e6), (runs, 1e3)].into_iter().zip(&mut products) {
            let [theirs, ours] = times.map(|times| median(times) * unit);
            *product *= ours / theirs;
            cells += &format!(" {theirs:.0} | {ours:.0} | {:.2}x |", ours / theirs);
        }
        println!("| {} |{cells}", kernel.name);
    }
    let [compile, run] = products.map(|product: f64| product.powf(1.0 / KERNELS.len() as f64));
    println!("| Geometric mean | | | {compile:.2}x | | | {run:.2}x |");
    Ok(())
}

fn timed<T>(seconds: &mut Vec<f64>, work: impl FnOnce() -> T) -> T {
    let (start, result) = (Instant::now(), work());
    seconds.push(start.elapsed().as_secs_f64());
    result
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}
