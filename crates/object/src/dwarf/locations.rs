//! Location expressions, and lists of ranges and locations.

use gimli::{
    Register,
    write::{Address, Expression, Location, LocationList, Range, RangeList, UnitEntryId},
};
use smallvec::SmallVec;
use weir_ir::{
    EntityRef, Piece, Step, Steps, VarLocation, VarRange, Variable,
    debug_info::{DebugInfo, dw},
};

use super::{
    Function,
    scopes::{Scopes, Span},
};

#[derive(Default)]
pub enum Whereabouts {
    #[default]
    Unknown,
    /// The same in all of its scope.
    Single(Expression),
    List(LocationList),
}

/// The size of a variable, and whether it is a float.
type Shape = (Option<u64>, bool);

/// The pieces of a variable that are known at one point, by offset.
type Known = SmallVec<[(Piece, VarLocation); 2]>;

#[derive(Clone, Copy)]
pub struct Encoder<'a> {
    /// In a split unit, gdb 13 misreads a location that counts from a base address.
    pub is_split: bool,
    pub function: &'a Function<'a>,
    /// The offset in the function's section from which lists count, if the unit has a base address.
    pub unit_start: Option<u64>,
    /// The registers from which a debugger reads a piece of four bytes only as a whole `float`.
    pub converting: &'static std::ops::Range<u16>,
    pub floats: Option<FloatTypes>,
}

/// What expressions need to compute with floats.
#[derive(Clone, Copy)]
pub struct FloatTypes {
    pub single: UnitEntryId,
    pub double: UnitEntryId,
}

impl Encoder<'_> {
    /// By variable.
    pub fn variables(&self, info: &DebugInfo, scopes: &Scopes) -> Vec<Whereabouts> {
        let var_locs = self.function.var_locs;
        let mut all = Vec::new();
        all.resize_with(var_locs.source.variables as usize, Whereabouts::default);
        let declaration = |variable: Variable| {
            let (instance, own) = scopes.owner(variable);
            let declared = instance.source?.source.variables.get(own)?;
            let scope = instance.scope(declared.scope);
            Some((
                (info.size_of(declared.ty), info.is_float(declared.ty)),
                &scopes.all[scope],
                scope == 0 && declared.argument != 0,
            ))
        };
        let body_start = var_locs.rows.iter().find(|row| row.is_statement).map_or(0, |row| row.offset);
        for known in var_locs.fixed.chunk_by(|a, b| a.0.variable == b.0.variable) {
            let variable = known[0].0.variable;
            if let (Some((size, scope, is_parameter)), Some(found)) =
                (declaration(variable), all.get_mut(variable.index()))
                && !scope.spans.is_empty()
            {
                // A debugger may stop in the prologue, before a parameter has been stored.
                let start = if is_parameter { body_start } else { 0 };
                *found = self.whereabouts(&[((start, self.function.size), known.into())], &scope.spans, size);
            }
        }
        let mut stretches = Vec::new();
        for ranges in var_locs.ranges.chunk_by(|a, b| a.piece.variable == b.piece.variable) {
            let variable = ranges[0].piece.variable;
            if let (Some((size, scope, _)), Some(found)) = (declaration(variable), all.get_mut(variable.index())) {
                stretches.clear();
                let is_misread = |&(_, location): &(Piece, VarLocation)| match location {
                    VarLocation::At(steps) | VarLocation::Value(steps) => self.needs_entry_value(steps),
                    VarLocation::Reg(_) => false,
                };
                join_pieces(ranges, |span, known| {
                    if !(scope.is_inlined_early && known.iter().any(is_misread)) {
                        add_stretch(&mut stretches, &scope.spans, span, known);
                    }
                });
                *found = self.whereabouts(&stretches, &scope.spans, size);
            }
        }
        all
    }

    /// In the frame of an inlined call, gdb takes such a value from the wrong frame.
    pub fn needs_entry_value(&self, steps: Steps) -> bool {
        self.function.var_locs.steps(steps).iter().any(|step| matches!(step, Step::EntryValue(_)))
    }

    fn whereabouts(&self, stretches: &[(Span, Known)], scope: &[Span], size: Shape) -> Whereabouts {
        match stretches {
            [] => Whereabouts::Unknown,
            [((start, end), known)] if *start <= scope[0].0 && scope[scope.len() - 1].1 <= *end => {
                self.composite(known, size).map_or(Whereabouts::Unknown, Whereabouts::Single)
            }
            _ => {
                let mut list = Vec::with_capacity(stretches.len() + 1);
                list.extend(self.base().filter(|_| !self.is_split).map(|address| Location::BaseAddress { address }));
                list.extend(stretches.iter().filter_map(|(span, known)| {
                    let ((begin, end), data) = (self.offsets(*span), self.composite(known, size)?);
                    Some(match self.is_split {
                        true => Location::StartLength {
                            begin: self.function.address(begin as u32),
                            length: end - begin,
                            data,
                        },
                        false => Location::OffsetPair { begin, end, data },
                    })
                }));
                Whereabouts::List(LocationList(list))
            }
        }
    }

    pub fn ranges(&self, spans: impl Iterator<Item = Span>) -> RangeList {
        let base = self.base().map(|address| Range::BaseAddress { address });
        let ranges = spans.map(|span| self.offsets(span)).map(|(begin, end)| Range::OffsetPair { begin, end });
        RangeList(base.into_iter().chain(ranges).collect())
    }

    fn base(&self) -> Option<Address> {
        self.unit_start.is_none().then(|| self.function.address(0))
    }

    fn offsets(&self, (start, end): Span) -> (u64, u64) {
        let distance = self.unit_start.map_or(0, |unit_start| self.function.start - unit_start);
        (distance + u64::from(start), distance + u64::from(end))
    }

    /// The location of a variable of `size` bytes. A piece without a location stands for bytes that are missing.
    fn composite(&self, known: &[(Piece, VarLocation)], (size, is_float): Shape) -> Option<Expression> {
        let mut out = Expression::new();
        let is_converted = |piece: Piece, location| {
            piece.size < 8 && matches!(location, VarLocation::Reg(register) if self.converting.contains(&register))
        };
        if let [(piece, location)] = *known
            && piece.offset == 0
            && (is_float || !is_converted(piece, location))
            && size.is_none_or(|size| u64::from(piece.size) >= size)
        {
            return self.locate(location, &mut out).map(|()| out);
        }
        let (size, mut done) = (size?, 0);
        for &(piece, location) in known {
            let start = u64::from(piece.offset);
            let end = size.min(start + u64::from(piece.size));
            if done <= start
                && start < end
                && !is_converted(piece, location)
                && self.locate(location, &mut Expression::new()).is_some()
            {
                if done < start {
                    out.op_piece(start - done);
                }
                self.locate(location, &mut out)?;
                out.op_piece(end - start);
                done = end;
            }
        }
        if done < size {
            out.op_piece(size - done);
        }
        (done > 0).then_some(out)
    }

    fn locate(&self, location: VarLocation, out: &mut Expression) -> Option<()> {
        match location {
            VarLocation::Reg(register) => out.op_reg(Register(register)),
            VarLocation::At(steps) => self.compute(steps, out)?,
            VarLocation::Value(steps) => {
                self.compute(steps, out)?;
                out.op(dw::DW_OP_stack_value);
            }
        }
        Some(())
    }

    /// Fails if the steps need a symbol that the object does not define.
    pub fn expression(&self, steps: Steps) -> Option<Expression> {
        let mut out = Expression::new();
        self.compute(steps, &mut out).map(|()| out)
    }

    fn compute(&self, steps: Steps, out: &mut Expression) -> Option<()> {
        let float = |size: u8| self.floats.map(|types| if size == 4 { types.single } else { types.double });
        for &step in self.function.var_locs.steps(steps) {
            match step {
                Step::Reg(register, offset) => out.op_breg(Register(register), offset.into()),
                Step::EntryValue(number) => out.op_entry_value(register(number)),
                Step::Const(value) if value < 0 => out.op_consts(value),
                Step::Const(value) => out.op_constu(value as u64),
                Step::Symbol(index) => {
                    out.op_addr(Address::Symbol { symbol: self.function.symbols[index as usize].1?, addend: 0 });
                }
                Step::Load => out.op_deref(),
                Step::FloatReg(register, size) => out.op_regval_type(Register(register), float(size)?),
                Step::ToFloat(size) => out.op_convert(Some(float(size)?)),
                Step::ToWord => out.op_convert(None),
                Step::Add => out.op(dw::DW_OP_plus),
                Step::Sub => out.op(dw::DW_OP_minus),
                Step::Mul => out.op(dw::DW_OP_mul),
                Step::Div => out.op(dw::DW_OP_div),
                Step::And => out.op(dw::DW_OP_and),
                Step::Or => out.op(dw::DW_OP_or),
                Step::Xor => out.op(dw::DW_OP_xor),
                Step::Shl => out.op(dw::DW_OP_shl),
                Step::Shr => out.op(dw::DW_OP_shr),
                Step::Sar => out.op(dw::DW_OP_shra),
                Step::Neg => out.op(dw::DW_OP_neg),
                Step::Not => out.op(dw::DW_OP_not),
                Step::Eq => out.op(dw::DW_OP_eq),
                Step::Ne => out.op(dw::DW_OP_ne),
                Step::Lt => out.op(dw::DW_OP_lt),
                Step::Ge => out.op(dw::DW_OP_ge),
                Step::Gt => out.op(dw::DW_OP_gt),
                Step::Le => out.op(dw::DW_OP_le),
            }
        }
        Some(())
    }
}

