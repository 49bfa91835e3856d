//! Shuffles, as picks of bytes from two registers.
//!
//! Most instructions work on each half of a 256-bit register alike, so one search serves both widths. It tries the
//! patterns that one instruction has, and then divides the problem: by half, by operand, and bytes into words.

use weir_ir::{Op, Type, Value, op as generic};

use super::{Bytes, Selector, XMM};
use crate::lowering::uncast;

/// For each byte, which byte of the operands it is, counting through both. Nothing means that any will do.
pub type Picks = [Option<u8>];

/// The same picks for units of `size` bytes, if they move whole units.
pub fn in_units(picks: &Picks, size: u8) -> Option<Bytes<Option<u8>>> {
    let unit = |bytes: &Picks| {
        let unit = bytes.iter().flatten().next().map(|pick| pick / size);
        (0..)
            .zip(bytes)
            .all(|(at, pick)| pick.is_none_or(|pick| Some(pick) == unit.map(|it| it * size + at)))
            .then_some(unit)
    };
    picks.chunks(size.into()).map(unit).collect()
}

pub fn follows(picks: &Picks, pattern: impl Fn(u8) -> u8) -> bool {
    (0..).zip(picks).all(|(at, pick)| pick.is_none_or(|pick| pick == pattern(at)))
}

pub fn mapped(picks: &Picks, change: impl Fn(u8, u8) -> Option<u8>) -> Bytes<Option<u8>> {
    (0..).zip(picks).map(|(at, pick)| pick.and_then(|pick| change(at, pick))).collect()
}

/// The immediate that picks four units, each of four.
pub fn selector(units: &Picks) -> u8 {
    (0..).zip(units).fold(0, |bits, (at, unit)| bits | (unit.unwrap_or(at) % 4) << (2 * at))
}

impl Selector<'_, '_> {
    /// The operands have one width. The result may have another.
    pub(super) fn shuffle(&mut self, operands: [Value; 2], picks: &Picks) -> Value {
        let (ty, size) = (self.cx.ty(operands[0]), self.cx.ty(operands[0]).bytes() as u8);
        let picks = &mapped(picks, |_, pick| Some(if operands[0] == operands[1] { pick % size } else { pick }));
        if size == 64 || picks.len() == 64 {
            return self.wide_shuffle(operands, picks);
        } else if (size, picks.len()) == (16, 16) {
            return self.within_halves(operands, picks);
        }
        if (size, picks.len()) == (32, 32)
            && let Some(shuffled) = self.whole_registers(ty, operands, picks)
        {
            return shuffled;
        }
        let mut quarters = [None; 4];
        let mut half = |this: &mut Self, picks: &Picks| {
            let mut used: Bytes = picks.iter().flatten().map(|pick| pick / 16).collect();
            used.sort_unstable();
            used.dedup();
            let mut merged = None;
            for pair in used.chunks(2) {
                let ends = [pair[0], pair[pair.len() - 1]];
                let sources = ends.map(|at| {
                    let (operand, which) = (operands[usize::from(at * 16 / size)], (at * 16 % size / 16).into());
                    *quarters[usize::from(at)].get_or_insert_with(|| this.part(operand, 16, which))
                });
                let side = |pick: u8| ends.iter().position(|&at| at == pick / 16).map(|side| side as u8 * 16);
                let part = this.within_halves(sources, &mapped(picks, |_, pick| Some(side(pick)? + pick % 16)));
                let blend = mapped(picks, |at, pick| Some(at + side(pick).map_or(0, |_| 16)));
                merged = Some(merged.map_or(part, |first| this.within_halves([first, part], &blend)));
            }
            merged.unwrap_or_else(|| this.cx.f.make_const(XMM, 0))
        };
        let (low, rest) = (half(self, &picks[..16]), &picks[16..]);
        if rest.iter().all(Option::is_none) {
            return self.cast(low, XMM.with_lanes(picks.len() as u32 / 8));
        }
        let high = if *rest == picks[..16] { low } else { half(self, rest) };
        self.join(low, high)
    }

