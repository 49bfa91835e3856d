//! Damages the bitcode and the SSA text of the test programs. Weir must write an object or name the file in an error.

use std::fs;
use std::ops::RangeInclusive;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use fastrand::Rng;
use rayon::prelude::*;

use crate::compiler::{Weir, front_end};
use crate::process::{Run, limited};
use crate::{checkout, files_in, kept_folder};

const CPU: &str = "--cpu=30";
/// Far more than that, so that a busy machine is not taken for a hang.
const SECONDS: u32 = 300;
/// Of address space, of which the allocator and the threads' stacks reserve much that they never touch.
const MEMORY: &str = "--as=4294967296";

const EDGE_NUMBERS: [&str; 8] = ["0", "1", "-1", "255", "65536", "2147483648", "4294967296", "9223372036854775807"];

pub fn fuzz(weir: &Weir, seeds: RangeInclusive<u32>) -> Result<()> {
    let programs = files_in(&checkout().join("tests/programs"), "c")?;
    let originals = programs.par_iter().enumerate().map(|(index, program)| originals(weir, program, index % 2 == 0));
    let originals = originals.collect::<Result<Vec<_>>>()?;
    let folder = kept_folder("fuzz")?;
    let try_seed = |seed: u32| {
        let mut rng = Rng::with_seed(seed.into());
        let (bitcode, text) = &originals[rng.usize(..originals.len())];
        let (extension, bytes) = match rng.bool() {
            true => ("bc", damage_bits(bitcode.clone(), &mut rng)),
            false => ("ssa", damage_words(text, &mut rng).into_bytes()),
        };
        let path = folder.join(format!("{seed}.{extension}"));
        fs::write(&path, bytes)?;
        let outcome = build(weir, &path, if rng.bool() { "-O0" } else { "-O2" })?;
        match &outcome {
            Ok(_) => fs::remove_file(path)?,
            Err(fault) => println!("FAILED  {}: {fault}", path.display()),
        }
        Ok(outcome.ok())
    };
    let outcomes = seeds.into_par_iter().map(try_seed).collect::<Result<Vec<_>>>()?;
    let count = |wanted| outcomes.iter().filter(|&&outcome| outcome == wanted).count();
    println!("{} gave an object, {} an error, and {} failed", count(Some(true)), count(Some(false)), count(None));
    ensure!(count(None) == 0, "some damaged files were not handled");
    Ok(())
}

fn originals(weir: &Weir, program: &Path, with_debug_info: bool) -> Result<(Vec<u8>, String)> {
    let scratch = tempfile::tempdir()?;
    let bitcode = scratch.path().join("program.bc");
    front_end(program, &bitcode).args(with_debug_info.then_some("-g")).run()?;
    let text = weir.command("query").arg(&bitcode).args(["ssa", "--after", "input"]).run()?;
    Ok((fs::read(bitcode)?, text))
}

/// Whether an object came of the file, or else what went wrong.
fn build(weir: &Weir, path: &Path, level: &str) -> Result<Result<bool, String>> {
    let mut command = Command::new("prlimit");
    weir.configure(&mut command).args([CPU, MEMORY]).arg(&weir.path).arg("build").arg(path);
    let output = limited(command.args([level, "--no-cache", "-j1", "-o", "/dev/null"]), SECONDS).output()?;
    let errors = String::from_utf8_lossy(&output.stderr);
    let is_orderly =
        errors.contains(&*path.to_string_lossy()) && !errors.contains("internal error") && !errors.contains("panicked");
    Ok(match output.status.code() {
        Some(0) => Ok(true),
        Some(1) if is_orderly => Ok(false),
        _ => Err(format!(
            "{} at {level}: {}",
            output.status,
            errors.replace('\n', " ").chars().take(300).collect::<String>()
        )),
    })
}

fn damage_bits(mut bytes: Vec<u8>, rng: &mut Rng) -> Vec<u8> {
    let at = rng.usize(..bytes.len());
    match rng.u8(..20) {
        0 => bytes.truncate(at),
        1 | 2 => bytes[at] = rng.u8(..),
        _ => bytes[at] ^= 1 << rng.u8(..8),
    }
    bytes
}

/// Changes a number, puts one word in the place of another, or drops, repeats or moves a line.
fn damage_words(text: &str, rng: &mut Rng) -> String {
    let mut lines: Vec<String> = text.lines().map(String::from).collect();
    let at = rng.usize(..lines.len());
    let near = (at + rng.usize(..20)).saturating_sub(10).min(lines.len() - 1);
    let line = &lines[at];
    match rng.u8(..10) {
        0 => drop(lines.remove(at)),
        1 => lines.insert(near, line.clone()),
        2 => lines.swap(at, near),
        3..=5 => {
            let start = rng
                .choice(Vec::from_iter(line.match_indices(|letter: char| letter.is_ascii_digit())))
                .map_or(0, |digit| digit.0);
            let rest = line[start..].trim_start_matches(|letter: char| letter.is_ascii_digit());
            lines[at] = [&line[..start], EDGE_NUMBERS[rng.usize(..EDGE_NUMBERS.len())], rest].concat();
        }
        _ => {
            let (mut words, others): (Vec<_>, Vec<_>) =
                (line.trim().split(' ').collect(), lines[near].trim().split(' ').collect());
            let place = rng.usize(..words.len());
            words[place] = others[place.min(others.len() - 1)];
            lines[at] = words.join(" ");
        }
    }
    lines.join("\n")
}
