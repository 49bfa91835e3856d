//! Builds the loads and stores of a transfer. Streams are separated and merged by shuffles, in halves where they can be.

use weir_ir::{Lanes, SymbolRef, Type, Value, ValueData, op};

use super::{
    Refusal,
    stage::Stage,
    transfers::{Shape, Transfer},
};
use crate::legalize::{Fold, chosen_bits};

/// What a shuffle costs from which on a few regular ones for each lane's bit are cheaper.
const COSTLY_PERMUTATION: u32 = 4;

impl<'a> Stage<'a> {
    pub fn transfer(&mut self, transfer: &Transfer) -> Result<(), Refusal> {
        let stride = self.transfers.arrays[transfer.array].stride;
        let first = transfer.members[0].1;
        self.has_stored |= transfer.is_store;
        match transfer.shape {
            Shape::Streams(count) => {
                let stride = stride.expect("streams have a stride");
                // The vector starts at its lowest address, which is that of the last iteration if they fall.
                let offset = transfer.offset + stride.min(0) * i64::from(self.lanes - 1);
                let is_reversed = (stride < 0) != self.plan.is_backwards;
                match transfer.is_store {
                    true => self.store_streams(transfer, offset, is_reversed)?,
                    false => self.load_streams(transfer, count, offset, is_reversed)?,
                }
            }
            Shape::Fixed if self.plan.body.stride(self.b.f, first).is_some() => {}
            Shape::Fixed => {
                let pointer = self.pointer(transfer.array);
                let scalar = self.access(transfer, lane_type(transfer), &[pointer], transfer.offset);
                let vector = self.b.splat(scalar, self.lanes);
                self.define(first, vector);
            }
            Shape::Scattered if transfer.is_store => {
                let (vector, pointer) = (self.whole(first)?, self.pointer(transfer.array));
                for lane in 0..self.lanes {
                    let scalar = self.b.extract(vector, lane);
                    self.access(
                        transfer,
                        Type::MEM,
                        &[pointer, scalar],
                        transfer.offset + stride.unwrap_or(0) * i64::from(lane),
                    );
                }
            }
            Shape::Scattered => {
                let mut lanes = Lanes::new();
                for lane in 0..self.lanes {
                    let (pointer, distance) = match stride {
                        Some(stride) => (self.pointer(transfer.array), stride * i64::from(lane)),
                        None => (self.in_lane(self.transfers.arrays[transfer.array].pointer, lane)?, 0),
                    };
                    lanes.push(self.access(transfer, lane_type(transfer), &[pointer], transfer.offset + distance));
                }
                let vector = self.b.make_vector(&lanes);
                self.define(first, vector);
            }
        }
        Ok(())
    }

    fn define(&mut self, load: Value, vector: Value) {
        self.vectors.insert((load, self.b.f[load].ty.bits()), vector);
    }

    /// `args` start with the pointer of an array in this round's first iteration, unless the array has no stride.
    fn access(&mut self, transfer: &Transfer, ty: Type, args: &[Value], offset: i64) -> Value {
        let stride = self.transfers.arrays[transfer.array].stride.unwrap_or(0);
        let (op, skipped) = (if transfer.is_store { op::Store } else { op::Load }, i64::from(self.copy * self.lanes));
        let align = transfer.align.at_offset(stride);
        self.b.add(ValueData::new(op, ty).with_aux(offset + stride * skipped).with_access(align, transfer.tag), args)
    }

    /// One lane of an address. Its invariant base and its scale stay scalar, where they cost nothing.
    fn in_lane(&mut self, value: Value, lane: u32) -> Result<Value, Refusal> {
        let data = self.b.f[value];
        if self.plan.body.stride(self.b.f, value) == Some(0) {
            Ok(self.plan.prelude.first(self.b.f, &self.plan.body, value))
        } else if let Some((transfer, stream)) = self.reloadable(value) {
            let (pointer, stride) =
                (self.pointer(transfer.array), self.transfers.arrays[transfer.array].stride.unwrap_or(0));
            let offset = transfer.offset + i64::from(stream * transfer.ty.bytes()) + stride * i64::from(lane);
            Ok(self.access(transfer, data.ty, &[pointer], offset))
        } else if matches!(data.op, op::PtrAdd | op::Shl | op::Zext | op::Sext) {
            let args = Lanes::from_slice(self.b.f.args(value));
            let args = args.into_iter().map(|arg| self.in_lane(arg, lane)).collect::<Result<Lanes, _>>()?;
            Ok(self.b.add(data, &args))
        } else {
            let vector = self.whole(value)?;
            let scalar = self.b.extract(vector, lane);
            Ok(self.b.bitcast(scalar, data.ty))
        }
    }

