//! The layout of each instruction's record.

use weir_ir::{Align, Arrays, CallTraits, Convention, Hint, Order, StackProtector, clause};

use super::Parser;
use crate::attributes::{Attributes, Parameters};
use crate::bitstream::{Fields, signed};
use crate::builtins;
use crate::codes::function_code as code;
use crate::constants::{Form, GepWalk, Statement};
use crate::debug::Location;
use crate::error::{Result, corrupt, unsupported};
use crate::globals::{Global, GlobalKind, alignment};
use crate::listing::{Access, Action, Call, Instruction};
use crate::types::{Kind, Type};

/// The traits of a callee that say nothing about one call of it.
const OF_DEFINITION: CallTraits = CallTraits::NO_INLINE.union(CallTraits::ALWAYS_INLINE);

impl<'a> Parser<'a> {
    #[inline]
    pub(super) fn record(&mut self, code: u64, mut fields: Fields) -> Result<()> {
        let fields = &mut fields;
        let (action, has_result) = match code {
            code::DEBUG_LOCATION | code::DEBUG_LOCATION_AGAIN | code::FIRST_DEBUG_RECORD..=code::LAST_DEBUG_RECORD => {
                return self.debug_record(code, fields);
            }
            code::BLOCK_ADDRESS_USERS => return Ok(()),
            code::DECLARE_BLOCKS if self.block_count == 0 => {
                return fields.next().map(|count| self.block_count = count);
            }
            code::OPERAND_BUNDLE => {
                self.has_bundle = true;
                return Ok(());
            }
            code::INVOKE => {
                self.listing.block_ends.push(self.listing.instructions.len() as u32 + 1);
                self.invoke(fields)?
            }
            code::CALL => match self.call(fields)? {
                Some(call) => call,
                None => {
                    self.dropped_after = self.listing.instructions.len();
                    self.dropped.push(self.listing.instructions.len() + self.dropped.len());
                    return Ok(());
                }
            },
            code::CALL_BRANCH => self.assembly_goto(fields)?,
            code::STORE | code::ATOMIC_STORE => {
                self.push_typed(fields)?;
                self.push_typed(fields)?;
                (Action::Store(access(fields)?), false)
            }
            code::FENCE => {
                let (order, across_threads) = (order(fields.next()?)?, fields.next()? != 0);
                (Action::Fence(if across_threads { order } else { Order::Volatile }), false)
            }
            code::RETURN | code::BRANCH | code::SWITCH | code::INDIRECT_BRANCH | code::UNREACHABLE | code::RESUME => {
                self.listing.block_ends.push(self.listing.instructions.len() as u32 + 1);
                (self.terminator(code, fields)?, false)
            }
            _ => (self.computation(code, fields)?, true),
        };
        let listing = &mut self.listing;
        let (operands_end, numbers_end) = (listing.operands.len() as u32, listing.numbers.len() as u32);
        listing.instructions.push(Instruction { action, local: listing.local_count, operands_end, numbers_end });
        listing.local_count += u32::from(has_result);
        self.next_value += u32::from(has_result);
        Ok(())
    }

    /// A record about the last instruction: its location, or what happens to a variable just before it.
    #[inline]
    fn debug_record(&mut self, code: u64, fields: &mut Fields) -> Result<()> {
        let count = self.listing.instructions.len();
        if code == code::DEBUG_LOCATION {
            let [line, column, scope, inlined_at] = fields.array()?.map(|field| field as u32);
            self.trace.location = Location { line, column, scope, inlined_at };
        }
        if count == self.dropped_after || !self.reads_debug_info {
            return Ok(());
        }
        if code >= code::FIRST_DEBUG_RECORD {
            self.trace.add_record(code, fields.0, count as u32 - 1, self.next_value);
        } else {
            self.trace.locations.resize(count - 1, Location::default());
            self.trace.locations.push(self.trace.location);
        }
        Ok(())
    }

