//! Builds a function's IR from its listing.
//!
//! Blocks are translated in reverse postorder, so a value is known before its uses, except in phis, which are filled
//! last. Unreachable blocks are never looked at. Operands are checked on the way, since the file may be damaged.
//!
//! A constant offset from a pointer is carried along instead of computed. For `p->x = 1` the pair (`p`, 8) becomes
//! `Store [8] p`, and a `PtrAdd` appears only where the address itself is used.

mod aarch64;
mod arithmetic;
mod assembly;
mod bindings;
mod brain_floats;
mod calls;
mod control;
mod coroutines;
mod counting;
mod crossings;
mod exceptions;
mod floats;
mod frames;
mod integers;
mod intrinsics;
mod math;
mod memory;
mod non_null;
mod segments;
mod strict;
mod truths;
mod values;
mod vector_intrinsics;
mod vectors;
mod wide_lanes;
mod x86;

use rustc_hash::FxHashMap;
use weir_ir::{
    Block, Builder, CallTraits, Convention, EntityRef, Function, Heat, Inline, Name, Passing, Pos, Signature,
    SignatureId, SymbolId, Target, Type, Value, op,
};

use self::frames::Coroutine;
use self::values::{Local, TypeMap};
use crate::coroutines::Part;
use crate::error::{Fault, Result, corrupt, unsupported};
use crate::listing::{Action, Call, Listing, Operand};

struct Translator<'a> {
    listing: &'a Listing<'a>,
    b: Builder<'a>,
    types: TypeMap<'a>,
    pointer: Type,
    /// The integer type as wide as a pointer.
    word: Type,
    locals: Vec<Local>,
    constants: Vec<Value>,
    /// The inputs of the current instruction.
    operands: &'a [Operand],
    numbers: &'a [u64],
    /// The IR block that starts each reachable block of the listing.
    blocks: Vec<Block>,
    /// The listing's block for each IR block. Some instructions expand to several blocks.
    origins: Vec<u32>,
    /// Each with the index of its instruction.
    phis: Vec<(Value, usize)>,
    /// The blocks of a definition and of a use of it, where they differ.
    distant_uses: Vec<(Block, Block)>,
    signatures: FxHashMap<(Call<'a>, Vec<Type>), SignatureId>,
    library: FxHashMap<(Name, Signature), (SignatureId, SymbolId)>,
    /// For each instruction, if there are bindings or statement marks.
    starts: Vec<bindings::Start>,
    /// For each of [`crate::listing::DebugEvents::kept`].
    kept_addresses: Vec<Value>,
    /// The block with the one `IndirectJump`, if the listing has several that share it, and the phi of their addresses.
    dispatch: Option<(Block, Value)>,
    non_null_stores: Vec<u32>,
    /// What stands in for the operands: those of a constrained intrinsic read anew at its place, or one lane of each.
    pinned: Vec<Value>,
    /// A constrained intrinsic is being translated.
    is_strict: bool,
    /// A lifetime marker names no particular slot, so none of the others can be trusted.
    has_vague_lifetime: bool,
    coroutine: Coroutine,
}