    /// The transfer and the stream of `load`, if one lane can be loaded again, which is quicker than extracting it.
    fn reloadable(&self, load: Value) -> Option<(&'a Transfer, u32)> {
        let is_plain = |it: &&Transfer| matches!(it.shape, Shape::Streams(_)) && !it.is_store && it.condition.is_none();
        let mut plain = self.transfers.all.iter().filter(is_plain).filter(|_| !self.has_stored);
        plain.find_map(|transfer| Some((transfer, transfer.members.iter().find(|member| member.1 == load)?.0)))
    }

    fn load_streams(&mut self, transfer: &Transfer, count: u32, offset: i64, is_reversed: bool) -> Result<(), Refusal> {
        let (lanes, ty, pointer) = (self.lanes, self.vector_of(transfer.ty), self.pointer(transfer.array));
        if let Some(condition) = transfer.condition {
            let loaded = self.masked(transfer, offset, condition, is_reversed, None)?;
            let loaded = self.ordered(loaded, is_reversed);
            self.define(transfer.members[0].1, loaded);
            return Ok(());
        }
        // The last piece starts early, so that it ends at an element which the last iteration reads.
        let unread = count - 1 - transfer.members.iter().map(|member| member.0).max().unwrap_or(0);
        if unread >= lanes {
            return Err("its accesses are too far apart");
        }
        let mut pieces = Lanes::new();
        for piece in 0..count {
            let early = if piece == count - 1 { unread } else { 0 };
            let start = offset + i64::from((piece * lanes - early) * transfer.ty.bytes());
            let loaded = self.access(transfer, ty, &[pointer], start);
            let picks = (early..early + lanes).map(|lane| (lane < lanes).then_some(lane));
            pieces.push(if early > 0 { self.b.shuffle(loaded, loaded, picks) } else { loaded });
        }
        let wanted: Lanes<u32> = transfer.members.iter().map(|member| member.0).collect();
        for (&(_, load), vector) in transfer.members.iter().zip(self.separated(&pieces, &wanted)) {
            let vector = self.ordered(vector, is_reversed);
            self.define(load, vector);
        }
        Ok(())
    }

    /// The `wanted` ones of the streams that alternate in `pieces`, which are as many as the streams.
    fn separated(&mut self, pieces: &[Value], wanted: &[u32]) -> Lanes {
        let (count, lanes) = (pieces.len() as u32, self.lanes);
        if count % 2 == 1 {
            if count > 1 && self.permutes_only_halves_well(pieces[0]) {
                // The low halves get the first iterations and the high ones the rest, so no lane changes its half.
                let sorted: Lanes = (0..count).map(|piece| self.halves_of(pieces, [piece, count + piece])).collect();
                let half = lanes / 2;
                let place = |element: u32, lane: u32| element / half * lanes + lane / half * half + element % half;
                let stream = |&stream: &u32| self.picked(&sorted, |lane| place(lane % half * count + stream, lane));
                return wanted.iter().map(stream).collect();
            } else if count > 1 && !self.permutes_well(self.b.f[pieces[0]].ty) {
                // Each round doubles every lane's place, modulo the last place. In the end that sorts them by stream.
                let streams = (0..lanes.ilog2()).fold(Lanes::from_slice(pieces), |all, _| self.halves_zipped(&all));
                return wanted.iter().map(|&stream| streams[stream as usize]).collect();
            }
            return wanted.iter().map(|&stream| self.picked(pieces, |lane| lane * count + stream)).collect();
        }
        let mut halves = [0, 1].map(|parity| {
            let inner: Lanes<u32> = wanted.iter().filter(|&&it| it % 2 == parity).map(|it| it / 2).collect();
            if inner.is_empty() {
                return Lanes::new().into_iter();
            }
            let picks = || (0..lanes).map(|lane| Some(2 * lane + parity));
            let half: Lanes = pieces.chunks(2).map(|pair| self.b.shuffle(pair[0], pair[1], picks())).collect();
            self.separated(&half, &inner).into_iter()
        });
        wanted.iter().filter_map(|&it| halves[it as usize % 2].next()).collect()
    }