    fn whole_registers(&mut self, ty: Type, operands: [Value; 2], picks: &Picks) -> Option<Value> {
        if let Some(side) = (0..2).find(|side| follows(picks, |at| at + 32 * side)) {
            return Some(operands[usize::from(side)]);
        }
        if let Some(halves) = in_units(picks, 16) {
            return Some(self.named("vperm2f128", ty, &operands, halves[0].unwrap_or(0) | halves[1].unwrap_or(0) << 4));
        }
        if !self.cx.f.attributes.has_feature("avx2") {
            return None;
        }
        if let Some(common) = common_to_halves(picks) {
            return Some(self.within_halves(operands, &common));
        }
        let stays = (0..).zip(picks).all(|(at, pick)| pick.is_none_or(|pick| pick & 16 == at & 16));
        let is_of_one =
            picks.iter().flatten().all(|pick| pick / 32 == picks.iter().flatten().next().map_or(0, |it| it / 32));
        if !(is_of_one && in_units(picks, 4).is_some())
            && let Some(shuffled) = self.around_quadwords(operands, picks)
        {
            return Some(shuffled);
        }
        let side = picks.iter().flatten().next()? / 32;
        let x = operands[usize::from(side)];
        if !is_of_one {
            in_units(picks, if stays { 1 } else { 4 })?;
            let sides = [0, 1].map(|side| {
                let own = mapped(picks, |_, pick| (pick / 32 == side).then_some(pick % 32));
                self.shuffle([operands[usize::from(side)]; 2], &own)
            });
            return Some(
                self.blend(sides, &picks.iter().map(|pick| pick.is_some_and(|pick| pick >= 32)).collect::<Bytes<_>>()),
            );
        }
        if let Some(units) = in_units(picks, 8) {
            return Some(self.unary("vpermq", x, selector(&units)));
        }
        if let Some(units) = in_units(picks, 4) {
            let indexes = self.constant(&units.iter().flat_map(|unit| [unit.unwrap_or(0), 0, 0, 0]).collect::<Bytes>());
            return Some(self.binary("vpermd", x, indexes));
        }
        stays.then(|| self.by_table(x, picks))
    }

    /// A shuffle within the halves, with quadwords exchanged after it or before it. That separates or merges lanes that
    /// alternate, and reverses them.
    fn around_quadwords(&mut self, [x, y]: [Value; 2], picks: &Picks) -> Option<Value> {
        for order in [[0, 2, 1, 3], [2, 3, 0, 1]] {
            // Each order is its own inverse.
            let moved = |at: u8| at / 32 * 32 + order[usize::from(at % 32 / 8)] * 8 + at % 8;
            let immediate = selector(&order.map(Some));
            let before: Bytes<_> = (0..32).map(|at| picks[usize::from(moved(at))]).collect();
            if let Some(common) = common_to_halves(&before) {
                let shuffled = self.within_halves([x, y], &common);
                return Some(self.unary("vpermq", shuffled, immediate));
            } else if let Some(common) = common_to_halves(&mapped(picks, |_, pick| Some(moved(pick)))) {
                let first = self.unary("vpermq", x, immediate);
                let second = if x == y { first } else { self.unary("vpermq", y, immediate) };
                return Some(self.within_halves([first, second], &common));
            }
        }
        None
    }

