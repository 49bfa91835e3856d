//! The convention `weir`, which is the same on every target but for its registers.

use crate::{ArgLoc, Assignment, Convention, Error, Passing, Reg, Result, Signature, Target, Type};

const MAX_STACK_BYTES: u32 = 1 << 30;

/// The registers of [`Convention::Weir`]. All are caller-saved, and the lists survive a call through the PLT.
#[derive(Clone, Copy)]
pub struct RegisterAbi {
    pub words: &'static [Reg],
    pub floats: &'static [Reg],
    pub context: Reg,
}

impl Target {
    /// Where the parameters and results of any convention go; see [`Abi::assign`].
    pub fn assign(&self, signature: &Signature) -> Result<Assignment> {
        if signature.convention != Convention::Weir {
            return self.abi.assign(signature);
        } else if signature.params.iter().chain(&signature.results).any(|param| param.ty == Type::F80) {
            return Err(Error::unsupported("passing an f80 under the convention `weir`"));
        }
        let mut assignment = Assignment { extend_to: 32, ..Assignment::default() };
        let mut free = self.register_abi;
        for param in &signature.params {
            let (size, align) = match param.passing {
                Passing::ByVal { size, align } => (size, align.bytes() as u32),
                _ => (param.ty.bytes(), param.ty.bytes().next_power_of_two()),
            };
            let register = match param.passing {
                Passing::Context => Some(free.context),
                Passing::ByVal { .. } => None,
                _ => free.take(param.ty),
            };
            let offset = assignment.stack_size.next_multiple_of(align.max(1));
            if register.is_none() {
                let end = offset.checked_add(size).filter(|&end| end <= MAX_STACK_BYTES);
                let end = end.ok_or_else(|| Error::unsupported("passing more than 1 GiB on the stack"))?;
                assignment.stack_size = end.next_multiple_of(self.pointer.bytes());
            }
            assignment.params.push(register.map_or(ArgLoc::Stack(offset), ArgLoc::Reg));
        }
        let mut free = self.register_abi;
        let results: Option<_> = signature.results.iter().map(|result| free.take(result.ty)).collect();
        assignment.results =
            results.ok_or_else(|| Error::unsupported("returning more values than fit in registers"))?;
        Ok(assignment)
    }

    /// Whether results of these legal types fit in registers.
    pub fn returns_in_registers(&self, convention: Convention, results: &[Type]) -> bool {
        let convention = if convention == Convention::Weir { convention } else { Convention::C };
        self.assign(&Signature { convention, ..Signature::new(&[], results) }).is_ok()
    }
}

impl RegisterAbi {
    fn take(&mut self, ty: Type) -> Option<Reg> {
        if ty.is_word() { &mut self.words } else { &mut self.floats }.split_off_first().copied()
    }
}