    fn permutes_only_halves_well(&self, vector: Value) -> bool {
        let ty = self.b.f[vector].ty;
        ty.bits() == chosen_bits(self.b.f)
            && !self.permutes_well(ty)
            && self.permutes_well(ty.with_lanes(self.lanes / 2))
    }

    /// A vector of two halves of `pieces`, counting through all.
    fn halves_of(&mut self, pieces: &[Value], [low, high]: [u32; 2]) -> Value {
        let half = self.lanes / 2;
        let picks = [low % 2, 2 + high % 2].into_iter().flat_map(|which| which * half..(which + 1) * half);
        self.b.shuffle(pieces[low as usize / 2], pieces[high as usize / 2], picks.map(Some))
    }

    fn permutes_well(&self, ty: Type) -> bool {
        self.b.f.target.isa.vector_cost(self.b.f, op::VShuffle, ty) < COSTLY_PERMUTATION
    }

    /// The lanes of the first half of `pieces`, alternating with those of the second.
    fn halves_zipped(&mut self, pieces: &[Value]) -> Lanes {
        let (count, lanes) = (pieces.len(), self.lanes);
        let piece = |first: usize| {
            let sides = [first, first + count].map(|half| (pieces[half / 2], half as u32 % 2 * lanes / 2));
            // Both must be the same half, for the instruction that zips.
            let moved =
                (0..lanes).map(|at| Some(at).filter(|at| (at & (lanes / 2)) == sides[0].1).map(|at| at ^ (lanes / 2)));
            let second = self.b.shuffle(sides[1].0, sides[1].0, moved);
            self.b.shuffle(sides[0].0, second, (0..lanes).map(|at| Some(at % 2 * lanes + sides[0].1 + at / 2)))
        };
        (0..count).map(piece).collect()
    }

    /// A vector whose lanes are those that `place` names, counting through all `pieces`.
    fn picked(&mut self, pieces: &[Value], place: impl Fn(u32) -> u32) -> Value {
        let lanes = self.lanes;
        (1..).zip(&pieces[1..]).fold(pieces[0], |so_far, (index, &piece)| {
            let pick = |lane: u32| match place(lane) / lanes {
                from if from == index => Some(lanes + place(lane) % lanes),
                from if from < index => Some(if index == 1 { place(lane) } else { lane }),
                _ => None,
            };
            self.b.shuffle(so_far, piece, (0..lanes).map(pick))
        })
    }

    /// One vector with the lanes of all `pieces`.
    fn joined(&mut self, pieces: &[Value]) -> Value {
        pieces[1..].iter().fold(pieces[0], |all, &piece| {
            let [had, more] = [all, piece].map(|it| self.b.f[it].ty.lanes());
            let padded = (0..had).map(|lane| (lane < more).then_some(lane));
            let piece = if had == more { piece } else { self.b.shuffle(piece, piece, padded) };
            self.b.shuffle(all, piece, (0..had + more).map(Some))
        })
    }

    fn store_streams(&mut self, transfer: &Transfer, offset: i64, is_reversed: bool) -> Result<(), Refusal> {
        let mut streams = Lanes::new();
        for &(_, value) in &transfer.members {
            let vector = self.whole(value)?;
            streams.push(self.ordered(vector, is_reversed));
        }
        if let Some(condition) = transfer.condition {
            return self.masked(transfer, offset, condition, is_reversed, Some(streams[0])).map(drop);
        }
        let (pointer, size) = (self.pointer(transfer.array), i64::from(self.lanes * transfer.ty.bytes()));
        for (index, piece) in (0..).zip(self.merged(&streams)) {
            self.access(transfer, Type::MEM, &[pointer, piece], offset + index * size);
        }
        Ok(())
    }