pub fn register(number: u16) -> Expression {
    let mut out = Expression::new();
    out.op_reg(Register(number));
    out
}

/// Cuts the ranges of one variable wherever any begins or ends, and visits the parts in order.
fn join_pieces(ranges: &[VarRange], mut visit: impl FnMut(Span, &[(Piece, VarLocation)])) {
    if ranges[0].piece == ranges[ranges.len() - 1].piece {
        return ranges.iter().for_each(|range| visit((range.start, range.end), &[(range.piece, range.location)]));
    }
    let mut events: Vec<_> = ranges.iter().flat_map(|at| [(at.start, true, at), (at.end, false, at)]).collect();
    events.sort_unstable_by_key(|&(offset, begins, range)| (offset, begins, range.piece));
    let (mut known, mut since) = (Known::new(), 0);
    for (offset, begins, range) in events {
        if since < offset && !known.is_empty() {
            visit((since, offset), &known);
        }
        since = offset;
        match known.binary_search_by_key(&range.piece, |known| known.0) {
            Err(index) if begins => known.insert(index, (range.piece, range.location)),
            Ok(index) if !begins => _ = known.remove(index),
            _ => {}
        }
    }
}

/// Nobody looks for a variable outside its scope, so a stretch there is dropped, and a gap there is bridged.
fn add_stretch(stretches: &mut Vec<(Span, Known)>, scope: &[Span], span: Span, known: &[(Piece, VarLocation)]) {
    let is_in_scope = |(start, end): Span| {
        start < end && scope.get(scope.partition_point(|span| span.1 <= start)).is_some_and(|span| span.0 < end)
    };
    match stretches.last_mut() {
        _ if !is_in_scope(span) => {}
        Some((last, same)) if same[..] == *known && !is_in_scope((last.1, span.0)) => last.1 = span.1,
        _ => stretches.push((span, known.into())),
    }
}
