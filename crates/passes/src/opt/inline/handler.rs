//! Inlining at an `Invoke`: what would have unwound out of the callee goes to the caller's landing pad.
//!
//! ```text
//! Invoke g -> next pad                       Invoke h -> .. pad          g's plain calls unwind to the pad
//! pad: e = LandingPad catch A         =>     own: LandingPad cleanup, catch A; ..; Jump body
//!      ..                                    pad: x = LandingPad catch A; Jump body
//! g: Call h; own: LandingPad cleanup         body: e = Phi ..            g's `Resume` goes on after the pad
//!    ..; Resume
//! ```
//!
//! The memory chain is left for the inliner to thread when it is done.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use weir_ir::{Block, CallTraits, Function, Type, Value, ValueData, op};

use crate::opt::{cfg, unwinding};

/// Where the exceptions of one inlined call go.
pub(super) struct Handler {
    pad: Value,
    /// What the pad's phis get from the call's edge, in their order.
    phi_args: SmallVec<[Value; 8]>,
    /// The first block that the callee's code will be in.
    first_block: usize,
}

/// For each pad that was cut off from its code: the block of that code, and its phis, each with what feeds it.
#[derive(Default)]
pub(super) struct Bodies(FxHashMap<Value, (Block, Vec<(Value, Source)>)>);

#[derive(Clone, Copy)]
enum Source {
    PadPhi(usize),
    PadResult(usize),
}

impl Handler {
    /// Makes a plain call of `invoke`, which unwinds straight to a `LandingPad`.
    pub fn detach(f: &mut Function, invoke: Value) -> Self {
        let edge = f.succs(f[invoke].block())[1];
        let phi_args = f.phis(edge.block).map(|phi| f.arg(phi, edge.index as usize)).collect();
        cfg::invoke_to_call(f, invoke);
        // The splice first adds the block for what follows the call.
        Self { pad: f.after_phis(edge.block), phi_args, first_block: f.block_count() + 1 }
    }

    /// Connects the blocks that were added since `detach`.
    pub fn attach(self, f: &mut Function, bodies: &mut Bodies) {
        for block in f.block_ids().skip(self.first_block) {
            let (first, last) = (f.after_phis(block), f.terminator(block));
            if f[first].op == op::LandingPad && !unwinding::stops_everything(f, first) {
                self.extend_clauses(f, first);
            }
            if f[last].op == op::Resume {
                self.join(f, last, bodies);
            }
            let unwinds = |&value: &Value| {
                f[value].op == op::Call && !f.call_signature(value).traits.contains(CallTraits::NO_UNWIND)
            };
            // Last call first, so that each value moves once.
            for call in f.values_rev(block).filter(unwinds).collect::<SmallVec<[Value; 8]>>() {
                self.make_invoke(f, call);
            }
        }
    }

    fn extend_clauses(&self, f: &mut Function, inner: Value) {
        let mut args: SmallVec<[Value; 8]> = f.data_args(inner).into();
        let own = args.len();
        for outer in f.data_args(self.pad)[1..].chunks(2) {
            let is_of_filter = f[outer[1]].aux < 0;
            if is_of_filter || !args[1..own].chunks(2).any(|clause| clause == outer) {
                args.extend_from_slice(outer);
            }
        }
        args.extend(f.memory_arg(inner));
        f.set_args(inner, &args);
    }

    fn make_invoke(&self, f: &mut Function, call: Value) {
        let pad = f[self.pad].block();
        unwinding::make_invoke(f, call, pad);
        let mut phis = f.cursor(pad);
        for &arg in &self.phi_args {
            let phi = phis.next(f).expect("the block has a phi for each value");
            f.push_arg(phi, arg);
        }
    }

    fn join(&self, f: &mut Function, resume: Value, bodies: &mut Bodies) {
        let (body, phis) = bodies.0.entry(self.pad).or_insert_with(|| cut_off_body(f, self.pad));
        for &(phi, source) in phis.iter() {
            let arg = match source {
                Source::PadPhi(index) => self.phi_args[index],
                Source::PadResult(index) => f.arg(resume, index),
            };
            f.push_arg(phi, arg);
        }
        f.rewrite(resume, ValueData::new(op::Jump, Type::VOID), &[]);
        f.add_edge(f[resume].block(), *body);
    }
}

/// Moves what follows `pad` to a block that others can jump to, where phis stand for the values of the pad's block.
fn cut_off_body(f: &mut Function, pad: Value) -> (Block, Vec<(Value, Source)>) {
    let block = f[pad].block();
    let phis = f.phis(block).enumerate().map(|(index, phi)| (phi, Source::PadPhi(index)));
    let mut defined: Vec<_> = phis.filter(|&(phi, _)| f[phi].ty != Type::MEM).collect();
    defined.extend(f.results(pad).map(|result| (result, Source::PadResult(f[result].aux as usize))));
    let body = f.split_block(f.after(f.results(pad).last().unwrap_or(pad)));
    let jump = f.create(ValueData::new(op::Jump, Type::VOID), &[]);
    f.append(block, jump);
    f.add_edge(block, body);
    for (value, _) in &mut defined {
        let args: SmallVec<[Value; 8]> = f.args(*value).into();
        let twin = f.create(f[*value], &args);
        f.insert_after(*value, twin);
        let phi = f.add_phi(body, f[twin].ty, &[twin]);
        f.replace(std::mem::replace(value, phi), phi);
    }
    (body, defined)
}