    /// An instruction that always has a result.
    #[inline]
    fn computation(&mut self, code: u64, fields: &mut Fields) -> Result<Action<'a>> {
        Ok(match code {
            code::LOAD | code::ATOMIC_LOAD => {
                self.push_typed(fields)?;
                Action::Load(self.ty(fields)?, access(fields)?)
            }
            code::GEP => self.address(fields)?,
            code::ALLOCA => self.alloca(fields)?,
            code::BINARY => {
                self.push_typed(fields)?;
                self.push_relative(fields)?;
                Action::Binary { operator: fields.next()? as u8, flags: fields.next_or_zero() as u8 }
            }
            code::CAST => {
                self.push_typed(fields)?;
                Action::Cast {
                    to: self.ty(fields)?,
                    operator: fields.next()? as u8,
                    flags: fields.next_or_zero() as u8,
                }
            }
            code::COMPARE => {
                self.push_typed(fields)?;
                self.push_relative(fields)?;
                Action::Compare { predicate: fields.next()? as u8 }
            }
            code::UNARY => self.push_typed(fields).map(|()| Action::Negate)?,
            code::FREEZE => self.push_typed(fields).map(|()| Action::Freeze)?,
            code::SELECT => {
                self.push_typed(fields)?;
                self.push_relative(fields)?;
                self.push_typed(fields)?;
                Action::Select
            }
            code::EXTRACT_VALUE | code::INSERT_VALUE => {
                self.push_typed(fields)?;
                if code == code::INSERT_VALUE {
                    self.push_typed(fields)?;
                }
                self.listing.numbers.extend(fields.0);
                if code == code::INSERT_VALUE { Action::Insert } else { Action::Extract }
            }
            code::PHI => {
                let ty = self.ty(fields)?;
                for &[distance, block] in fields.0.as_chunks::<2>().0 {
                    self.push(self.next_value.wrapping_sub(signed(distance) as u32))?;
                    self.listing.numbers.push(block);
                }
                Action::Phi(ty)
            }
            code::ATOMIC_UPDATE => {
                self.push_typed(fields)?;
                self.push_typed(fields)?;
                let [operator, _volatile, ordering, _scope, align] = *fields.array()?;
                Action::Update { operator: operator as u8, access: atomic_access(align, order(ordering)?)? }
            }
            code::COMPARE_EXCHANGE => {
                self.push_typed(fields)?;
                self.push_typed(fields)?;
                self.push_relative(fields)?;
                let [_volatile, success, _scope, failure, _weak, align] = *fields.array()?;
                let order = match (order(success)?, order(failure)?) {
                    (_, Order::SeqCst) => Order::SeqCst,
                    (Order::Relaxed, Order::Acquire) => Order::Acquire,
                    (Order::Release, Order::Acquire) => Order::AcqRel,
                    (success, _) => success,
                };
                Action::CompareExchange(atomic_access(align, order)?)
            }
            code::EXTRACT_ELEMENT => {
                self.push_typed(fields)?;
                self.push_typed(fields).map(|()| Action::ExtractLane)?
            }
            code::INSERT_ELEMENT | code::SHUFFLE => {
                self.push_typed(fields)?;
                self.push_relative(fields)?;
                self.push_typed(fields)?;
                if code == code::SHUFFLE { Action::Shuffle } else { Action::InsertLane }
            }
            code::LANDING_PAD => self.landing_pad(fields)?,
            48..=52 => return Err(unsupported("exception handling with funclets")),
            code::VA_ARG => {
                self.ty(fields)?;
                self.push_relative(fields)?;
                Action::VaArg(self.ty(fields)?)
            }
            _ => return Err(corrupt("an instruction has an unknown code")),
        })
    }

    fn terminator(&mut self, code: u64, fields: &mut Fields) -> Result<Action<'a>> {
        Ok(match code {
            code::RETURN if fields.is_empty() => Action::Return,
            code::RETURN => self.push_typed(fields).map(|()| Action::Return)?,
            code::BRANCH => {
                self.push_block(fields.next()?)?;
                if fields.is_empty() {
                    return Ok(Action::Jump);
                }
                self.push_block(fields.next()?)?;
                self.push_relative(fields)?;
                Action::Branch(Hint::None)
            }
            code::SWITCH => {
                self.ty(fields)?;
                self.push_relative(fields)?;
                self.push_block(fields.next()?)?;
                for &[case, block] in fields.0.as_chunks::<2>().0 {
                    self.push(case as u32)?;
                    self.push_block(block)?;
                }
                Action::Switch
            }
            code::INDIRECT_BRANCH => {
                self.ty(fields)?;
                self.push_relative(fields)?;
                fields.0.iter().try_for_each(|&block| self.push_block(block))?;
                Action::IndirectBranch
            }
            code::RESUME => self.push_typed(fields).map(|()| Action::Resume)?,
            _ => Action::Unreachable,
        })
    }

    #[inline]
    fn address(&mut self, fields: &mut Fields) -> Result<Action<'a>> {
        let in_bounds = fields.next()? & 1 != 0;
        let mut walk = GepWalk::new(self.ty(fields)?);
        self.push_typed(fields)?;
        while !fields.is_empty() {
            let index = self.typed(fields)?;
            let known = self.constants().integer(index.into());
            let stride = walk.step(known)?;
            if known.is_none() {
                self.push(index)?;
                self.listing.numbers.push(stride);
            }
        }
        Ok(Action::Address { offset: walk.offset, in_bounds })
    }

    fn alloca(&mut self, fields: &mut Fields) -> Result<Action<'a>> {
        const IN_ALLOCA: u64 = 1 << 5;
        const SWIFT_ERROR: u64 = 1 << 7;

        let element = self.ty(fields)?;
        let [_count_type, count, packed] = *fields.array()?;
        if packed & (IN_ALLOCA | SWIFT_ERROR) != 0 || fields.next_or_zero() != 0 {
            return Err(unsupported("an alloca with inalloca, swifterror or an address space"));
        }
        // Three flags split the alignment's bits.
        let align = alignment(packed & 0x1f | (packed >> 8 & 7) << 5)?.unwrap_or(Align::of(element.align));
        let in_entry = self.listing.block_ends.is_empty();
        let size =
            self.constants().integer(count).and_then(|count| u64::try_from(count).ok()?.checked_mul(element.size));
        Ok(match size {
            Some(size) if in_entry => {
                let is_guarded = self.listing.attributes.code.stack_protector != StackProtector::None;
                let largest = if size == element.size { element.largest_array } else { Some(size) };
                let arrays = match largest.filter(|_| is_guarded) {
                    None => Arrays::None,
                    Some(..Arrays::LARGE_BYTES) => Arrays::Small,
                    Some(_) => Arrays::Large,
                };
                Action::Slot { size, align, arrays, outside_frame: false }
            }
            _ => self.push(count as u32).map(|()| Action::Alloca { element_size: element.size, align })?,
        })
    }

    /// The action and whether it has a result, or nothing for a call that only carries debug information.
    fn call(&mut self, fields: &mut Fields) -> Result<Option<(Action<'a>, bool)>> {
        const HAS_MATH_FLAGS: u64 = 1 << 17;
        const REASSOCIATES: u64 = 1 << 7;

        let (site, markers) = (self.file.attributes(fields.next()?)?, fields.next()?);
        let math_flags = if markers & HAS_MATH_FLAGS != 0 { fields.next()? } else { 0 };
        let mut call = self.callee_and_arguments(site, markers, fields)?;
        if let Some((Action::Intrinsic { may_reassociate, .. }, _)) = &mut call {
            *may_reassociate = math_flags & REASSOCIATES != 0;
        }
        Ok(call)
    }

    fn invoke(&mut self, fields: &mut Fields) -> Result<(Action<'a>, bool)> {
        let [attributes, convention, normal, unwind] = *fields.array()?;
        [normal, unwind].into_iter().try_for_each(|block| self.push_block(block))?;
        match self.callee_and_arguments(self.file.attributes(attributes)?, (convention & 0x3ff) << 1, fields)? {
            Some((Action::Call(call), has_result)) => Ok((Action::Invoke(call), has_result)),
            Some(found @ (Action::Intrinsic { name, .. }, _)) if name.starts_with("llvm.coro.") => Ok(found),
            _ => Err(unsupported("an invoke of an intrinsic or of assembly")),
        }
    }

    fn landing_pad(&mut self, fields: &mut Fields) -> Result<Action<'a>> {
        let GlobalKind::Function { personality: Some(personality), .. } = self.file.globals[self.id].kind else {
            return Err(corrupt("a function with a landing pad has no personality"));
        };
        self.push(personality as u32)?;
        let (ty, cleans_up, count) = (self.ty(fields)?, fields.next()? != 0, fields.next()?);
        for _ in 0..count {
            let (is_catch, operand) = (fields.next()? == 0, self.typed(fields)?);
            if is_catch {
                self.push(operand)?;
            } else {
                let list = self.constants().get(operand.into())?;
                let allowed = match &list.form {
                    Form::Aggregate(members) => members.to_vec(),
                    _ if self.file.types.get(list.ty)?.size == 0 => Vec::new(),
                    _ => return Err(unsupported("an exception specification that lists null")),
                };
                allowed.iter().try_for_each(|&ty| self.push(ty as u32))?;
                self.listing.numbers.extend(allowed.iter().map(|_| clause::Kind::Allow as u64));
            }
            self.listing.numbers.push(if is_catch { clause::Kind::Catch } else { clause::Kind::Stop } as u64);
        }
        self.listing.numbers.extend(cleans_up.then_some(clause::Kind::Cleanup as u64));
        Ok(Action::LandingPad(ty))
    }

    fn callee_and_arguments(
        &mut self,
        site: &'a Attributes,
        markers: u64,
        fields: &mut Fields,
    ) -> Result<Option<(Action<'a>, bool)>> {
        const MUST_TAIL: u64 = 1 << 14;
        const NO_TAIL: u64 = 1 << 16;

        let ty = self.ty(fields)?;
        let function = ty.function()?;
        let callee = self.typed(fields)?;
        if let Some(Form::Assembly(_)) = self.constants().find(callee.into()).map(|constant| &constant.form) {
            return self.assembly(callee, ty, &site.parameters, fields).map(Some);
        }
        let callee = self.behind_alias(callee);
        let global = self.file.globals.get(callee as usize);
        let intrinsic = global.filter(|global| global.reserved).map(|global| &global.name);
        if std::mem::take(&mut self.has_bundle) && intrinsic.is_none_or(|name| &**name != "llvm.assume") {
            return Err(unsupported("a call with an operand bundle"));
        }
        refuse_attributes(site)?;
        let action = match intrinsic {
            Some(name) if name.starts_with("llvm.dbg.") => return Ok(None),
            Some(name) if builtins::is_on_register(name) => {
                let register = self.register_name(fields)?;
                let statement =
                    builtins::on_register(&self.file.triple, name, &register, &self.listing.attributes.code)?;
                function.parameters.iter().skip(1).try_for_each(|_| self.push_relative(fields))?;
                return self.run_statement(statement, ty, &site.parameters).map(Some);
            }
            Some(name)
                if function.parameters.is_empty()
                    && let Some(statement) = builtins::statement(&self.file.triple, name) =>
            {
                return self.run_statement(statement, ty, &site.parameters).map(Some);
            }
            Some(name) => Action::Intrinsic { name, ty, parameters: &site.parameters, may_reassociate: false },

            None => {
                let convention = convention(markers >> 1 & 0x3ff, global)?;
                self.push(callee)?;
                let declared = match global {
                    Some(&Global { kind: GlobalKind::Function { attributes, .. }, ty: declared, .. })
                        if **self.file.types.get(declared)? == *ty =>
                    {
                        self.file.attributes(attributes)?
                    }
                    _ => self.file.attributes(0)?,
                };
                refuse_attributes(declared)?;
                let mut traits = site.function.traits | self.listing.attributes.call_traits;
                traits |= declared.function.traits - OF_DEFINITION;
                if markers & NO_TAIL != 0 {
                    traits |= CallTraits::NO_TAIL;
                }
                let call = Call { ty, site: &site.parameters, callee: &declared.parameters, traits, convention };
                if markers & MUST_TAIL != 0 { Action::TailCall(call) } else { Action::Call(call) }
            }
        };
        for parameter in &function.parameters {
            match parameter.kind {
                Kind::Metadata => self.push_predicate(fields)?,
                _ => self.push_relative(fields)?,
            }
        }
        while !fields.is_empty() {
            self.push_typed(fields)?;
        }
        intrinsic.into_iter().for_each(|name| self.push_implied(name));
        if let Some(name) = intrinsic.and_then(|name| name.strip_prefix("llvm.instrprof.")) {
            self.push_profile_array(name)?;
        }
        Ok(Some((action, !matches!(function.result.kind, Kind::Void))))
    }

    /// C++ makes one constructor or destructor an alias of another, and only a function can be inlined.
    fn behind_alias(&self, callee: u32) -> u32 {
        let is_final = |global: &&Global| !global.info.is_replaceable() && !global.info.indirect;
        match self.file.globals.get(callee as usize).filter(is_final) {
            Some(&Global { kind: GlobalKind::Alias { target }, ref name, .. })
                if name.starts_with("_Z") && self.file.globals.get(target as usize).filter(is_final).is_some() =>
            {
                target as u32
            }
            _ => callee,
        }
    }

    fn assembly_goto(&mut self, fields: &mut Fields) -> Result<(Action<'a>, bool)> {
        let [attributes, _convention, next, labels] = *fields.array()?;
        self.listing.block_ends.push(self.listing.instructions.len() as u32 + 1);
        [next].iter().chain(fields.take(labels)?).try_for_each(|&block| self.push_block(block))?;
        let (ty, callee) = (self.ty(fields)?, self.typed(fields)?);
        self.assembly(callee, ty, &self.file.attributes(attributes)?.parameters, fields)
    }

    fn assembly(
        &mut self,
        callee: u32,
        ty: &'a Type,
        site: &'a Parameters,
        fields: &mut Fields,
    ) -> Result<(Action<'a>, bool)> {
        let statement = match &self.constants().get(callee.into())?.form {
            Form::Assembly(statement) => (**statement).clone(),
            Form::Unsupported(what) => return Err(unsupported(*what)),
            _ => return Err(corrupt("a call that branches is not of assembly")),
        };
        ty.function()?.parameters.iter().try_for_each(|_| self.push_relative(fields))?;
        self.run_statement(statement, ty, site)
    }

    fn run_statement(
        &mut self,
        statement: Statement,
        ty: &'a Type,
        site: &'a Parameters,
    ) -> Result<(Action<'a>, bool)> {
        self.listing.assembly.push(statement);
        let function = ty.function()?;
        let call = Call { convention: Convention::Llvm, ty, site, callee: site, traits: CallTraits::empty() };
        Ok((Action::Assembly(self.listing.assembly.len() - 1, call), !matches!(function.result.kind, Kind::Void)))
    }

    #[inline]
    fn ty(&self, fields: &mut Fields) -> Result<&'a Type> {
        Ok(self.file.types.get(fields.next()?)?)
    }
}