pub fn function(listing: &Listing, target: &'static Target) -> Result<Function> {
    if (listing.pointer_bits, listing.big_endian) != (target.pointer.bits(), target.big_endian) {
        return Err(unsupported(format!("compiling bitcode with another data layout for {}", target.triple)));
    }
    if let Some(attribute) = &listing.attributes.refused {
        return Err(unsupported(format!("the function attribute {attribute}")));
    }
    let mut f = Function::new(target, Signature::default());
    let mut types = TypeMap::default();
    let own = Call {
        ty: listing.ty,
        convention: listing.convention,
        site: listing.parameters,
        callee: listing.parameters,
        traits: listing.attributes.traits | listing.attributes.call_traits,
    };
    let mut signature = calls::signature(&mut f, &mut types, own, &[])?;
    if signature.convention == Convention::Interrupt {
        // Bitcode passes the processor's record by value, but it is no copy: the return reads what is stored there.
        signature.params.iter_mut().for_each(|param| param.passing = Passing::Plain);
    }
    let Listing { probes, type_mark, heat: (heat, peak), .. } = *listing;
    f.attributes = weir_ir::Attributes { probes, type_mark, heat, peak, ..listing.attributes.code.clone() };
    if heat == Heat::Cold {
        (f.attributes.optimize_size, signature.traits) = (true, signature.traits | CallTraits::COLD);
    }
    let declared: Vec<_> = signature.params.iter().map(|param| param.ty).collect();
    if listing.part != Part::Start {
        (signature, f.attributes.inline) = (crate::coroutines::signature(target), Inline::Auto);
    }
    f.signature = signature.into();
    if listing.attributes.is_naked {
        let attributes = &mut f.attributes;
        (attributes.frame_pointer, attributes.realign_stack, attributes.signed_return) = Default::default();
    }
    f.alias_tags = listing.alias_tags.clone();
    f.source.positions = listing.instructions.len() as u32;
    f.reserve(
        listing.instructions.len() + listing.constants.len() + listing.block_ends.len(),
        listing.block_ends.len(),
    );

    let (b, parameters) = Builder::start(&mut f);
    let mut locals: Vec<Local> = parameters.into_iter().map(Local::from).collect();
    locals.truncate(declared.len());
    locals.resize(listing.local_count as usize, Local::default());
    let has_events = !listing.debug.statements.is_empty() || !listing.debug.bindings.is_empty();
    let translator = Translator {
        listing,
        b,
        types,
        pointer: target.pointer,
        word: target.word(),
        locals,
        constants: Vec::with_capacity(listing.constants.len()),
        operands: &[],
        numbers: &[],
        blocks: vec![Block::NONE; listing.block_ends.len()],
        origins: Vec::with_capacity(listing.block_ends.len()),
        phis: Vec::new(),
        distant_uses: Vec::new(),
        signatures: FxHashMap::default(),
        library: FxHashMap::default(),
        starts: vec![Default::default(); if has_events { listing.instructions.len() } else { 0 }],
        kept_addresses: Vec::new(),
        dispatch: None,
        non_null_stores: non_null::stores(listing),
        pinned: Vec::new(),
        is_strict: false,
        has_vague_lifetime: false,
        coroutine: Coroutine::default(),
    };
    let coroutine = translator.body(&declared)?;
    if listing.attributes.is_coroutine {
        coroutine.split(&mut f, listing.part)?;
    }
    f.thread_memory();
    Ok(f)
}

impl<'a> Translator<'a> {
    /// `parameters` are the types of those that the listing has.
    fn body(mut self, parameters: &[Type]) -> Result<Coroutine> {
        if self.listing.part != Part::Start {
            self.stand_in_for_parameters(parameters);
        }
        self.add_constants()?;
        if self.listing.part == Part::Start {
            self.call_hook("__cyg_profile_func_enter")?;
        }
        self.keep_addresses()?;
        for block in self.add_blocks() {
            self.b.switch_to(self.blocks[block]);
            let mut at_head = block != 0;
            for index in self.listing.block(block) {
                let instruction = &self.listing.instructions[index];
                (self.operands, self.numbers) = self.listing.inputs(index);
                self.b.pos = Pos::new(index);
                if let Some(start) = self.starts.get_mut(index) {
                    *start = (self.b.block(), self.b.f.terminator(self.b.block()));
                }
                if let Action::Phi(_) = instruction.action {
                    require(at_head)?;
                } else {
                    at_head = false;
                }
                let result = self.instruction(index).map_err(|fault| fault.at(Pos::new(index)))?;
                if !result.value.is_none() {
                    self.locals[instruction.local as usize] = result;
                }
            }
        }
        self.fill_phis()?;
        self.add_bindings();
        self.count_arcs()?;
        if self.has_vague_lifetime {
            self.remove_lifetimes();
        }
        if self.dispatch.is_some() {
            // A label can now be reached from every jump, though what it uses may come before only some.
            frames::pass_through_slots(self.b.f, |_, _| true);
            return Ok(self.coroutine);
        }
        self.check_dominance().map(|()| self.coroutine)
    }

    #[inline]
    fn instruction(&mut self, index: usize) -> Result<Local> {
        let action = self.listing.instructions[index].action;
        if self.listing.has_segments
            && let Some(value) = self.in_segment(action)?
        {
            return Ok(value.into());
        }
        if self.types.has_wide_lanes()
            && let Some(value) = self.on_wide_lanes(action)?
        {
            return Ok(value.into());
        }
        if self.types.has_brain_floats()
            && let Some(value) = self.on_brain_floats(index)?
        {
            return Ok(value.into());
        }
        self.perform(action, index)
    }

