//! The intrinsics of C++ coroutines. Those that depend on the layout of the frame leave marks for [`frames`](super::frames).

use weir_ir::{Align, Cond, Signature, Type, Value, ValueData, op};

use super::frames::Suspension;
use super::{Translator, malformed, require};
use crate::coroutines::{Part, signature};
use crate::error::{Result, unsupported};
use crate::types::{self, Kind};

/// What `llvm.coro.suspend` gives to the call that suspends. It gives 0 to a resumption and 1 to a destruction.
const SUSPENDED: i64 = -1;

impl<'a> Translator<'a> {
    /// The result, which is `Value::NONE` for one without. There is no answer for an unknown name.
    pub(super) fn coroutine_intrinsic(&mut self, name: &str, result: &'a types::Type) -> Result<Option<Value>> {
        let ty = if let Kind::Void = result.kind { Type::VOID } else { self.ty(result)? };
        let value = match self.on_handle(name)? {
            Some(value) => Some(value),
            None if self.listing.attributes.is_coroutine => self.within_coroutine(name, ty)?,
            None => None,
        };
        let Some(value) = value else { return Ok(None) };
        require(value.some().map_or(Type::VOID, |value| self.type_of(value)) == ty)?;
        if !self.numbers.is_empty() {
            self.b.jump(self.successor(0));
        }
        Ok(Some(value))
    }

    /// Those behind `std::coroutine_handle`.
    fn on_handle(&mut self, name: &str) -> Result<Option<Value>> {
        Ok(Some(match name {
            "resume" | "destroy" => {
                let frame = self.typed(0, self.pointer)?;
                let part = self.part_of(frame, if name == "resume" { Part::Resume } else { Part::Destroy });
                self.call_or_invoke(signature(self.b.f.target), part, &[frame])
            }
            "done" => {
                let frame = self.typed(0, self.pointer)?;
                let resume = self.part_of(frame, Part::Resume);
                self.b.cmp_const(Cond::Eq, resume, 0)
            }
            "promise" => {
                let (known, align, is_promise) =
                    (self.typed(0, self.pointer)?, self.immediate(1)?, self.immediate(2)? != 0);
                let offset = (2 * i64::from(self.pointer.bytes())).max(align);
                self.b.offset(known, if is_promise { -offset } else { offset })
            }
            "noop" => self.typed(0, self.pointer)?,
            _ => return Ok(None),
        }))
    }

    fn within_coroutine(&mut self, name: &str, ty: Type) -> Result<Option<Value>> {
        let is_start = self.listing.part == Part::Start;
        Ok(Some(match name {
            "id" => {
                let promise = self.typed(1, self.pointer)?;
                (self.coroutine.allocated_align, self.coroutine.promise) =
                    (self.immediate(0)?, self.b.f[promise].reference.slot());
                self.b.constant(Type::I8, 0)
            }
            "alloc" => self.b.constant(Type::BOOL, 1),
            "size" | "align" if ty.is_int() => {
                let mark = self.mark_of(ty);
                if name == "size" { &mut self.coroutine.sizes } else { &mut self.coroutine.aligns }.push(mark);
                mark
            }
            "begin" => self.begin()?,
            "frame" => self.frame()?,
            "free" => self.typed(1, self.pointer)?,
            "is_in_ramp" => self.b.constant(Type::BOOL, is_start.into()),
            "save" => self.mark_of(Type::I8),
            "await.suspend.void" | "await.suspend.bool" => self.call_awaiter(ty)?,
            "await.suspend.handle" => self.transfer()?,
            "suspend" => self.suspend()?,
            "end" => {
                if self.immediate(1)? != 0 {
                    let mark = self.mark_of(Type::I8);
                    self.coroutine.failures.push(mark);
                } else if !is_start {
                    self.leave(|this| this.b.ret(&[]));
                }
                // Up to LLVM 21 it says whether the coroutine was resumed.
                if ty == Type::VOID { Value::NONE } else { self.b.constant(Type::BOOL, (!is_start).into()) }
            }
            _ => return Ok(None),
        }))
    }

    /// Only the start uses its parameters. Elsewhere they need values that are treated as parameters are.
    pub(super) fn stand_in_for_parameters(&mut self, types: &[Type]) {
        for (index, &ty) in types.iter().enumerate() {
            self.locals[index] = self.mark_of(ty).into();
        }
    }

