//! Which memory accesses may touch the same bytes.

use weir_ir::*;

/// How many `PtrAdd`s are looked through, so that a long chain of them does not cost quadratic time.
const MAX_STEPS: usize = 12;

/// The pointer that `pointer` is derived from by `PtrAdd`s. Both point into one object.
#[inline]
pub fn origin(f: &Function, pointer: Value) -> Value {
    let mut pointer = f.resolve(pointer);
    for _ in 0..MAX_STEPS {
        if f[pointer].op != op::PtrAdd {
            break;
        }
        pointer = f.resolve(f.arg(pointer, 0));
    }
    pointer
}