    /// The same 16 picks in each 128 bits of the operands.
    pub(super) fn within_halves(&mut self, [x, y]: [Value; 2], picks: &Picks) -> Value {
        let uses = |side: u8| picks.iter().flatten().any(|pick| pick / 16 == side);
        if x == y || !uses(0) || !uses(1) {
            return self.of_one(if uses(0) { x } else { y }, &mapped(picks, |_, pick| Some(pick % 16)));
        }
        let exchanged = mapped(picks, |_, pick| Some(pick ^ 16));
        if let Some(shuffled) = self.of_two([x, y], picks).or_else(|| self.of_two([y, x], &exchanged)) {
            return shuffled;
        }
        let own = |side: u8| mapped(picks, |_, pick| (pick / 16 == side).then_some(pick % 16));
        if let Some(units) = in_units(picks, 4) {
            // One operand has at most two units. Gather them, with those that share their halves, and place them.
            let pair = |this: &mut Self, units: &Picks| {
                let [first, second] = [0, 1].map(|at| units[at].or(units[1 - at]).unwrap_or(0));
                let sources = [first, second].map(|unit| if unit < 4 { x } else { y });
                match sources[0] == sources[1] {
                    true => (sources[0], [Some(first), Some(second)]),
                    false => (this.shufps(sources, &[Some(first), None, Some(second), None]), [Some(0), Some(2)]),
                }
            };
            let ((low, low_units), (high, high_units)) = (pair(self, &units[..2]), pair(self, &units[2..]));
            return self.shufps([low, high], &[low_units, high_units].concat());
        }
        if self.has("pshufb") {
            let [x, y] = [(x, 0), (y, 1)].map(|(it, side)| (!self.is_zero(it)).then(|| self.by_table(it, &own(side))));
            if let Some(merged) = x.into_iter().chain(y).reduce(|x, y| self.binary("por", x, y)) {
                return merged;
            }
        }
        let sides = [self.of_one(x, &own(0)), self.of_one(y, &own(1))];
        self.blend(sides, &picks.iter().map(|pick| pick.is_some_and(|pick| pick >= 16)).collect::<Bytes<_>>())
    }

    /// The patterns that have an instruction or an idiom, for operands in this order.
    fn of_two(&mut self, [x, y]: [Value; 2], picks: &Picks) -> Option<Value> {
        let (ty, is_zero) = (self.cx.ty(x), self.is_zero(y));
        // One byte of a zero is as good as another.
        let fits = |pattern: &dyn Fn(u8) -> u8| {
            let is_right = |at, pick: u8| pick == pattern(at) || is_zero && pick >= 16 && pattern(at) >= 16;
            (0..).zip(picks).all(|(at, pick)| pick.is_none_or(|pick| is_right(at, pick)))
        };
        if let Some(mnemonic) = unpacking(fits) {
            return Some(self.binary(&mnemonic, x, y));
        }
        let moves_bytes = self.row("psrldq", ty.bytes()).is_some();
        for count in (1..16).filter(|_| moves_bytes) {
            if is_zero && fits(&|at| at + count) {
                return Some(self.unary("psrldq", x, count));
            } else if is_zero && fits(&|at| at.checked_sub(count).unwrap_or(16)) {
                return Some(self.unary("pslldq", x, count));
            } else if fits(&|at| at + count) && self.has("palignr") {
                return Some(self.named("palignr", ty, &[y, x], count));
            }
        }
        let is_second: Bytes<_> = picks.iter().map(|pick| pick.is_some_and(|pick| pick >= 16)).collect();
        let stays = fits(&|at| at + 16 * u8::from(is_second[usize::from(at)]));
        if let Some(units) = in_units(picks, 4) {
            let are_from = |units: &Picks, side| units.iter().flatten().all(|unit| unit / 4 == side);
            if are_from(&units[..2], 0) && are_from(&units[2..], 1) {
                return Some(self.shufps([x, y], &units));
            } else if ty.bytes() == 16 && fits(&|at| if at < 4 { at + 16 } else { at }) {
                return Some(self.binary("movss", x, y));
            }
        }
        if stays && (is_zero || in_units(picks, 4).is_none() || self.has("pblendw")) {
            return Some(self.blend([x, y], &is_second));
        }
        self.low_parts([x, y], picks)
    }

    /// One byte of each word, or one word of each doubleword: the low ones or the high ones.
    fn low_parts(&mut self, operands: [Value; 2], picks: &Picks) -> Option<Value> {
        let kinds = [(1, 0), (1, 1), (2, 0), (2, 1)];
        let (size, half) =
            kinds.into_iter().find(|&(size, half)| follows(picks, |at| (at / size * 2 + half) * size + at % size))?;
        let lane = Type::int(16 * u32::from(size));
        // A pack saturates, so each part must be alone in its lane: extended by its sign, or else a byte with zeros.
        let is_signed = size == 2 || operands.iter().all(|&it| self.is_mask(it));
        let mut extended = |it: Value| match (size, half) {
            _ if is_signed && self.is_mask(it) => it,
            (1, 0) if self.is_shifted_by_half(it, generic::VShrBy, lane) => it,
            (2, 0) if self.is_shifted_by_half(it, generic::VSarBy, lane) => it,
            (1, 0) => self.low_bytes(it),
            (1, _) => self.unary("psrlw.i", it, 8),
            _ => {
                let raised = if half == 0 { self.unary("pslld.i", it, 16) } else { it };
                self.unary("psrad.i", raised, 16)
            }
        };
        let first = extended(operands[0]);
        let second = if operands[0] == operands[1] { first } else { extended(operands[1]) };
        let pack = if size == 2 {
            "packssdw"
        } else if is_signed {
            "packsswb"
        } else {
            "packuswb"
        };
        Some(self.binary(pack, first, second))
    }

