//! Puts questions to z3 and cvc5.
//!
//! Nearly all are easy for z3, which turns them into circuits. Wide multiplications and divisions are not. Some of
//! those yield to algebra, some to cvc5's reasoning about whole numbers, and the rest to trying each shift count.

use std::{collections::BTreeSet, io::Write, process::Command};

use anyhow::{Context, Result, ensure};

use crate::question::Question;

const QUICK_MILLISECONDS: u32 = 1000;
const PATIENT_MILLISECONDS: u32 = 30_000;

/// How z3 goes about a question.
#[derive(Clone, Copy)]
pub enum Method {
    Circuits,
    /// Multiplies out, and takes a shift for a product and a remainder for a difference.
    Algebra,
}

impl Method {
    fn tactic(self) -> &'static str {
        match self {
            Self::Circuits => "default",
            Self::Algebra => "(then simplify propagate-values solve-eqs (using-params simplify :som true) smt)",
        }
    }

    /// Puts before `script` the definitions of the functions that it names as `weir-NAME-WIDTH`.
    fn with_definitions(self, script: &str) -> String {
        let definition = |(name, width): (&str, &str)| {
            let body = match (self, name) {
                // It would not see by itself that the two kinds agree on numbers without a sign.
                (Self::Circuits, "sdiv" | "srem") => {
                    format!("(ite (bvslt (bvor x y) (_ bv0 {width})) (bv{name} x y) (bvu{} x y))", &name[1..])
                }
                (Self::Algebra, "shl") => format!("(bvmul x (bvshl (_ bv1 {width}) y))"),
                (Self::Algebra, "srem" | "urem") => format!("(bvsub x (bvmul (bv{}div x y) y))", &name[..1]),
                _ => format!("(bv{name} x y)"),
            };
            let sort = format!("(_ BitVec {width})");
            format!("(define-fun weir-{name}-{width} ((x {sort}) (y {sort})) {sort} {body})\n")
        };
        let used = script.split("(weir-").skip(1).filter_map(|rest| rest.split(' ').next()?.split_once('-'));
        used.collect::<BTreeSet<_>>().into_iter().map(definition).chain([script.into()]).collect()
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Answer {
    Never,
    Sometimes,
    TooHard,
}

pub enum Outcome {
    Holds,
    Counterexample(String),
    /// With the case.
    TooHard(String),
}

pub fn decide(questions: &[Question]) -> Result<Outcome> {
    /// So that a false rule is reported before all its cases are tried.
    const BATCH: usize = 32;
    for batch in questions.chunks(BATCH) {
        let answers = ask_z3(batch.iter().map(|it| it.script.as_str()), Method::Circuits, QUICK_MILLISECONDS)?;
        for (question, answer) in batch.iter().zip(answers) {
            let answer = if answer == Answer::TooHard { insist(question)? } else { answer };
            match answer {
                Answer::Never => {}
                Answer::Sometimes => return counterexample(question).map(Outcome::Counterexample),
                Answer::TooHard => return Ok(Outcome::TooHard(question.complaint.clone())),
            }
        }
    }
    Ok(Outcome::Holds)
}

fn insist(question: &Question) -> Result<Answer> {
    let script = question.script.as_str();
    let by_splitting = |method, milliseconds| {
        first_answer(question.splits.iter().map(|split| ask_in_parts(script, split, method, milliseconds)))
    };
    let ways: [&dyn Fn() -> Result<Answer>; 6] = [
        &|| Ok(ask_z3([script], Method::Algebra, QUICK_MILLISECONDS)?[0]),
        &|| by_splitting(Method::Circuits, QUICK_MILLISECONDS),
        &|| by_splitting(Method::Algebra, QUICK_MILLISECONDS),
        &|| ask_cvc5(script),
        &|| by_splitting(Method::Circuits, PATIENT_MILLISECONDS),
        &|| Ok(ask_z3([script], Method::Circuits, PATIENT_MILLISECONDS)?[0]),
    ];
    first_answer(ways.iter().map(|way| way()))
}

fn first_answer(mut answers: impl Iterator<Item = Result<Answer>>) -> Result<Answer> {
    answers.find(|answer| !matches!(answer, Ok(Answer::TooHard))).unwrap_or(Ok(Answer::TooHard))
}

/// Asks once for each of `assertions`, a few at a time so that a hopeless attempt ends soon.
fn ask_in_parts(script: &str, assertions: &[String], method: Method, milliseconds: u32) -> Result<Answer> {
    for some in assertions.chunks(4) {
        let scripts: Vec<_> = some.iter().map(|assertion| format!("{script}{assertion}")).collect();
        let answers = ask_z3(scripts.iter().map(String::as_str), method, milliseconds)?;
        if let Some(other) = answers.into_iter().find(|&answer| answer != Answer::Never) {
            return Ok(other);
        }
    }
    Ok(Answer::Never)
}

pub fn ask_z3<'a>(
    scripts: impl IntoIterator<Item = &'a str>,
    method: Method,
    milliseconds: u32,
) -> Result<Vec<Answer>> {
    let check = format!("(check-sat-using (try-for {} {milliseconds}))", method.tactic());
    let asked = |script| format!("(push)\n{}\n{check}\n(pop)\n", method.with_definitions(script));
    let scripts: Vec<_> = scripts.into_iter().map(asked).collect();
    let output = run("z3", &[], &scripts.concat())?;
    let answers: Vec<_> = output.lines().map(answer).collect();
    ensure!(answers.len() == scripts.len(), "z3 did not understand a question: {output}");
    Ok(answers)
}

/// It knows nothing of z3's own operations on floats, and so leaves those too hard.
fn ask_cvc5(script: &str) -> Result<Answer> {
    let script = Method::Circuits.with_definitions(script);
    let options = ["--solve-bv-as-int=sum", &format!("--tlimit={}", 3 * QUICK_MILLISECONDS)];
    Ok(answer(run("cvc5", &options, &format!("(set-logic ALL)\n{script}(check-sat)\n"))?.trim()))
}

fn answer(line: &str) -> Answer {
    match line {
        "unsat" => Answer::Never,
        "sat" => Answer::Sometimes,
        _ => Answer::TooHard,
    }
}

fn counterexample(question: &Question) -> Result<String> {
    let asked: String = question.shown.iter().map(|name| format!("(eval {name} :completion true)\n")).collect();
    let output = run(
        "z3",
        &[&format!("-t:{PATIENT_MILLISECONDS}")],
        &format!("{}(check-sat)\n{asked}", Method::Circuits.with_definitions(&question.script)),
    )?;
    let mut text = question.complaint.clone();
    for (name, number) in question.shown.iter().zip(output.lines().skip(1)) {
        let name = name.split('!').next().unwrap_or(name);
        text += &match (name.strip_suffix(".poison"), number) {
            (Some(_), "#b0") => continue,
            (Some(name), _) => format!("\n    {name} is poison"),
            (None, _) => format!("\n    {name} = {}", number.replacen('#', "0", 1)),
        };
    }
    Ok(text)
}

fn run(solver: &str, options: &[&str], script: &str) -> Result<String> {
    let mut file = tempfile::Builder::new().suffix(".smt2").tempfile()?;
    file.write_all(script.as_bytes())?;
    let output =
        Command::new(solver).args(options).arg(file.path()).output().with_context(|| format!("cannot run {solver}"))?;
    Ok(String::from_utf8(output.stdout)?)
}