    /// A value that stands for one not yet known, or only for its place.
    fn mark_of(&mut self, ty: Type) -> Value {
        let zero = self.zero(ty);
        self.b.op(op::Freeze, ty, &[zero])
    }

    fn begin(&mut self) -> Result<Value> {
        require(self.coroutine.frame.is_none())?;
        let memory = self.typed(1, self.pointer)?;
        let frame = self.b.op(op::Freeze, self.pointer, &[memory]);
        for (index, part) in (2..).zip(Part::IN_FRAME) {
            let address = self.typed(index, self.pointer)?;
            self.b.store(frame, part.offset(self.b.f.target), address, Align::of(self.pointer.bytes().into()));
        }
        let begun = self.extra_block();
        self.b.jump(begun);
        self.b.switch_to(begun);
        (self.coroutine.frame, self.coroutine.begun) = (frame, begun);
        Ok(frame)
    }

    fn frame(&self) -> Result<Value> {
        self.coroutine.frame.some().ok_or_else(malformed)
    }

    fn part_of(&mut self, frame: Value, part: Part) -> Value {
        self.b.load(self.pointer, frame, part.offset(self.b.f.target), Align::of(self.pointer.bytes().into()))
    }

    /// Calls the function in which clang has wrapped `await_suspend`.
    fn call_awaiter(&mut self, result: Type) -> Result<Value> {
        let [awaiter, frame, wrapper] = self.alike(Type::is_ptr)?;
        let results = Vec::from_iter((result != Type::VOID).then_some(result));
        Ok(self.call_or_invoke(Signature::new(&[self.pointer; 2], &results), wrapper, &[awaiter, frame]))
    }

    /// Resumes the coroutine that `await_suspend` returns. A chain of these must run in constant stack.
    fn transfer(&mut self) -> Result<Value> {
        let next = self.call_awaiter(self.pointer)?;
        let (resume, id) = (self.part_of(next, Part::Resume), self.b.f.add_signature(signature(self.b.f.target)));
        if self.listing.part == Part::Start {
            self.b.call(id, resume, &[next]);
        } else {
            let call = ValueData::new(op::TailCall, Type::VOID).with_ref(id);
            self.leave(|this| _ = this.b.terminate(call, &[resume, next], &[]));
        }
        Ok(Value::NONE)
    }

    /// The result is a phi in a new block, which gets another edge in the parts that go on from here.
    fn suspend(&mut self) -> Result<Value> {
        self.frame()?;
        let (token, is_final) = (self.operand(0)?, self.immediate(1)? != 0);
        if is_final && self.coroutine.suspensions.iter().any(|other| other.is_final) {
            return Err(unsupported("a coroutine with two final suspensions"));
        }
        let save = if self.b.f.is_placed(token) { token } else { self.mark_of(Type::I8) };
        let (after, suspended) = (self.extra_block(), self.b.constant(Type::I8, SUSPENDED));
        self.b.jump(after);
        self.b.switch_to(after);
        let outcome = self.b.op(op::Phi, Type::I8, &[suspended]);
        self.coroutine.suspensions.push(Suspension { save, outcome, is_final });
        Ok(outcome)
    }

    /// Ends the function by `exit`. The code that follows stays behind a branch that is never taken, so that all parts
    /// have the same paths to analyse.
    fn leave(&mut self, exit: impl FnOnce(&mut Self)) {
        let (always, leaving, rest) = (self.b.constant(Type::BOOL, 1), self.extra_block(), self.extra_block());
        self.b.branch(always, leaving, rest);
        self.b.switch_to(leaving);
        exit(self);
        self.b.switch_to(rest);
        self.coroutine.exits.push(leaving);
    }

    /// An invoked intrinsic goes on in a new block, which the caller ends.
    fn call_or_invoke(&mut self, signature: Signature, callee: Value, args: &[Value]) -> Value {
        let (result, id) = (signature.results.first().map(|result| result.ty), self.b.f.add_signature(signature));
        if self.numbers.is_empty() {
            return self.b.call(id, callee, args).first().copied().unwrap_or(Value::NONE);
        }
        let (returned, invoke) = (self.extra_block(), ValueData::new(op::Invoke, Type::MEM).with_ref(id));
        let invoke = self.b.terminate(invoke, &[&[callee], args].concat(), &[returned, self.successor(1)]);
        self.b.switch_to(returned);
        result.map_or(Value::NONE, |ty| self.b.result(invoke, 0, ty))
    }
}