    /// Whether all bits of each doubleword are the same.
    fn is_mask(&self, vector: Value) -> bool {
        let data = &self.cx.f[uncast(self.cx.f, vector)];
        matches!(data.op, generic::VCmp | generic::VFCmp) && data.ty.lane().bits() >= 32
    }

    fn is_shifted_by_half(&self, vector: Value, shift: Op, lane: Type) -> bool {
        let (f, value) = (&*self.cx.f, uncast(self.cx.f, vector));
        let counts = i64::from(lane.bits() / 2)..lane.bits().into();
        (f[value].op, f[value].ty.lane()) == (shift, lane)
            && f.constant(f.arg(value, 1)).is_some_and(|it| counts.contains(&it))
    }

    fn low_bytes(&mut self, words: Value) -> Value {
        let mask = self.cx.f.make_const(self.cx.ty(words).viewed_as(Type::I16), 0xff);
        self.binary("pand", words, mask)
    }

    fn of_one(&mut self, x: Value, picks: &Picks) -> Value {
        if follows(picks, |at| at) || self.is_zero(x) {
            return x;
        } else if let Some(units) = in_units(picks, 4) {
            return self.unary("pshufd", x, selector(&units));
        } else if let Some(mnemonic) = unpacking(|pattern| follows(picks, |at| pattern(at) % 16)) {
            return self.binary(&mnemonic, x, x);
        } else if let Some(count) = (1..16).find(|count| follows(picks, |at| at + count)) {
            return self.unary("psrldq", x, count);
        } else if self.has("pshufb") {
            return self.by_table(x, picks);
        } else if let Some(packed) = self.low_parts([x; 2], picks) {
            return packed;
        } else if let Some(words) = in_units(picks, 2) {
            return self.of_words(x, &words);
        }
        // The even bytes of the result and then the odd ones, as words.
        let parts = [self.low_bytes(x), self.unary("psrlw.i", x, 8)];
        let [even, odd] = [0, 1].map(|parity| {
            let word = |at: usize| picks[at & !1 | parity].map(|pick| pick % 2 * 16 + (pick & !1) + at as u8 % 2);
            self.within_halves(parts, &(0..16).map(word).collect::<Bytes<_>>())
        });
        let odd = self.unary("psllw.i", odd, 8);
        // A word that nothing picks is arbitrary.
        let even = if picks.contains(&None) { self.low_bytes(even) } else { even };
        self.binary("por", even, odd)
    }

    /// With SSE2 alone, in 128 bits.
    fn of_words(&mut self, x: Value, words: &Picks) -> Value {
        if let Some(word) = (0..4).find(|&word| follows(words, |_| word)) {
            let low = self.unary("pshuflw", x, word * 0x55);
            return self.unary("pshufd", low, 0);
        }
        // Each half of the result can take its words from two doublewords.
        let (mut units, mut within) = (Bytes::new(), Bytes::new());
        for (half, words) in (0..).zip(words.chunks(4)) {
            let mut used: Bytes = words.iter().flatten().map(|word| word / 2).collect();
            used.sort_unstable();
            used.dedup();
            if used.iter().all(|unit| unit / 2 == half) {
                used = [2 * half, 2 * half + 1][..].into();
            }
            units.extend([used.first().copied(), used.get(1).copied()]);
            let place =
                |word: u8| used.iter().take(2).position(|&unit| unit == word / 2).map(|at| 2 * at as u8 + word % 2);
            within.extend(words.iter().map(|word| word.and_then(place)));
        }
        let steps = [("pshufd", &units[..]), ("pshuflw", &within[..4]), ("pshufhw", &within[4..])];
        let needed = steps.into_iter().filter(|step| !follows(step.1, |at| at));
        let mut result = needed.fold(x, |it, (mnemonic, picks)| self.unary(mnemonic, it, selector(picks)));
        for (at, word) in (0..).zip(words).filter_map(|(at, word)| Some((at, word.filter(|_| within[at].is_none())?))) {
            let word = self.named("pextrw", Type::I16, &[x], word);
            result = self.named("pinsrw", XMM, &[result, word], at as u8);
        }
        result
    }

