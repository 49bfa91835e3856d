//! SSA text in which a value or block has the same name after every pass.

use weir_ir::{Block, Function, Value, op};

pub fn value_name(f: &Function, value: Value) -> String {
    f.lasting_value(value).to_string()
}

pub fn block_name(f: &Function, block: Block) -> String {
    f.lasting_block(block).to_string()
}

/// The line that defines `value`, with lasting names and without its position.
pub fn definition(f: &Function, value: Value) -> String {
    let text = &crate::answers::definition(f, value);
    let Some((head, _)) = text.split_once(" b").filter(|_| f[value].op == op::Phi) else { return rename(f, text) };
    // The printer sorts a phi's arguments by block numbers, which do not last.
    let mut pairs: Vec<_> = f.preds(f[value].block()).iter().map(|pred| pred.block).zip(f.args(value)).collect();
    pairs.sort_by_key(|(block, _)| f.lasting_block(*block));
    let pairs: Vec<_> = pairs.iter().map(|&(block, &arg)| format!("{block}: {}", f.display_operand(arg))).collect();
    rename(f, &format!("{head} {}", pairs.join(", ")))
}

/// Words in quotes, in symbols' names, in registers' names and in fields stay as they are.
fn rename(f: &Function, text: &str) -> String {
    let (mut renamed, mut is_quoted, mut before) = (String::with_capacity(text.len()), false, ' ');
    for piece in text.split_inclusive(|c: char| !c.is_ascii_alphanumeric()) {
        let word = piece.trim_end_matches(|c: char| !c.is_ascii_alphanumeric());
        let number = word.get(1..).and_then(|digits| digits.parse().ok()).filter(|_| before == ' ' && !is_quoted);
        match (word.as_bytes().first(), number) {
            (Some(b'v'), Some(number)) => renamed += &value_name(f, Value::from_u32(number)),
            (Some(b'b'), Some(number)) => renamed += &block_name(f, Block::from_u32(number)),
            _ => renamed += word,
        }
        let (end, is_escaped) = (&piece[word.len()..], before == '\\' && word.is_empty());
        renamed += end;
        is_quoted ^= end == "\"" && !is_escaped;
        before = end.chars().next().filter(|_| !is_escaped).unwrap_or('_');
    }
    renamed
}
