//! The generic rules are true, and false ones are found out.

use std::collections::BTreeSet;

use weir_prover::{
    Rule, Verdict,
    suite::{Report, read_ledger},
};

#[test]
fn the_rules_that_changed_are_proved() {
    Report::new(&[], &read_ledger().unwrap())
        .and_then(|report| report.check())
        .unwrap_or_else(|error| panic!("{error}"));
}

fn verdict(rule: &str) -> (String, Verdict) {
    let rules = Rule::parse(&[("tried.rules", format!("group narrow;\n\n{rule}\n"))]).unwrap();
    (rules[0].place().into(), rules[0].prove(&BTreeSet::new()).unwrap())
}

#[test]
fn a_false_rule_gets_a_counterexample_at_its_line() {
    let false_rules = [
        ("(Sub (Add x y) x) => x", "does not refine"),
        // Promises, poison and traps.
        ("(Sub x (Const [c])) => (Add +cx.flags(v) x (Const [c.wrapping_neg()]))", "Sub.flags = "),
        ("(Select <bool> c x (Const [0])) => (And c x)", "x is poison"),
        ("(Shl (Shl x (Const [c])) (Const [d])) => (Shl x (Const [c + d]))", "does not refine"),
        ("(Neg x) => (Div x (Const [-1]))", "does not refine"),
        // Conditions and computed constants.
        ("(Div <t> x (Const [c])) && let Some(n) = log2(t.zext(c)) => (Sar x (Const [n]))", "does not refine"),
        ("(Cmp [k] (Zext x) (Const <t> [c])) && t.zext(c) <= mask(cx.ty(x)) => (Cmp [k] x (Const [c]))", "[lt]"),
        ("(Shr <t> (Shl x n:(Const [c])) n) => (And x (Const [-1i64 >> c]))", "does not refine"),
        ("(Sar x n) && is_non_negative(cx, n) => (Shr x n)", "does not refine"),
        ("(DivU x (Const [c])) && c > 0 => divide::unsigned(cx, x, c as u64)", "does not take this constant"),
        // Types, floats, memory and branches.
        ("(Trunc (Zext x)) => (Zext x)", "malformed"),
        ("(FAdd x (Const [0])) => x", "x = 0x8000"),
        ("(Load <t> p (Store p x _)) && cx.ty(x) == t => x", "does not refine"),
        ("(Trunc (Load [o] p mem)) => (Load [o] p mem)", "does not refine"),
        ("(If [h] (Not c)) => (If [h.negated()] c)", "does not refine"),
    ];
    for (rule, mention) in false_rules {
        let (place, Verdict::False(counterexample)) = verdict(rule) else { panic!("`{rule}` is not found false") };
        assert_eq!(place, "tried.rules:3");
        assert!(counterexample.contains(mention), "`{rule}`: {counterexample}");
    }
}

#[test]
fn a_helper_without_a_specification_stops_the_proof() {
    assert!(matches!(verdict("(Neg x) && is_lucky(cx, x) => x").1, Verdict::Unknown(what) if what == "is_lucky"));
}
