//! Groups a loop's loads and stores into transfers, each of which becomes one access of several iterations.
//!
//! ```text
//! x = rgb[3i]; y = rgb[3i + 2]        one load of 3 streams, of which two are used, where `x` was loaded
//! if (c) out[i] = x; else out[i] = y  one store of `c ? x : y`, where `y` was stored
//! ```

use smallvec::{SmallVec, smallvec};
use weir_ir::{Align, Function, Type, Value, op};

use super::{Refusal, body::Body, paths::PathSet};
use crate::{
    analysis::{
        alias::{Aliases, Location, accessed_type},
        linear::Linear,
    },
    opt::lanewise::is_lane,
};

/// With more elements to an iteration, shuffles cost more than accessing each lane.
const MAX_STREAMS: i64 = 8;
/// Offsets and strides up to this cannot overflow when lanes multiply them.
const MAX_DISTANCE: u64 = 1 << 30;

/// The accesses whose addresses differ by constants.
pub struct Array {
    /// Their offsets count from this pointer.
    pub pointer: Value,
    /// There is none if the address does not grow evenly.
    pub stride: Option<i64>,
    address: Linear,
}

/// Where an access of the body is.
#[derive(Clone, Copy)]
pub struct Element {
    pub array: usize,
    pub offset: i64,
    pub size: i64,
    pub is_store: bool,
    /// When it happens in the vector loop: the number of the access at which its transfer is done.
    pub turn: usize,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Shape {
    /// An iteration has this many neighbouring elements, and the next iteration's come directly after or before them.
    Streams(u32),
    /// Each lane is accessed by itself.
    Scattered,
    /// Every iteration loads the same bytes.
    Fixed,
}

pub struct Transfer {
    pub array: usize,
    /// That of the first stream.
    pub offset: i64,
    pub ty: Type,
    pub is_store: bool,
    pub shape: Shape,
    pub align: Align,
    pub tag: u16,
    /// Each has the number of its stream, and the load or the stored value.
    pub members: SmallVec<[(u32, Value); 4]>,
    /// Lanes for which it does not hold must not be accessed.
    pub condition: Option<Value>,
}

pub struct Transfers {
    pub arrays: Vec<Array>,
    /// For each access of the body.
    pub elements: Vec<Element>,
    /// In the order in which they are done.
    pub all: Vec<Transfer>,
}

impl Transfers {
    pub fn new(f: &mut Function, body: &mut Body, aliases: &Aliases) -> Result<Self, Refusal> {
        let mut this = Self { arrays: Vec::new(), elements: Vec::new(), all: Vec::new() };
        (0..body.accesses.len()).try_for_each(|index| this.locate(f, body, index))?;
        let (mut is_taken, mut turns) = (vec![false; this.elements.len()], Vec::new());
        for index in 0..is_taken.len() {
            if is_taken[index] {
                continue;
            }
            let (shape, group) = this.group(f, body, aliases, index, &is_taken);
            let turn = if this.elements[index].is_store { group[group.len() - 1] } else { index };
            for &member in &group {
                (is_taken[member], this.elements[member].turn) = (true, turn);
            }
            turns.push((turn, this.transfer(f, body, aliases, shape, &group)?));
        }
        turns.sort_by_key(|entry| entry.0);
        this.all = turns.into_iter().map(|entry| entry.1).collect();
        Ok(this)
    }

    fn locate(&mut self, f: &Function, body: &Body, turn: usize) -> Result<(), Refusal> {
        let access = body.accesses[turn].copy;
        let (pointer, ty, is_store) = (f.arg(access, 0), accessed_type(f, access), f[access].op == op::Store);
        let is_near = |distance: &i64| distance.unsigned_abs() <= MAX_DISTANCE;
        let (stride, address) = (body.stride(f, pointer), Linear::accessed(f, access));
        match stride {
            _ if !is_lane(ty) => return Err("it accesses a type that fits no lane"),
            None if is_store => return Err("it stores to addresses that do not grow evenly"),
            Some(0) if is_store => return Err("it stores to one place in each iteration"),
            _ if !stride.iter().chain([&f[access].aux]).all(is_near) => return Err("its accesses are too far apart"),
            _ => {}
        }
        let offset_in =
            |array: &Array| address.above(&array.address).filter(|it| is_near(it) && array.stride == stride);
        let known = self.arrays.iter().enumerate().find_map(|(array, it)| Some((array, offset_in(it)?)));
        let (array, offset) = known.unwrap_or_else(|| {
            self.arrays.push(Array { pointer, stride, address: Linear::of(f, pointer) });
            (self.arrays.len() - 1, f[access].aux)
        });
        self.elements.push(Element { array, offset, size: ty.bytes().into(), is_store, turn });
        Ok(())
    }

