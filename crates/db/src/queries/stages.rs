//! The stages that take a function from its body to machine code.

use std::sync::Arc;

use weir_ir::{Code, Function, Result, VarLocs};
use weir_passes::{analysis::liveness::Liveness, codegen::emit::Placement, pipeline::Phase};

use super::facts::Question;
use super::stage::{Run, Stage, Staged, stages};
use super::{LOG_TARGET, work};
use crate::{Db, Global};

stages! {
    summary: {
        /// The function as its callers inline it.
        Simplify SIMPLIFY simplify: Function,
    }
    code: {
        /// The optimized function.
        Rewrite REWRITE rewrite: Function,
        /// The function in the target's ops.
        Lower LOWER lower: Function,
        /// The function with its values in their final order.
        Schedule SCHEDULE schedule: Function,
        /// A function that was read with its registers allocated has none.
        Liveness LIVENESS liveness: Option<Liveness>,
        Regalloc REGALLOC regalloc: Function,
        Codegen CODEGEN codegen: (Code, Placement),
        /// Where a debugger finds the function's variables.
        VarLocs VAR_LOCS var_locs: VarLocs,
    }
}

/// The function as `phase` leaves it.
pub fn after_phase(db: &dyn Db, f: Global, phase: Phase) -> Result<Arc<Function>> {
    let stage = match phase {
        Phase::Simplify => SIMPLIFY,
        Phase::Rewrite => REWRITE,
        Phase::Lower => LOWER,
        Phase::Schedule => SCHEDULE,
    };
    stage.read(db, f)
}

/// The function with a location for each use of a value.
pub fn allocated(db: &dyn Db, f: Global) -> Result<Arc<Function>> {
    REGALLOC.read(db, f)
}

/// The simplified body of a function that some caller inlines. Another may want it at any time, so it stays.
#[salsa::tracked]
pub(super) fn inlined_body(db: &dyn Db, f: Global) -> Result<Arc<Function>> {
    SIMPLIFY.read(db, f)
}
