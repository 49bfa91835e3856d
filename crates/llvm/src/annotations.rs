//! The metadata on instructions that guides optimization: alias tags, branch weights and the pragmas of loops.

use weir_ir::{AliasTag, Hint};

use crate::metadata::Metadata;
use crate::types::MAX_NESTING;

/// How many times heavier than the other an edge must be to count as likely.
const LIKELY_RATIO: u64 = 8;

/// Follows a `!tbaa` tag, `{outer type, accessed type, offset}`, from its outer type to the root.
///
/// A type is `{name, (member, offset)...}`, where the one member of a scalar is its parent. A tag of any other shape
/// gives nothing, which may alias everything.
pub fn alias_tag(metadata: &Metadata, id: u64) -> Option<AliasTag> {
    let [mut ty, accessed, offset, ..] = metadata.tuple(id).ok()?[..] else { return None };
    let mut offset = metadata.integer(offset)?;
    let (mut path, mut passed_accessed) = (Vec::new(), false);
    for _ in 0..MAX_NESTING {
        let node = metadata.kept_tuple(ty.wrapping_sub(1)).ok()?;
        let (&name, members) = node.split_first()?;
        path.push((AliasTag::hash_of(metadata.text(name)?), u32::try_from(offset).ok()?));
        passed_accessed |= ty == accessed && offset == 0;
        if members.is_empty() {
            return passed_accessed.then(|| AliasTag(path.into()));
        }
        let (members, _) = members.as_chunks::<2>();
        let after = members.partition_point(|&[_, start]| metadata.integer(start).is_some_and(|start| start <= offset));
        let [member, start] = members[after.checked_sub(1)?];
        (ty, offset) = (member, offset.checked_sub(metadata.integer(start)?)?);
    }
    None
}

/// Reads the `!prof` of a branch or a switch.
pub fn branch_weights(metadata: &Metadata, id: u64) -> Option<Vec<u64>> {
    let operands = metadata.tuple(id).ok()?;
    let weights =
        operands.iter().filter_map(|&operand| metadata.integer(operand)).map(|weight| u64::from(weight as u32));
    (metadata.text(*operands.first()?)? == b"branch_weights").then(|| weights.collect())
}

/// For weights that the source has stated.
pub fn stated_hint(weights: &[u64]) -> Hint {
    match *weights {
        [yes, no] if yes > no * LIKELY_RATIO => Hint::Likely,
        [yes, no] if no > yes * LIKELY_RATIO => Hint::Unlikely,
        _ => Hint::None,
    }
}

/// Reads the `!prof` of a function.
pub fn entry_count(metadata: &Metadata, id: u64) -> Option<u64> {
    let [kind, count, ..] = metadata.tuple(id).ok()?[..] else { return None };
    metadata.integer(count).filter(|_| metadata.text(kind) == Some(b"function_entry_count"))?.try_into().ok()
}

/// Reads `!func_sanitize`, which is a signature and the hash of a type, as the one word that holds both in that order.
pub fn type_mark(metadata: &Metadata, id: u64, big_endian: bool) -> Option<u64> {
    let [first, second] = metadata.tuple(id).ok()?[..] else { return None };
    let [low, high] = if big_endian { [second, first] } else { [first, second] };
    Some(u64::from(metadata.integer(low)? as u32) | (metadata.integer(high)? as u64) << u32::BITS)
}

const LOOP_PREFIX: &[u8] = b"llvm.loop.";

/// The strings of metadata are plain bytes in the file. Nearly every loop has `mustprogress`, which is no pragma.
pub fn mentions_loop_pragma(bitcode: &[u8]) -> bool {
    memchr::memmem::find_iter(bitcode, LOOP_PREFIX).any(|at| !bitcode[at + LOOP_PREFIX.len()..].starts_with(b"must"))
}

/// Reads `!llvm.loop` as the fields of a `LoopHint`, if it asks for anything.
pub fn loop_hint(metadata: &Metadata, id: u64) -> Option<i64> {
    const MAX_LANES: i64 = 64;
    let (mut lanes, mut copies, mut is_forced, mut unrolling) = (0, 0, false, 0);
    for property in metadata.tuple(id).ok()?.iter().skip(1).filter_map(|&operand| metadata.list(operand).ok()) {
        let Some(name) = property.first().and_then(|&name| metadata.text(name)?.strip_prefix(LOOP_PREFIX)) else {
            continue;
        };
        let number = property.get(1).and_then(|&number| metadata.integer(number)).unwrap_or(0);
        match name {
            b"vectorize.enable" if number != 0 => is_forced = true,
            b"vectorize.enable" | b"isvectorized" => lanes = 1,
            b"vectorize.width" if lanes != 1 => lanes = number.clamp(0, MAX_LANES),
            b"interleave.count" => copies = number.clamp(0, MAX_LANES),
            b"unroll.disable" => unrolling = 1,
            b"unroll.count" => unrolling = number.clamp(0, i32::MAX.into()),
            b"unroll.enable" | b"unroll.full" => unrolling = i32::MAX.into(),
            _ => {}
        }
    }
    Some(weir_ir::field::LoopHint::pack(lanes, copies, is_forced.into(), unrolling)).filter(|&fields| fields != 0)
}