    /// The accesses that share a transfer with `leader`, which is the first of them.
    fn group(
        &self,
        f: &Function,
        body: &Body,
        aliases: &Aliases,
        leader: usize,
        is_taken: &[bool],
    ) -> (Shape, Vec<usize>) {
        let (own, ty) = (self.elements[leader], |index: usize| accessed_type(f, body.accesses[index].copy));
        let alike = (leader..is_taken.len()).filter(|&index| {
            let other = self.elements[index];
            !is_taken[index] && (other.array, other.is_store, ty(index)) == (own.array, own.is_store, ty(leader))
        });
        // Stores to one place merge, unless the later one is sure to happen and so needs no mask.
        let is_sure = body.accesses[leader].paths == body.paths.all;
        let merges =
            |&index: &usize| index == leader || own.is_store && !is_sure && self.elements[index].offset == own.offset;
        let alone = alike.clone().filter(merges).collect();
        let stride = match self.arrays[own.array].stride {
            Some(0) => return (Shape::Fixed, alone),
            Some(stride) if stride % own.size == 0 && stride.abs() <= MAX_STREAMS * own.size => stride.abs(),
            _ => return (Shape::Scattered, alone),
        };
        if stride == own.size {
            return (Shape::Streams(1), alone);
        }
        let (mut group, mut span) = (Vec::new(), own.offset..=own.offset);
        for index in alike.filter(|&index| self.is_unconditional(f, body, aliases, index)) {
            let offset = self.elements[index].offset;
            let wider = offset.min(*span.start())..=offset.max(*span.end());
            if (offset - own.offset) % own.size == 0 && wider.end() - wider.start() < stride {
                group.push(index);
                span = wider;
            }
        }
        let is_stored = |offset: i64| group.iter().any(|&index| self.elements[index].offset == offset);
        let is_whole = || (0..stride).step_by(own.size as usize).all(|gap| is_stored(span.start() + gap));
        // A single stream out of many is cheaper lane by lane.
        let is_dense = stride / own.size <= 4 * group.len() as i64;
        let must_be_whole = own.is_store || f.attributes.probes.watch_accesses();
        match group.first() == Some(&leader) && if must_be_whole { is_whole() } else { is_dense } {
            true => (Shape::Streams((stride / own.size) as u32), group),
            false => (Shape::Scattered, alone),
        }
    }

    /// Whether each iteration stores to the bytes of this store, or may read those of this load.
    fn is_unconditional(&self, f: &Function, body: &Body, aliases: &Aliases, index: usize) -> bool {
        let own = self.elements[index];
        let is_same = |other: &Element| (other.array, other.offset, other.size) == (own.array, own.offset, own.size);
        let same =
            self.elements.iter().zip(&body.accesses).filter(|(it, _)| is_same(it) && it.is_store >= own.is_store);
        same.fold(0, |paths, (_, access)| paths | access.paths) == body.paths.all
            || !own.is_store && aliases.is_always_readable(f, &Location::of(f, body.accesses[index].original))
    }

    fn transfer(
        &self,
        f: &mut Function,
        body: &mut Body,
        aliases: &Aliases,
        shape: Shape,
        group: &[usize],
    ) -> Result<Transfer, Refusal> {
        let (Element { array, size, is_store, .. }, leader) = (self.elements[group[0]], body.accesses[group[0]]);
        let offset = group.iter().map(|&index| self.elements[index].offset).min().unwrap_or(0);
        let stream = |index: usize| ((self.elements[index].offset - offset) / size) as u32;
        let copies: SmallVec<[Value; 4]> = group.iter().map(|&index| body.accesses[index].copy).collect();
        let mut members: SmallVec<[(u32, Value); 4]> = smallvec![];
        let mut needed = body.paths.all;
        if is_store {
            for number in 0..=group.iter().map(|&index| stream(index)).max().unwrap_or(0) {
                let (paths, value) =
                    last_stored(f, body, group.iter().copied().filter(|&index| stream(index) == number));
                members.push((number, value));
                needed &= paths;
            }
        } else {
            members.extend(group.iter().zip(&copies).map(|(&index, &load)| (stream(index), load)));
            if !self.is_unconditional(f, body, aliases, group[0]) {
                needed = leader.paths;
            }
        }
        let (ty, condition) =
            (accessed_type(f, leader.copy), (needed != body.paths.all).then(|| body.condition(f, needed)));
        let can_mask = shape == Shape::Streams(1) && f.target.isa.masked_access(f, ty, is_store).is_some();
        if condition.is_some() && f.attributes.probes.watch_accesses() {
            return Err("only some iterations make an access, which a sanitizer must see");
        }
        if condition.is_some() && !can_mask {
            return Err("only some iterations make an access, and the CPU cannot mask it");
        }
        let align = copies.iter().map(|&copy| f[copy].align).min().unwrap_or(Align::BYTE).at_offset(size);
        // A tag speaks for one element, and a load of several streams also reads those between.
        let is_one_kind = matches!(shape, Shape::Streams(1) | Shape::Scattered | Shape::Fixed) && copies.len() == 1;
        let tag = if is_one_kind { f[leader.copy].tag } else { 0 };
        Ok(Transfer { array, offset, ty, is_store, shape, align, tag, members, condition })
    }
}

/// The paths on which any of some stores to one place happens, and the value that the last of them leaves.
fn last_stored(f: &mut Function, body: &mut Body, stores: impl DoubleEndedIterator<Item = usize>) -> (PathSet, Value) {
    let (mut covered, mut options) = (0, Vec::new());
    for access in stores.rev().map(|index| body.accesses[index]) {
        options.push((access.paths & !covered, f.arg(access.copy, 1)));
        covered |= access.paths;
    }
    (covered, body.choose(f, &options))
}
