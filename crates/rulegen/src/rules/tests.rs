use super::{Ops, compile};
use crate::{OpTable, generic_ops};

const MACHINE: &str = "registers a b\nregs gp a b\nenum Size b w\n\
    LOAD <gp> [offset:i32 size:Size] {any} gp mem\n\
    STORE <mem> [offset:i32 size:Size] {any} gp gp mem\n\
    TEST <flags> gp gp : commutative\n";

fn compiled(rules: &str, machine: Option<&OpTable>) -> Result<String, String> {
    compile(&[("t.rules", format!("group g;\n{rules}"))], Ops { generic: &generic_ops(), machine })
}

#[test]
fn faults_are_reported_at_the_line_of_their_rule() {
    for (rules, message) in [
        ("(Plus x y) => x", "2: unknown op `Plus`"),
        ("\n# note\n(Add x)\n  => x", "4: `Add` takes 2 operands, not 1"),
        ("(Neg x) => (Not x x)", "2: `Not` takes 1 operands, not 2"),
        ("(Neg _) => (Const)", "2: `Const` has 1 fields, not 0"),
        ("(Neg {s} x) => x", "2: `Neg` has no reference"),
        ("(PtrAdd _ _) => (Addr [0])", "2: `Addr` needs a {symbol}"),
        ("(Add x y) => x", "2: `y` is never used; write `_`"),
        ("(Add x _) => y", "2: `y` is not bound"),
        ("(Neg v) => v", "2: the name `v` is reserved"),
        ("(Add x (FNeg _)) => x", "2: operand 2 of `Add` has the wrong type"),
        ("(Neg x) => (FNeg x)", "2: operand 1 of `FNeg` has the wrong type"),
        ("(Load _ mem) => mem", "2: the result's type differs from the pattern's"),
        ("(Neg <i32> x) => (Not <i64> x)", "2: operand 1 of `Not` has the wrong type"),
        ("(FNeg <i32> x) => x", "2: `FNeg` cannot have the type `i32`"),
        ("(Neg x) => (Zext (Trunc x))", "2: the type of `Trunc` cannot be inferred; write `<type>` after it"),
        ("(Neg x) => x swap", "2: only a terminator has successors to swap"),
        ("((Add|Sub) x y) => ((Or|Xor|And) x y)", "2: the alternations differ in length"),
        ("(Neg x) => ((Neg|Not) x)", "2: the result chooses among ops but the pattern does not"),
        ("(@shift x _) => x", "2: unknown class `shift`"),
        ("(Neg x) x", "2: expected `=>`"),
        ("(Neg x => x", "2: expected an operand or `)`"),
        ("(Neg x) => (Not x))", "2: unexpected `)` after the result"),
        ("(Sub x _) => x\n(Sub x (Const [0])) => x", "3: never fires: the rule at t.rules:2 comes first"),
        ("(Add x (Neg _)) => x\n(Add (Neg _) y) => y", "3: never fires: the rule at t.rules:2 comes first"),
    ] {
        assert_eq!(compiled(rules, None).err(), Some(format!("t.rules:{message}")), "{rules}");
    }
}

#[test]
fn a_conditional_rule_shadows_nothing() {
    assert!(compiled("(Sub x y) && test(y) => x\n(Sub x (Const [0])) => x", None).is_ok());
}

#[test]
fn operands_commute_only_where_it_can_matter() {
    let attempts = |rule| compiled(rule, None).unwrap().matches("return true").count();
    assert_eq!(attempts("(Add x y) => (Or x y)"), 1);
    assert_eq!(attempts("(Add x (Const [0])) => x"), 1);
    assert_eq!(attempts("(Add x y) && test(x) => y"), 2);
    assert_eq!(attempts("(Add (Sub x y) y) => x"), 2);
    assert_eq!(attempts("(And x (Or x _)) => x"), 4);
}

#[test]
fn rules_share_their_tests() {
    let source = compiled("(Sub x (Const [0])) => x\n(Sub x (Neg y)) => (Add x y)", None).unwrap();
    assert_eq!(source.matches("match cx.f[v_1].op").count(), 1);
}

#[test]
fn machine_rules_are_loose_about_data_alone() {
    let machine = OpTable::parse("t.ops", MACHINE, Some(&generic_ops())).unwrap();
    let rules = "class access = LOAD STORE;\n(Bitcast <f32> (Neg x)) => x\n\
        (@access [o, ..] {r} (PtrAdd p (Const [c])) ..) => (@access [o + c, ..] {r} p ..)";
    assert_eq!(compiled(rules, Some(&machine)).unwrap().matches("return true").count(), 3);
    assert!(compiled("(And x y) => (TEST x y)", Some(&machine)).unwrap_err().contains("type differs"));
}
