//! Shuffles that take or give 512 bits.
//!
//! AVX-512 can permute two whole registers by a vector of indexes, so the search only tries for something cheaper first.

use weir_ir::{Type, Value};

use super::{
    Bytes, Selector,
    lanes::suffix,
    shuffle::{Picks, follows, in_units, mapped, selector},
    vector_of,
};

const ZMM: Type = vector_of(64);

impl Selector<'_, '_> {
    pub(super) fn wide_shuffle(&mut self, operands: [Value; 2], picks: &Picks) -> Value {
        let size = self.cx.ty(operands[0]).bytes() as usize;
        let (low, high) = picks.split_at(picks.len() / 2);
        if picks.len() < 64 {
            return self.narrowing(operands, picks);
        } else if high.iter().all(Option::is_none) {
            let low = self.shuffle(operands, low);
            return self.cast(low, ZMM);
        } else if size == 64
            && let Some(shuffled) = self.in_one_step(operands, picks)
        {
            return shuffled;
        }
        let first = if size == 64 { self.by_parts(operands, low) } else { self.shuffle(operands, low) };
        let second = match size {
            _ if low == high => first,
            64 => self.by_parts(operands, high),
            _ => self.shuffle(operands, high),
        };
        self.join(first, second)
    }

    /// From 512 bits to fewer.
    fn narrowing(&mut self, operands: [Value; 2], picks: &Picks) -> Value {
        let padded: Bytes<_> = picks.iter().copied().chain(std::iter::repeat(None)).take(64).collect();
        match (parts_used(picks).len() > 2).then(|| self.in_one_step(operands, &padded)).flatten() {
            Some(whole) => self.cast(whole, vector_of(picks.len() as u32)),
            None => self.by_parts(operands, picks),
        }
    }

    /// Takes the operands apart into pieces as wide as the result, and brings in one piece after another.
    fn by_parts(&mut self, operands: [Value; 2], picks: &Picks) -> Value {
        let (width, mut merged) = (picks.len() as u8, None);
        for index in parts_used(picks) {
            let (operand, start) = (operands[usize::from(index * width / 64)], index * width % 64);
            let part = self.part(operand, width.into(), (start / width).into());
            let own = |at, pick| match pick / width {
                from if from == index => Some(width + pick % width),
                from => (from < index).then_some(at),
            };
            let picks = mapped(picks, own);
            merged = Some(self.shuffle([merged.unwrap_or(part), part], &picks));
        }
        merged.unwrap_or_else(|| self.cx.f.make_const(vector_of(width.into()), 0))
    }

    fn in_one_step(&mut self, [x, y]: [Value; 2], picks: &Picks) -> Option<Value> {
        let uses = |side: u8| picks.iter().flatten().any(|pick| pick / 64 == side);
        if !uses(0) || !uses(1) {
            let only = if uses(0) { x } else { y };
            return self.permuted([only; 2], &mapped(picks, |_, pick| Some(pick % 64)));
        }
        self.permuted([x, y], picks)
    }

    fn permuted(&mut self, [x, y]: [Value; 2], picks: &Picks) -> Option<Value> {
        let unit = [8, 4, 2, 1].into_iter().find(|&size| in_units(picks, size).is_some())?;
        let (units, lane) = (in_units(picks, unit)?, Type::int(8 * u32::from(unit)));
        let can_move_units = unit >= 4 || self.row("pshufb", 64).is_some();
        if follows(picks, |at| at) {
            return Some(x);
        } else if !can_move_units {
            return None;
        } else if let Some(common) = common_to_quarters(picks) {
            return Some(self.within_halves([x, y], &common));
        } else if (0..).zip(picks).all(|(at, pick)| pick.is_none_or(|pick| pick % 64 == at)) {
            return Some(self.blend([x, y], &picks.iter().map(|pick| *pick >= Some(64)).collect::<Bytes<_>>()));
        } else if let Some(shuffled) = self.by_immediate([x, y], picks) {
            return Some(shuffled);
        }
        let stays = (0..).zip(picks).all(|(at, pick)| pick.is_none_or(|pick| pick / 16 == at / 16));
        if stays && unit < 4 {
            return Some(self.by_table(x, picks));
        }
        let bytes = |index: &Option<u8>| u64::from(index.unwrap_or(0)).to_le_bytes().into_iter().take(unit.into());
        let indexes = self.constant(&units.iter().flat_map(bytes).collect::<Bytes>());
        let (mnemonic, operands) = match unit {
            _ if x != y => (format!("vpermi2{}", suffix(lane)), &[x, y, indexes][..]),
            8 => ("vpermq.v".into(), &[indexes, x][..]),
            4 => ("vpermd".into(), &[x, indexes][..]),
            _ => (format!("vperm{}", suffix(lane)), &[indexes, x][..]),
        };
        self.row(&mnemonic, 64).map(|row| self.emit(row, ZMM, operands, 0))
    }

    /// Whole quarters, two from each of two operands, or a window on both operands.
    fn by_immediate(&mut self, operands: [Value; 2], picks: &Picks) -> Option<Value> {
        let wrap = if operands[0] == operands[1] { 64 } else { 128 };
        if let Some(count) = (1..wrap / 4).find(|count| follows(picks, |at| (at + 4 * count) % wrap)) {
            let [low, high] = if count < 16 { operands } else { [operands[1], operands[0]] };
            return Some(self.named("valignd", ZMM, &[high, low], count % 16));
        }
        let quarters = in_units(picks, 16)?;
        let source = |pair: &Picks| {
            (0..2)
                .find(|&side| pair.iter().flatten().all(|quarter| quarter / 4 == side))
                .map(|side| operands[usize::from(side)])
        };
        let sources = [source(&quarters[..2])?, source(&quarters[2..])?];
        Some(self.named("vshufi64x2", ZMM, &sources, selector(&quarters)))
    }
}

/// Which pieces of the operands, each as wide as the result, the picks come from.
fn parts_used(picks: &Picks) -> Bytes {
    let mut used: Bytes = picks.iter().flatten().map(|pick| pick / picks.len() as u8).collect();
    used.sort_unstable();
    used.dedup();
    used
}

/// The 16 picks that each quarter makes from the same quarter of the operands, if they all make the same.
fn common_to_quarters(picks: &Picks) -> Option<Bytes<Option<u8>>> {
    let mut common: Bytes<_> = smallvec::smallvec![None; 16];
    for (at, pick) in (0u8..).zip(picks).filter_map(|(at, pick)| Some((at, (*pick)?))) {
        let own = pick / 64 * 16 + pick % 16;
        if pick % 64 / 16 != at / 16 || *common[usize::from(at % 16)].get_or_insert(own) != own {
            return None;
        }
    }
    Some(common)
}