fn refuse_attributes(of_call: &Attributes) -> Result<()> {
    let refused = of_call.function.refused_in_calls.as_ref();
    refused.map_or(Ok(()), |attribute| Err(unsupported(format!("a call with the attribute {attribute}"))))
}

/// The fast and the cold convention leave the choice to the compiler, which is free if it sees both sides.
pub(super) fn convention(convention: u64, function: Option<&Global>) -> Result<Convention> {
    let name = match convention {
        0 | 78 => return Ok(Convention::Llvm),
        8 | 9 if function.is_some_and(|function| function.info.linkage.is_local()) => return Ok(Convention::Llvm),
        14 => return Ok(Convention::PreserveMost),
        15 => return Ok(Convention::PreserveAll),
        21 => return Ok(Convention::PreserveNone),
        79 => return Ok(Convention::Windows),
        83 => return Ok(Convention::Interrupt),
        8 => "fastcc",
        9 => "coldcc",
        16 => "swiftcall",
        66 => "arm_apcscc",
        67 => "arm_aapcscc",
        68 => "arm_aapcs_vfpcc",
        80 => "vectorcall",
        92 => "regcall",
        _ => return Err(unsupported(format!("calling convention {convention}"))),
    };
    Err(unsupported(format!("the calling convention {name}")))
}

/// The end of a load or a store.
#[inline]
fn access(fields: &mut Fields) -> Result<Access> {
    let [align, volatile] = *fields.array()?;
    let order = match fields.next_or_zero() {
        0 => (volatile != 0).then_some(Order::Volatile),
        ordering => Some(order(ordering)?),
    };
    Ok(Access { align: alignment(align)?.unwrap_or_default(), order, tag: 0, non_null: false })
}

fn atomic_access(align: u64, order: Order) -> Result<Access> {
    Ok(Access { align: alignment(align)?.unwrap_or_default(), order: Some(order), tag: 0, non_null: false })
}

fn order(ordering: u64) -> Result<Order> {
    Ok(match ordering {
        1 | 2 => Order::Relaxed,
        3 => Order::Acquire,
        4 => Order::Release,
        5 => Order::AcqRel,
        6 => Order::SeqCst,
        _ => return Err(corrupt("an atomic ordering is unknown")),
    })
}
