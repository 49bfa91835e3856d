//! Ranks the functions of a module by how much their loops use spill slots, and names the variables involved.
//!
//! ```sh
//! clang -O2 -g -Xclang -disable-llvm-passes -emit-llvm -c inflate.c
//! cargo run --release --example spill_report inflate.bc
//! ```

use std::cmp::Reverse;

use anyhow::{Context, Result};
use weir_driver::query::Event;
use weir_driver::{Config, Session};

const FUNCTIONS_SHOWN: usize = 10;
const SPILLS_SHOWN: usize = 3;

fn main() -> Result<()> {
    let path = std::env::args().nth(1).context("usage: spill_report FILE.bc|FILE.ssa")?;
    let mut session = Session::new(Config::default())?;
    session.load(&path, std::fs::read(&path).with_context(|| format!("cannot read {path}"))?)?;

    let (kept, mut ranking) = (session.reachable(None)?, Vec::new());
    for function in session.functions().into_iter().filter(|name| !kept.dropped.contains(name)) {
        let mut spills = Vec::new();
        for remark in session.remarks(&function)?.remarks {
            if let Event::Spilled { depth, stores, loads, .. } = remark.event {
                // Take each loop to run eight times.
                spills.push(((stores + loads) << (3 * depth.min(8)), remark));
            }
        }
        spills.sort_by_key(|(cost, _)| Reverse(*cost));
        ranking.push((spills.iter().map(|(cost, _)| cost).sum::<usize>(), function, spills));
    }

    ranking.sort_by_key(|(cost, ..)| Reverse(*cost));
    for (cost, function, spills) in ranking.iter().filter(|(cost, ..)| *cost > 0).take(FUNCTIONS_SHOWN) {
        println!("{function}: cost {cost}, {} bytes of code", session.asm(function)?.size);
        for (_, remark) in spills.iter().take(SPILLS_SHOWN) {
            let place = remark.place.as_ref().map(|place| format!("{place}: ")).unwrap_or_default();
            println!("    {place}{}", remark.event);
        }
    }
    Ok(())
}
