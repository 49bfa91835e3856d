//! Random programs through every pass. `WEIR_SEEDS=500` tries that many programs, and `WEIR_SEEDS=37..38` only one.
//! A program that fails is saved, and the message says where.

use std::{ops::Range, panic::catch_unwind, path::Path};

use anyhow::{Context, Result, anyhow, ensure};
use weir_ir::{
    Function, Options, Type,
    interpret::{Datum, Outcome, Program},
    text, verify,
};
use weir_passes::{
    analysis::liveness::Liveness,
    codegen::{emit::emit, regalloc},
};
use weir_tests::{externals::interpret, generate::RandomProgram, stages::*};

#[test]
fn each_pass_keeps_the_meaning_and_the_bindings() {
    for_each_program(30, |random| check_meaning(random, true));
}

#[test]
fn each_pass_keeps_the_meaning_and_the_bindings_without_optimization() {
    for_each_program(15, |random| check_meaning(random, false));
}

#[test]
fn each_stage_prints_and_parses_back() {
    for_each_program(10, |random| {
        let (module, passes) = (parse("random.ssa", &random.text)?, pipeline(random.seed % 4 != 0));
        let stages = run_passes(&module, &passes, random.seed % 4 != 0)?;
        decode(&module)?.values().try_for_each(check_round_trip)?;
        for (pass, functions) in passes.iter().zip(&stages) {
            functions.values().try_for_each(|f| check_round_trip(&f.compacted())).context(pass.name)?;
        }
        stages.last().into_iter().flat_map(|last| last.values()).try_for_each(|f| check_round_trip(&allocate(f)?))
    });
}

#[test]
fn bindings_do_not_change_the_code() {
    for_each_program(20, |random| {
        let optimize = random.seed % 4 != 0;
        let passes = pipeline(optimize);
        let with = run_passes(&parse("random.ssa", &random.text)?, &passes, optimize)?;
        let without = run_passes(&parse("random.ssa", &random.text_without_bindings())?, &passes, optimize)?;
        for ((pass, with), without) in passes.iter().zip(&with).zip(&without) {
            for (name, f) in with {
                compare(&code_lines(f), &code_lines(&without[name])).context(format!("`{}` on `{name}`", pass.name))?;
            }
        }
        let facts = Options { optimize, ..Options::default() };
        for ((name, with), without) in with[passes.len() - 1].iter().zip(without[passes.len() - 1].values()) {
            let (with, without) = (emit(&allocate(with)?, &facts)?.0, emit(&allocate(without)?, &facts)?.0);
            ensure!(with == without, "the machine code of `{name}` differs");
        }
        Ok(())
    });
}

pub fn seeds(default_count: u64) -> Range<u64> {
    let Ok(wanted) = std::env::var("WEIR_SEEDS") else { return 0..default_count };
    let (start, end) = wanted.split_once("..").unwrap_or(("0", &wanted));
    let number = |text: &str| text.parse().expect("WEIR_SEEDS is a count or a range such as 10..20");
    number(start)..number(end)
}

fn for_each_program(default_count: u64, check: fn(&RandomProgram) -> Result<()>) {
    let failure = |seed| {
        let random = RandomProgram::new(seed);
        let error = catch_unwind(|| check(&random)).unwrap_or_else(|_| Err(anyhow!("a panic"))).err()?;
        Some(format!("{}: {error:#}", save(&random)))
    };
    let failures: Vec<String> = seeds(default_count).filter_map(failure).take(20).collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

/// Writes the program to a file, and says which.
pub fn save(random: &RandomProgram) -> String {
    let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("random-{}.ssa", random.seed));
    std::fs::write(&path, &random.text).unwrap();
    format!("seed {} ({})", random.seed, path.display())
}

pub fn outcomes(random: &RandomProgram, program: &Program) -> [Outcome; 3] {
    random.inputs.map(|args| interpret(program, &random.main, &args.map(|arg| Datum::new(Type::I64, arg.into()))))
}

fn check_meaning(random: &RandomProgram, optimize: bool) -> Result<()> {
    let module = parse("random.ssa", &random.text)?;
    let input = decode(&module)?;
    let originals = outcomes(random, &program(&module, &input)?);
    for Outcome { results, is_determined, .. } in &originals {
        let is_defined = results.as_ref().is_ok_and(|results| results[0].scalar().is_determined());
        ensure!(is_defined && *is_determined, "the generator made a program with the result {results:?}");
    }
    let passes: Vec<_> = pipeline(optimize).into_iter().take_while(|pass| pass.name != "select").collect();
    let stages = run_passes(&module, &passes, optimize)?;
    for ((pass, after), before) in passes.iter().zip(&stages).zip([&input].into_iter().chain(&stages)) {
        if after != before {
            for (new, original) in outcomes(random, &program(&module, after)?).iter().zip(&originals) {
                new.check_refines(original).with_context(|| format!("`{}` changed the meaning", pass.name))?;
                new.check_variables(original).with_context(|| format!("`{}` made a binding untrue", pass.name))?;
            }
        }
    }
    Ok(())
}

pub fn allocate(f: &Function) -> Result<Function> {
    let f = f.compacted();
    let allocated = regalloc::allocate(&f, &Liveness::new(&f))?;
    verify(&allocated).and_then(|()| regalloc::check(&allocated)).context("register allocation")?;
    Ok(allocated)
}

fn check_round_trip(f: &Function) -> Result<()> {
    // Twice, since the first copy may number removed values that it then finds no use for.
    let renumbered = |f: &Function| f.reordered(&f.blocks().collect::<Vec<_>>());
    let parsed = text::parse_function("printed.ssa", &f.to_string(), f.target)?;
    let (before, after) = (renumbered(&renumbered(f)), renumbered(&parsed));
    compare(&before.to_string(), &after.to_string())
}

/// The text without what only a debugger needs.
fn code_lines(f: &Function) -> String {
    const WORDS: [&str; 5] = ["bind ", "statement ", "removed ", "source ", "inlined "];
    let is_code = |line: &&str| !WORDS.iter().any(|word| line.trim_start().starts_with(word));
    f.compacted().to_string().split_inclusive('\n').filter(is_code).collect()
}

fn compare(a: &str, b: &str) -> Result<()> {
    let difference = a.lines().zip(b.lines()).find(|(a, b)| a != b);
    ensure!(a == b, "the texts differ: {difference:?}");
    Ok(())
}
