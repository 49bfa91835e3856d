//! The functions that random programs call, for the interpreter and in C.

use weir_ir::{
    Type,
    interpret::{Datum, Outcome, Program, Scalar, Stop},
};

/// `observe` prints its argument and adds it to the word that `watch` last named.
pub const C_SOURCE: &str = r#"
#include <stdio.h>
typedef unsigned long long word;
static void *watched;
void watch(void *address) { watched = address; }
word observe(word value) {
    printf(" %llx", value);
    if (watched) *(word *)watched += value;
    return value * 0x2545f4914f6cdd1d >> 7;
}
"#;

const FUEL: u64 = 20_000_000;

/// Interprets the function `name`, whose parameters are integers.
pub fn interpret(program: &Program, name: &str, args: &[Datum]) -> Outcome {
    let mut watched = Scalar::default();
    program.run(name, args, FUEL, &mut |name, args, memory| match (name, args.first().map(Datum::scalar)) {
        ("watch", Some(address)) => {
            watched = address;
            Ok(Vec::new())
        }
        ("observe", Some(value)) => {
            if watched.bits != 0 {
                let old = memory.load(watched, Type::I64)?;
                memory.store(watched, Type::I64, Scalar::new(Type::I64, old.bits + value.bits))?;
            }
            Ok(vec![Datum::new(Type::I64, ((value.bits as u64).wrapping_mul(0x2545_f491_4f6c_dd1d) >> 7).into())])
        }
        _ => Err(Stop::Unsupported(format!("a call of `{name}`"))),
    })
}