    /// The pieces in which `streams` alternate.
    fn merged(&mut self, streams: &[Value]) -> Lanes {
        let (count, lanes) = (streams.len() as u32, self.lanes);
        if count % 2 == 1 {
            let place = |at: u32| at % count * lanes + at / count;
            if count == 1 || !self.permutes_only_halves_well(streams[0]) {
                return (0..count).map(|piece| self.picked(streams, |lane| place(piece * lanes + lane))).collect();
            }
            // The low halves and the high ones are merged apart, and then put in the order of memory.
            let half = lanes / 2;
            let in_halves =
                |piece: u32| self.picked(streams, |lane| place(piece * half + lane % half) + lane / half * half);
            let sorted: Lanes = (0..count).map(in_halves).collect();
            let found = |wanted: u32| wanted % count * 2 + wanted / count;
            return (0..count).map(|piece| self.halves_of(&sorted, [2 * piece, 2 * piece + 1].map(found))).collect();
        }
        let [even, odd] =
            [0, 1].map(|parity| self.merged(&streams[parity..].iter().copied().step_by(2).collect::<Lanes>()));
        let picks = |half: u32| (half * lanes..(half + 1) * lanes).map(move |at| Some(at % 2 * lanes + at / 2));
        even.into_iter().zip(odd).flat_map(|(x, y)| [0, 1].map(|half| self.b.shuffle(x, y, picks(half)))).collect()
    }

    fn ordered(&mut self, vector: Value, is_reversed: bool) -> Value {
        if is_reversed { self.b.shuffle(vector, vector, (0..self.lanes).rev().map(Some)) } else { vector }
    }

    /// Loads or stores the lanes for which `condition` holds, one register at a time.
    fn masked(
        &mut self,
        transfer: &Transfer,
        offset: i64,
        condition: Value,
        is_reversed: bool,
        stored: Option<Value>,
    ) -> Result<Value, Refusal> {
        let (ty, pointer) = (self.vector_of(transfer.ty), self.pointer(transfer.array));
        if ty.bits() < 128 {
            return Err("a masked access would not fill a register");
        }
        let name = self.b.f.target.isa.masked_access(self.b.f, transfer.ty, transfer.is_store);
        let symbol = self.b.f.add_symbol(SymbolRef::Named(name.expect("the transfer was checked").into()));
        let mask = self.mask_of_width(condition, transfer.ty.bits())?;
        let (mask, each) =
            (self.ordered(mask, is_reversed), self.lanes.min(chosen_bits(self.b.f) / transfer.ty.bits()));
        let skipped = self.transfers.arrays[transfer.array].stride.unwrap_or(0) * i64::from(self.copy * self.lanes);
        let mut loaded = Lanes::new();
        for first in (0..self.lanes).step_by(each as usize) {
            let mut args =
                Lanes::from_slice(&[self.b.offset(pointer, offset + skipped + i64::from(first * transfer.ty.bytes()))]);
            args.extend(
                [mask].into_iter().chain(stored).map(|it| self.b.shuffle(it, it, (first..first + each).map(Some))),
            );
            let access = self.b.add(ValueData::new(op::IntrinsicEffect, Type::MEM).with_ref(symbol), &args);
            loaded.extend(stored.is_none().then(|| self.b.result(access, 0, ty.with_lanes(each))));
        }
        Ok(stored.unwrap_or_else(|| self.joined(&loaded)))
    }

    /// The pointer of an array with a stride, in the first iteration of this round. Arrays of one stride share a counter,
    /// unless their accesses can step pointers of their own.
    fn pointer(&mut self, array: usize) -> Value {
        if let Some(&pointer) = self.pointers.get(&array) {
            return pointer;
        }
        let (own, stride) = (self.transfers.arrays[array].pointer, self.transfers.arrays[array].stride.unwrap_or(0));
        let mut pointer = self.plan.prelude.first(self.b.f, &self.plan.body, own);
        if stride != 0 && self.repeats && self.b.f.target.isa.accesses_vector_pairs() {
            let (from, b) = (self.from, &mut self.before_loop());
            let distance = b.calc_const(op::Mul, from, stride);
            let start = b.binary(op::PtrAdd, pointer, distance);
            pointer = self.carry(start);
            self.stepped.push((stride, pointer));
        } else if stride != 0 {
            let distance = self.distance(stride);
            pointer = self.b.binary(op::PtrAdd, pointer, distance);
        }
        *self.pointers.entry(array).or_insert(pointer)
    }

    /// `stride` times the number of this round's first iteration.
    pub fn distance(&mut self, stride: i64) -> Value {
        if let Some(&(_, distance)) = self.distances.iter().find(|known| known.0 == stride) {
            return distance;
        }
        let from = self.from;
        let start = self.before_loop().calc_const(op::Mul, from, stride);
        let distance = self.carry(start);
        self.distances.push((stride, distance));
        distance
    }
}

fn lane_type(transfer: &Transfer) -> Type {
    if transfer.ty.is_ptr() { Type::int(transfer.ty.bits()) } else { transfer.ty }
}