    #[inline]
    fn perform(&mut self, action: Action<'a>, index: usize) -> Result<Local> {
        let value = match action {
            Action::Address { offset, in_bounds } => return self.address(offset, in_bounds),
            Action::Load(ty, access) => self.load(ty, access)?,
            Action::Slot { size, align, arrays, outside_frame } => {
                let slot = self.b.f.add_slot(size, align);
                self.b.f.slots[slot].arrays = arrays;
                let local = self.listing.instructions[index].local;
                self.b.f.slots[slot].is_watched = self.listing.debug.watched.binary_search(&local).is_ok();
                self.b.f.slot_names.extend(self.listing.slot_name(local).map(|name| (slot, name.clone())));
                self.coroutine.outside_frame.extend(outside_frame.then_some(slot));
                self.b.f.slot_addr(slot, 0)
            }
            Action::Alloca { element_size, align } => self.alloca(element_size, align)?,
            Action::Update { operator, access } => self.atomic_update(operator, access)?,
            Action::CompareExchange(access) => self.compare_exchange(access)?,
            Action::Binary { operator, flags } => {
                let [left, right] = self.alike(|_| true)?;
                self.binary(operator, flags, left, right)?
            }
            Action::Cast { operator, flags, to } => {
                let (value, to) = (self.operand(0)?, self.ty(to)?);
                if self.types.is_wide_vector(to) {
                    return self.wide_cast(operator, value, to).map(Local::from);
                }
                let cast = self.cast(operator, value, to)?;
                // The first flag of a `trunc` says that it drops only zeros.
                if u64::from(operator) == crate::codes::cast::TRUNC && flags & 1 != 0 && self.b.f[cast].op == op::Trunc
                {
                    self.b.f[cast].flags |= weir_ir::Flags::NUW;
                }
                cast
            }
            Action::Compare { predicate } => self.compare(predicate)?,
            Action::Negate => self.negate()?,
            Action::Freeze => self.unary(op::Freeze, |_| true)?,
            Action::Select => self.select()?,
            Action::ExtractLane => self.extract_lane()?,
            Action::InsertLane => self.insert_lane()?,
            Action::Shuffle => self.shuffle()?,
            Action::Extract => {
                let whole = self.operand(0)?;
                self.numbers.iter().try_fold(whole, |whole, &index| self.field(whole, index))?
            }
            Action::Insert => {
                let (whole, part) = (self.operand(0)?, self.operand(1)?);
                self.insert(whole, self.numbers, part)?
            }
            Action::Phi(ty) => {
                let ty = self.ty(ty)?;
                let phi = self.b.op(op::Phi, ty, &[]);
                self.phis.push((phi, index));
                phi
            }
            Action::Call(call) => self.call(call)?,
            Action::Assembly(index, call) => self.assembly(index, call)?,
            Action::Invoke(call) => self.invoke(call)?,
            Action::LandingPad(ty) => self.landing_pad(ty)?,
            Action::VaArg(ty) => {
                let (ty, list) = (self.ty(ty)?, self.typed(0, self.pointer)?);
                let taken = self.b.va_arg(list, ty);
                taken.ok_or_else(|| unsupported(format!("the va_arg instruction on {ty}")))?
            }
            Action::TailCall(call) => self.tail_call(call).map(|()| Value::NONE)?,
            Action::Intrinsic { name, may_reassociate: true, .. } if let Some(sum) = self.reduce_by_halves(name)? => {
                sum
            }
            Action::Intrinsic { name, ty, parameters, may_reassociate } => {
                let value = self.intrinsic(name, ty, parameters)?;
                if may_reassociate && name.starts_with("llvm.fmuladd.f") && self.b.f[value].op == op::FAdd {
                    self.b.f[value].flags |= weir_ir::Flags::REORDERS;
                }
                value
            }
            Action::Jump | Action::Branch(_)
                if let Ok(at) = self.listing.loop_hints.binary_search_by_key(&index, |it| it.0) =>
            {
                self.b.op_with(op::LoopHint, Type::MEM, self.listing.loop_hints[at].1, &[]);
                self.statement(action).map(|()| Value::NONE)?
            }
            action => self.statement(action).map(|()| Value::NONE)?,
        };
        Ok(value.into())
    }

    /// An instruction that never has a result.
    #[inline]
    fn statement(&mut self, action: Action) -> Result<()> {
        match action {
            Action::Store(access) => self.store(access)?,
            Action::Fence(order) => _ = self.b.op_with(op::Fence, Type::MEM, order as i64, &[]),
            Action::Return => self.ret()?,
            Action::Resume => self.resume()?,
            Action::Jump => self.b.jump(self.successor(0)),
            Action::Branch(hint) => self.branch(hint)?,
            Action::Switch => self.switch()?,
            Action::IndirectBranch => self.indirect_branch()?,
            Action::Unreachable => self.unreachable(),
            _ => return Err(malformed()),
        }
        Ok(())
    }
}

#[inline]
fn require(well_formed: bool) -> Result<()> {
    if well_formed { Ok(()) } else { Err(malformed()) }
}

fn malformed() -> Fault {
    corrupt("an instruction does not fit its operands")
}

fn undefined() -> Fault {
    corrupt("a value is used where it is not defined")
}
