//! Reads a data object.

use super::{
    parse_symbol::symbol_word,
    parse_types::builtin_type,
    scanner::{MAX_OBJECT_BYTES, Parsed, Scanner, fail},
};
use crate::{Data, DataPointer, OwnData, Place, SymbolInfo, Target};

/// In one module. The zeros at an object's end are not stored.
pub(super) const MAX_STORED_BYTES: u64 = 1 << 28;

/// All that follows the name. `budget` is what is left of [`MAX_STORED_BYTES`].
pub(super) fn data(s: &mut Scanner, target: &Target, info: &mut SymbolInfo, budget: &mut u64) -> Parsed<Option<Data>> {
    let (at, mut data) = (s.at, Data::default());
    loop {
        if s.eat_word("read_only") {
            data.read_only = true;
        } else if s.eat_key("string") {
            data.string_unit = Some(s.integer_in(1, 4)? as u8);
        } else if !symbol_word(s, info)? {
            break;
        }
    }
    if !s.eat("{") {
        return s.end_line().map(|()| None);
    }
    loop {
        while s.eat(",") || s.eat("\n") {}
        if s.eat("}") {
            break;
        }
        let item_at = s.at;
        if s.eat_word("zero") {
            data.size = data.size.saturating_add(s.size()?);
        } else {
            let stored = if s.sees("\"") { s.bytes()? } else { scalars(s, target, &mut data)? };
            if data.size.saturating_add(stored.len() as u64) > *budget {
                return fail(item_at, "a module may hold at most 256 MiB of data, besides the zeros at objects' ends");
            }
            data.bytes.resize(data.size as usize, 0);
            data.bytes.extend(stored);
            data.size = data.bytes.len() as u64;
        }
        if data.size > MAX_OBJECT_BYTES {
            return fail(item_at, "an object may be at most 1 TiB");
        }
    }
    *budget -= data.bytes.len() as u64;
    if data.string_unit.is_some_and(|unit| !is_string(&data, unit.into())) {
        return fail(at, "a string has characters of 1, 2 or 4 bytes, and only its last one is zero");
    }
    s.end_line().map(|()| Some(data))
}

/// All that follows the `@(`.
pub(super) fn own_data(s: &mut Scanner, target: &Target) -> Parsed<OwnData> {
    let (at, mut data) = (s.at, OwnData::default());
    while !s.eat(")") {
        if s.eat_key("size") {
            data.size = s.integer_in(0, MAX_STORED_BYTES.into())? as u32;
        } else if s.eat_key("align") {
            data.align = s.align()?;
        } else if s.eat_key("section") {
            data.section = Some(s.string()?.into());
        } else if s.eat_key("places") {
            s.expect("(")?;
            s.list(")", |s| s.u32().map(|offset| data.places.push((offset, 0))))?;
        } else if !s.eat_switch([("read_only", &mut data.read_only)]) {
            data.bytes = s.bytes()?;
        }
    }
    let end = data.places.last().map_or(0, |place| u64::from(place.0) + u64::from(target.pointer.bytes()));
    let fits = end.max(data.bytes.len() as u64) <= data.size.into() && data.places.is_sorted();
    if fits { Ok(data) } else { fail(at, "the bytes and the places, which ascend, must lie within the size") }
}

/// A type, and numbers and addresses of that type. It returns their bytes, which will follow those of `data`.
fn scalars(s: &mut Scanner, target: &Target, data: &mut Data) -> Parsed<Vec<u8>> {
    let Some(ty) = s.word(|word| builtin_type(word, target).filter(|ty| ty.is_word() || ty.is_float())) else {
        return s.expected("a string, `zero`, the type of a number, or `}`");
    };
    let mut bytes = Vec::new();
    loop {
        let (at, offset) = (s.at, data.size.saturating_add(bytes.len() as u64));
        let bits = if let Some(number) = s.try_number() {
            number.bits(ty)? as u128 & u128::MAX >> (128 - ty.bits())
        } else if s.sees("@") {
            if !ty.is_word() || !matches!(ty.bits(), 8 | 16 | 32 | 64) {
                return fail(at, format!("{ty} cannot hold an address"));
            }
            let (target, addend) = (place(s)?, s.offset()?);
            let mut ahead = *s;
            let base = if ahead.eat("-") && ahead.sees("@") && s.eat("-") { Some(place(s)?) } else { None };
            data.pointers.push(DataPointer { offset, size: ty.bytes() as u8, target, base, addend });
            0
        } else if bytes.is_empty() {
            return s.expected("a number or an address");
        } else {
            return Ok(bytes);
        };
        let scalar = bits.to_le_bytes().into_iter().take(ty.bytes() as usize);
        if target.big_endian {
            bytes.extend(scalar.rev())
        } else {
            bytes.extend(scalar)
        }
        s.eat(",");
    }
}

fn place(s: &mut Scanner) -> Parsed<Place> {
    let symbol = s.symbol_name()?;
    let label = if s.eat("[") { Some((s.u32()?, s.expect("]")?).0) } else { None };
    Ok(Place { symbol, label })
}

fn is_string(data: &Data, unit: usize) -> bool {
    let length = data.bytes.chunks(unit).take_while(|character| character.iter().any(|&byte| byte != 0)).count();
    unit.is_power_of_two() && data.pointers.is_empty() && data.size == ((length + 1) * unit) as u64
}