    fn shufps(&mut self, operands: [Value; 2], units: &Picks) -> Value {
        self.named("shufps", self.cx.ty(operands[0]), &operands, selector(units))
    }

    /// The bytes that nothing picks are zero.
    pub(super) fn by_table(&mut self, x: Value, picks: &Picks) -> Value {
        let table = picks.iter().map(|pick| pick.map_or(0x80, |pick| pick % 16)).cycle();
        let table = self.constant(&table.take(self.cx.ty(x).bytes() as usize).collect::<Bytes>());
        self.binary("pshufb", x, table)
    }

    /// Each byte from its own place in the first operand or the second.
    pub(super) fn blend(&mut self, [x, y]: [Value; 2], is_second: &[bool]) -> Value {
        let ty = self.cx.ty(x);
        if ty.bytes() == 64 {
            let unit = if is_second.chunks(4).all(|bytes| bytes == [bytes[0]; 4]) { 4 } else { 1 };
            let (ty, units) = (ty.viewed_as(Type::int(8 * unit)), is_second.iter().cycle().step_by(unit as usize));
            let bits = (0..ty.lanes()).zip(units).fold(0, |bits, (at, &is_second)| bits | i64::from(is_second) << at);
            let bits = self.cx.f.make_const(Type::I64, bits);
            let mask = self.mask_of_word(bits, ty.lanes());
            return self.merge(ty, mask, y, x);
        }
        if is_second.len() == 16 && is_second.chunks(2).all(|word| word[0] == word[1]) && self.has("pblendw") {
            return self.named(
                "pblendw",
                ty,
                &[x, y],
                (0..8).fold(0, |bits, at| bits | u8::from(is_second[2 * at]) << at),
            );
        }
        let [x, y] = [(x, false), (y, true)].map(|(it, side)| {
            let mask = is_second.iter().map(|&is_second| if is_second == side { 0xff } else { 0 }).cycle();
            let mask = self.constant(&mask.take(ty.bytes() as usize).collect::<Bytes>());
            (!self.is_zero(it)).then(|| self.binary("pand", it, mask))
        });
        x.into_iter().chain(y).reduce(|x, y| self.binary("por", x, y)).unwrap_or_else(|| self.cx.f.make_const(ty, 0))
    }
}

/// The 16 picks that each half of 256 bits makes from the same half of the operands, if both make the same.
fn common_to_halves(picks: &Picks) -> Option<Bytes<Option<u8>>> {
    let stays = (0..).zip(picks).all(|(at, pick)| pick.is_none_or(|pick| pick & 16 == at & 16));
    let own = mapped(picks, |_, pick| Some(pick / 32 * 16 + pick % 16));
    let common: Bytes<_> = own[..16].iter().zip(&own[16..]).map(|(low, high)| low.or(*high)).collect();
    (stays && follows(&own[16..], |at| common[usize::from(at)].unwrap_or(0))).then_some(common)
}

/// The instruction that interleaves the low or the high units of two registers, if its pattern `fits`.
fn unpacking(fits: impl Fn(&dyn Fn(u8) -> u8) -> bool) -> Option<String> {
    let kinds =
        [(8, "qdq"), (4, "dq"), (2, "wd"), (1, "bw")].into_iter().flat_map(|unit| [(unit, 0, 'l'), (unit, 8, 'h')]);
    let mut kinds = kinds
        .filter(|&((size, _), start, _)| fits(&|at| start + at / (2 * size) * size + at % size + at / size % 2 * 16));
    kinds.next().map(|((_, suffix), _, half)| format!("punpck{half}{suffix}"))
}
