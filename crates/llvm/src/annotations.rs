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
        path.push((xxhash_rust::xxh3::xxh3_64(metadata.text(name)?) as u32, u32::try_from(offset).ok()?));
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

/// Reads the `!prof` of a two-way branch.
pub fn branch_hint(metadata: &Metadata, id: u64) -> Option<Hint> {
    let [kind, .., yes, no] = metadata.tuple(id).ok()?[..] else { return None };
    if metadata.text(kind)? != b"branch_weights" {
        return None;
    }
    let weight = |operand| metadata.integer(operand).map(|weight| u64::from(weight as u32));
    match (weight(yes)?, weight(no)?) {
        (yes, no) if yes > no * LIKELY_RATIO => Some(Hint::Likely),
        (yes, no) if no > yes * LIKELY_RATIO => Some(Hint::Unlikely),
        _ => None,
    }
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
