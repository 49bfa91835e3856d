//! Checks the generic rules against the interpreter.
//!
//! Each pattern without effects is instantiated at random. The other rules, and those whose conditions chance seldom
//! meets, have examples in `examples.ssa`. `WEIR_RULE_SEED` picks other instances.

mod compare;
mod examples;
mod instances;
mod specifications;

use std::{collections::BTreeSet, fs};

use fastrand::Rng;
use weir_ir::{rewrite::forward, *};
use weir_targets::host;

use self::compare::{Effort, check_refines};
use super::{generated, generic};

include!("../files.rs");

const ATTEMPTS: usize = 4000;
/// How many instances of a pattern are checked, of those on which its rule fires.
const CHECKED: usize = 60;

/// The `path:line` of rules.
type Fired = BTreeSet<&'static str>;

#[test]
fn every_rule_fires_and_keeps_the_meaning() {
    let files: Vec<_> = RULE_FILES.iter().map(|&path| (path, fs::read_to_string(path).unwrap())).collect();
    let rules = weir_rulegen::rule_instances(&files).unwrap();
    let (mut rng, targets) = (seeded(), [host(), target_with(&[8, 16, 32], true)]);
    let (mut fired, mut exhausted) = (examples::check(&targets), BTreeSet::new());
    for weir_rulegen::Instance { place, pattern, .. } in &rules {
        let mut checked = 0;
        for attempt in 0..ATTEMPTS {
            let Some(f) = instances::instantiate(pattern, targets[attempt % 2], &mut rng) else { continue };
            let (rewritten, rules) = apply_rules(&f, &Options::default());
            let hit = rules.contains(place.as_str());
            if hit || attempt < CHECKED {
                let takes_two_bytes = f.signature.params == [Type::I8.into(); 2];
                let is_first_of_bytes = hit && takes_two_bytes && exhausted.insert(place);
                check_refines(
                    &f,
                    &rewritten,
                    if is_first_of_bytes { Effort::TwoBytes } else { Effort::Byte },
                    &mut rng,
                )
                .unwrap_or_else(|error| panic!("{error}\n{f}became, by {rules:?},\n{rewritten}"));
                fired.extend(rules);
            }
            checked += usize::from(hit);
            if checked == CHECKED {
                break;
            }
        }
    }
    let idle: BTreeSet<_> = rules.iter().map(|rule| rule.place.as_str()).filter(|it| !fired.contains(it)).collect();
    assert!(idle.is_empty(), "no test fires {idle:#?}");
}

#[test]
fn division_by_a_constant_is_exact() {
    let mut rng = seeded();
    // With registers of one byte, the forms that others use only at full width are checked exhaustively.
    let (bytes, host) = (target_with(&[8], false), host());
    let (exact, plain) = (Flags::EXACT, Flags::empty());
    let divisions =
        [(op::Div, plain), (op::DivU, plain), (op::Rem, plain), (op::RemU, plain), (op::Div, exact), (op::DivU, exact)];
    for (target, ty) in
        [(bytes, Type::I8), (host, Type::I8), (host, Type::I32), (host, Type::int(40)), (host, Type::I64)]
    {
        for (small, (op, flags)) in (-128..128).flat_map(|small| divisions.map(|division| (small, division))) {
            let divisor = if ty != Type::I8 && small % 2 == 0 { rng.i64(..) >> rng.u32(..64) } else { small };
            let mut f = Function::new(target, Signature::new(&[ty], &[ty]));
            let (mut b, params) = Builder::start(&mut f);
            let constant = b.constant(ty, divisor);
            let result = b.add(ValueData::new(op, ty).with_flags(flags), &[params[0], constant]);
            b.ret(&[result]);
            let (rewritten, _) = apply_rules(&f, &Options::default());
            let divides = rewritten.placed_values().any(|value| rewritten.is(value, Traits::TRAPS));
            assert_eq!(divides, ty.zext(divisor) == 0, "{f}became\n{rewritten}");
            check_refines(&f, &rewritten, Effort::Byte, &mut rng)
                .unwrap_or_else(|error| panic!("{error}\n{f}became\n{rewritten}"));
        }
    }
}

#[test]
fn long_chains_take_no_native_stack() {
    let mut f = Function::new(host(), Signature::new(&[Type::I32], &[Type::I32]));
    let (mut b, params) = Builder::start(&mut f);
    let power = (0..100_000).fold(params[0], |power, _| b.binary(op::Mul, power, params[0]));
    let nothing = b.binary(op::Sub, power, power);
    b.ret(&[nothing]);
    let (rewritten, _) = apply_rules(&f, &Options::default());
    let left = Vec::from_iter(rewritten.placed_values().map(|value| rewritten[value].op));
    assert_eq!(left, [op::Entry, op::Param, op::Return]);
}

fn seeded() -> Rng {
    Rng::with_seed(std::env::var("WEIR_RULE_SEED").map_or(1, |seed| seed.parse().unwrap()))
}

fn apply_rules(f: &Function, facts: &dyn Facts) -> (Function, Fired) {
    let (mut rewritten, mut fired) = (f.clone(), Fired::new());
    for rules in [generic, |cx: &mut rewrite::Rewriter, value| generic(cx, value) || generated::last_answers(cx, value)]
    {
        forward(&mut rewritten, facts, |cx, value| {
            let fires = rules(cx, value);
            fired.extend(fires.then_some(cx.rule));
            fires
        });
    }
    verify(&rewritten).unwrap_or_else(|error| panic!("{error}\n{f}became, by {fired:?},\n{rewritten}"));
    (rewritten, fired)
}

/// A CPU that differs from the host in what the rules ask about.
fn target_with(int_widths: &'static [u32], big_endian: bool) -> &'static Target {
    let base = host();
    Box::leak(Box::new(Target { int_widths, big_endian, ..*base }))
}
