//! Decides comparisons from the branches that dominate them, from how their operands are computed, and by induction
//! over loops. That removes bounds checks, nil checks and the guards of shifts.
//!
//! Nothing is computed ahead but an index of what the branches say (`known`). Each comparison becomes a goal for a
//! search with a fixed allowance of steps (`search`), so the time is linear. A check gets many steps, and any other
//! comparison few. Nearly all steps go to searches that fail, so a function in which several run out gets fewer.
//!
//! ```text
//! head: i = Phi 0 next              0 <= i    holds for 0, and for i + 1 if it holds for i and the sum does not wrap,
//!       If (i < n) body done                  which it cannot, since i < n
//! body: If (i <u n) ok fail         i < n     is known here, so the check passes
//! ok:   next = Add i 1
//! ```

mod known;
mod search;
mod term;

use weir_ir::{Cond, EntityRef, Facts, Function, Result, Type, Value, op};

use self::{known::Known, search::Prover};
use super::clean_cfg;
use crate::analysis::{checks::passing_value, loops::Loops};

/// More steps remove more checks, and each search that fails costs all of them.
const STEPS_FOR_A_CHECK: u32 = 600;
/// For each outcome of an unsigned comparison, which may be a check that fails by returning.
const STEPS_FOR_UNSIGNED: u32 = 40;
/// Such a comparison is seldom decided, and then in a step or two.
const STEPS_FOR_SIGNED: u32 = 6;
/// How many checks of a function may use up their steps before the allowances are divided.
const PATIENCE: u32 = 2;
/// A check in a loop gains more from a proof, and so keeps more of its steps.
const DIVISOR_IN_LOOPS: u32 = 3;
const DIVISOR_ELSEWHERE: u32 = 8;

pub fn prove(f: &mut Function, facts: &dyn Facts) -> Result<()> {
    let questions = questions(f);
    if questions.is_empty() {
        return Ok(());
    }
    let dominators = f.dominators();
    let known = Known::new(f, &dominators);
    let mut prover = Prover::new(f, &dominators, &known);
    let (mut exhausted, mut loops) = (0, None);
    // All answers are about the function as it was, so none can rest on another.
    let mut answers = Vec::new();
    for question in &questions {
        let mut depth = || loops.get_or_insert_with(|| Loops::new(f, &dominators)).depth(f[question.place].block());
        let divisor = match exhausted {
            ..PATIENCE => 1,
            _ if depth() > 0 => DIVISOR_IN_LOOPS,
            _ => DIVISOR_ELSEWHERE,
        };
        match answer(f, &mut prover, question, divisor) {
            Some(holds) => answers.push((question, holds)),
            None => exhausted += u32::from(question.passing.is_some() && prover.is_exhausted()),
        }
    }
    for &(&Question { comparison, place, .. }, holds) in &answers {
        let answer = f.make_const(Type::BOOL, holds.into());
        if place == comparison { f.replace(comparison, answer) } else { f.args_mut(place)[0] = answer }
    }
    if answers.is_empty() { Ok(()) } else { clean_cfg(f, facts) }
}

struct Question {
    comparison: Value,
    /// The comparison itself, or an `If` that tests it.
    place: Value,
    /// The outcome for which a check passes.
    passing: Option<bool>,
}

fn questions(f: &Function) -> Vec<Question> {
    let mut questions = Vec::new();
    let mut is_asked = vec![false; f.value_count()];
    for block in f.blocks() {
        let branch = f.terminator(block);
        if f[branch].op == op::If {
            let (condition, passing) = (f.arg(branch, 0), passing_value(f, block));
            if f[condition].op == op::Cmp {
                is_asked[condition.index()] |= f[condition].block() == block;
                questions.push(Question { comparison: condition, place: branch, passing });
            } else if passing.is_some() && matches!(f[condition].op, op::And | op::Or) {
                for &part in f.args(condition).iter().filter(|&&part| f[part].op == op::Cmp) {
                    if !std::mem::replace(&mut is_asked[part.index()], true) {
                        questions.push(Question { comparison: part, place: part, passing });
                    }
                }
            }
        }
    }
    for select in f.value_ids().filter(|&value| f[value].op == op::Select && f.is_placed(value)) {
        let condition = f.arg(select, 0);
        if f[condition].op == op::Cmp && !std::mem::replace(&mut is_asked[condition.index()], true) {
            questions.push(Question { comparison: condition, place: condition, passing: None });
        }
    }
    questions.retain(|question| is_worth_asking(f, question));
    questions
}

fn is_worth_asking(f: &Function, &Question { comparison, place, passing }: &Question) -> bool {
    let (ty, is_equality) = (f[f.arg(comparison, 0)].ty, Cond::from_aux(f[comparison].aux).is_equality());
    if ty.is_ptr() {
        // What an access shows is known only at the end of its block.
        passing.is_some() && is_equality && place != comparison && f.constant(f.arg(comparison, 1)) == Some(0)
    } else {
        term::is_number(ty) && (passing.is_some() || !is_equality)
    }
}

fn answer(
    f: &Function,
    prover: &mut Prover,
    &Question { comparison, place, passing }: &Question,
    divisor: u32,
) -> Option<bool> {
    let cond = Cond::from_aux(f[comparison].aux);
    let mut gives = |outcome: bool, steps: u32| {
        let cond = if outcome { cond } else { cond.negated() };
        prover.proves(f[place].block(), cond, f.arg(comparison, 0), f.arg(comparison, 1), steps.div_ceil(divisor))
    };
    let steps = if cond.is_signed() { STEPS_FOR_SIGNED } else { STEPS_FOR_UNSIGNED };
    match passing {
        Some(passing) => gives(passing, STEPS_FOR_A_CHECK).then_some(passing),
        None => [true, false].into_iter().find(|&outcome| gives(outcome, steps)),
    }
}
