//! A session's memory does not grow with the number of its edits.

use std::process::Command;

use fastrand::Rng;
use tempfile::tempdir;
use weir_driver::Session;
use weir_tests::sandbox::Expect;

use super::{config, rebuild};

const IS_ALONE: &str = "WEIR_TEST_IS_ALONE";

#[test]
fn a_thousand_edits_leave_memory_flat() {
    // Other tests would share the memory of this process.
    if std::env::var_os(IS_ALONE).is_none() {
        let mut alone = Command::new(std::env::current_exe().unwrap());
        let report = alone.arg("a_thousand_edits_leave_memory_flat").env(IS_ALONE, "1").succeeds();
        return assert!(report.contains("1 passed"), "{report}");
    }
    let store = tempdir().unwrap();
    let mut session = Session::new(config(Some(store.path()))).unwrap();
    let mut rng = Rng::with_seed(1);
    // Each function's name and constant. It calls the next, and a function that the module does not list.
    let mut functions: Vec<(u32, u32)> = (0..20).map(|_| (rng.u32(..), rng.u32(..1000))).collect();
    let mut settled = 0;
    for edit in 0..1300 {
        for _ in 0..4 {
            let index = rng.usize(..functions.len());
            match rng.u8(..3) {
                0 => functions[index].0 = rng.u32(..),
                1 => functions[index].1 = rng.u32(..1000),
                _ if functions.len() > 20 => _ = functions.remove(index),
                _ => functions.insert(index, (rng.u32(..), 1)),
            }
        }
        let function = |pair: &[(u32, u32)]| {
            let [(name, constant), (next, _)] = pair else { unreachable!() };
            let body =
                format!("y = Call <i32> @f{next} x\n z = Call <i32> @g{name} y\n r = Add z {constant}\n Return r");
            format!("func @f{name}(x: i32) -> i32 inline=never {{\n {body}\n}}\n")
        };
        rebuild(&mut session, functions.windows(2).map(function).collect::<String>());
        if edit == 300 {
            settled = heap_kilobytes();
        }
    }
    // Keeping the results of each removed function would take ten times this.
    let growth = heap_kilobytes().saturating_sub(settled);
    assert!(growth < 2000, "{growth} kB more than {settled} kB");
}

fn heap_kilobytes() -> u64 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix("RssAnon:")).unwrap();
    line.trim().trim_end_matches(" kB").parse().unwrap()
}
