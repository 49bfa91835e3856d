//! Compares each encoding, and its relocations, with what LLVM's assembler makes of the instruction's text.

use std::{io::Write, process::Command, process::Stdio};

use object::{Object, ObjectSection, RelocationFlags};
use weir_ir::{op as generic, *};

use super::{
    TARGET, constants,
    encoder::Encoder,
    jumps, neon, pairs,
    table::{Cc, reg::*},
    vectors,
};

/// `op fields = result operands => instructions`. The fields `$s` and `$c` take each size and each condition, and
/// then `$1` is register 1 of that size, `$f1` the float register, and `$op` the op's name.
const CASES: &str = include_str!("encodings.txt");

#[test]
fn every_op_is_what_its_text_assembles_to() {
    let mut suite = Suite::default();
    let mut untested: Vec<_> = TARGET.ops.iter().map(|row| row.name).collect();
    for line in CASES.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        let (names, rest) = line.split_once(' ').unwrap();
        for (name, size, cc) in names.split('|').flat_map(|name| [(name, 4), (name, 8)]).flat_map(|(name, size)| {
            Cc::NAMES.iter().take(if rest.contains("$c") { 14 } else { 1 }).map(move |cc| (name, size, cc))
        }) {
            let [word, float] = if size == 4 { ["w", "s"] } else { ["x", "d"] };
            let filled = [("$s", &*size.to_string()), ("$c", cc), ("$op", name), ("$f", float), ("$", word)]
                .iter()
                .fold(rest.to_string(), |text, (from, to)| text.replace(from, to));
            let (case, text) = filled.split_once("=>").unwrap();
            suite.add(text, encoded(name, case));
            untested.retain(|&known| known != name);
        }
    }
    assert_eq!(untested, [""; 0]);
    suite.check();
}

#[test]
fn every_immediate_pattern_float_and_bit_field() {
    let mut suite = Suite::default();
    for (period, ones) in
        [2, 4, 8, 16, 32, 64].into_iter().flat_map(|period| (1..period).map(move |ones| (period, ones)))
    {
        let repeated = ((1_u64 << ones) - 1) * (u64::MAX / (u64::MAX >> (64 - period)));
        for bits in (0..period).map(|turn| repeated.rotate_left(turn)) {
            suite.add(&format!("and x1, x2, {bits:#x}"), encoded("AND", &format!("8 lsl 0 = x1 x2 #{}", bits as i64)));
            if period < 64 {
                suite.add(
                    &format!("eor w1, w2, {:#x}", bits as u32),
                    encoded("EOR", &format!("4 lsl 0 = x1 x2 #{}", bits as u32)),
                );
            }
            assert!(
                bits.count_ones() < 8
                    || bits.count_zeros() < 8
                    || period == 64
                    || constants::logical_immediate(bits ^ 1 << 40, 8).is_none()
            );
        }
    }
    for (exponent, sixteenths) in
        (-3..=4).flat_map(|exponent| (16..32).flat_map(move |it| [(exponent, it), (exponent, -it)]))
    {
        let value = f64::from(sixteenths) / 16.0 * 2_f64.powi(exponent);
        let [single, double] = [(value as f32).to_bits().into(), value.to_bits() as i64];
        suite.with(&format!("fmov s3, {value:?}"), |asm| asm.load_float(V3, Type::F32, single));
        suite.with(&format!("fmov d3, {value:?}"), |asm| asm.load_float(V3, Type::F64, double));
    }
    for (size, letter) in [(4, 'w'), (8, 'x')] {
        for (low, width) in (0..8 * size).flat_map(|low| (1..=8 * size - low).map(move |width| (low, width))) {
            for (name, operands) in [("SBFX", "x2"), ("BFXIL", "x1 x2"), ("UBFIZ", "x2"), ("BFI", "x1 x2")] {
                let text = format!("{name} {letter}1, {letter}2, {low}, {width}");
                suite.add(&text, encoded(name, &format!("{size} {low} {width} = x1 {operands}")));
            }
        }
    }
    suite.check();
}

#[test]
fn every_access_at_the_edges_of_its_offsets() {
    let mut suite = Suite::default();
    let words =
        ["LDR 1 0 ldrb w", "LDR 2 0 ldrh w", "LDR 4 0 ldr w", "LDR 8 0 ldr x", "LDR 1 4 ldrsb w", "LDR 1 8 ldrsb x"];
    let signed = ["LDR 2 4 ldrsh w", "LDR 2 8 ldrsh x", "LDR 4 8 ldrsw x"];
    let stores = ["STR 1 0 strb w", "STR 2 0 strh w", "STR 4 0 str w", "STR 8 0 str x"];
    let floats = ["FLDR 0 ldr", "FSTR 0 str"]
        .map(|row| ["1 b", "2 h", "4 s", "8 d", "16 q"].map(|it| (row, it.split_once(' ').unwrap())));
    let floats =
        floats.iter().flatten().map(|(row, (size, letter))| format!("{} {size} {} {letter}", &row[..4], &row[5..]));
    for row in words.iter().chain(&signed).chain(&stores).map(|row| row.to_string()).chain(floats) {
        let [name, size, to, mnemonic, letter] = row.split(' ').collect::<Vec<_>>()[..] else { panic!("{row}") };
        let (step, reg): (i64, _) = (size.parse().unwrap(), if name.starts_with('F') { "v7" } else { "x7" });
        let mut check = |offset: i64, index: &str, mode: &str, before: &str, address: &str| {
            let operands =
                if name.ends_with("LDR") { format!("{reg} x9 {index}") } else { format!("_ x9 {index} {reg}") };
            let text = format!("{before}; {mnemonic} {letter}7, [{address}]");
            suite.add(&text, encoded(name, &format!("{offset} {mode} {size} {to} = {operands}")));
        };
        for offset in [0, 1, -1, 255, -256, step, 4095 * step] {
            check(offset, "_", "lsl 0", "", &format!("x9, {offset}"));
        }
        check(4096 * step, "_", "lsl 0", &format!("add x16, x9, {step}, lsl 12"), "x16");
        check(4097 * step, "_", "lsl 0", &format!("add x16, x9, {step}, lsl 12"), &format!("x16, {step}"));
        check(-272, "_", "lsl 0", "sub x16, x9, 4096", "x16, 3824");
        check(1 << 24, "_", "lsl 0", "mov w17, 1 << 24; add x16, x9, x17, uxtx", "x16");
        if step > 1 {
            check(257, "_", "lsl 0", "add x16, x9, 257", "x16");
            check(0x12345, "_", "lsl 0", "add x16, x9, 0x12000; add x16, x16, 0x345", "x16");
        }
        for (shift, index) in [("lsl", "x3"), ("uxtw", "w3"), ("sxtw", "w3")] {
            check(0, "x3", &format!("{shift} 0"), "", &format!("x9, {index}, {shift}").replace(", lsl", ""));
            if step > 1 {
                check(
                    0,
                    "x3",
                    &format!("{shift} {}", step.ilog2()),
                    "",
                    &format!("x9, {index}, {shift} {}", step.ilog2()),
                );
            }
        }
        check(48, "_ @", "lsl 0", "adrp x16, far+48", "x16, :lo12:far+48");
    }
    suite.check();
}

#[test]
fn every_branch_at_the_edges_of_its_reach() {
    let mut suite = Suite::default();
    let mut kinds = vec![(jumps::ALWAYS, "b".to_string(), String::new(), 1 << 27)];
    for cc in Cc::ALL {
        let [name, opposite] = [cc, cc.negated()].map(|cc| format!("b.{}", Cc::NAMES[cc as usize]));
        kinds.push((jumps::conditional(cc), name, opposite, 1 << 20));
    }
    kinds.push((jumps::on_zero(Cc::Eq, 4, X30), "cbz w30,".into(), "cbnz w30,".into(), 1 << 20));
    kinds.push((jumps::on_zero(Cc::Ne, 8, X0), "cbnz x0,".into(), "cbz x0,".into(), 1 << 20));
    for bit in [0, 31, 32, 63] {
        kinds.push((jumps::on_bit(Cc::Ne, bit, X5), format!("tbnz x5, {bit},"), format!("tbz x5, {bit},"), 1 << 15));
    }
    for (kind, name, opposite, reach) in kinds {
        let forms = jumps::branch_forms(kind);
        assert_eq!(forms[0].reach, -reach..=reach - 4);
        for (index, form) in forms.iter().enumerate() {
            for distance in [*form.reach.start(), 0, *form.reach.end()] {
                let text =
                    if index == 0 { format!("{name} {distance}") } else { format!("{opposite} 8; b {}", distance - 4) };
                suite.with(&text, |asm| jumps::encode_branch(&mut asm.0.bytes, kind, index, distance));
            }
        }
    }
    suite.check();
}

#[test]
fn every_row_of_the_vector_table_with_each_arrangement() {
    let mut suite = Suite::default();
    let letter = |bits: u32| ['b', 'h', 's', 'd', 'q'][bits.ilog2() as usize - 3];
    for row in &neon::TABLE.rows {
        let shapes = [8, 16, 32, 64].into_iter().flat_map(|bits| [(bits, false), (bits, true)]);
        for (bits, is_full) in shapes.filter(|&(bits, is_full)| row.takes(bits, is_full)) {
            let (width, constants) = (64 << u32::from(is_full), row.constants(bits, is_full));
            for constant in [constants.start, constants.end - 1].map(|constant| constant * u32::from(row.has("#"))) {
                let operand = |(&kind, number): (&&str, u32)| match kind {
                    "T" => format!("v{number}.{}{}", width / bits, letter(bits)),
                    "W" => format!("v{number}.{}{}", 64 / bits, letter(2 * bits)),
                    "P" => format!("v{number}.{}{}", width / bits / 2, letter(2 * bits)),
                    "B" => format!("v{number}.{}b", width / 8),
                    "H" => format!("v{number}.{}h", width / 16),
                    "N" => format!("v{number}.{}h", width / bits),
                    "G" => format!("{}{number}", if is_full { 'x' } else { 'w' }),
                    "s[]" => format!("v{number}.s[{constant}]"),
                    "S" | "F" => format!("{}{number}", letter(bits)),
                    "L" => format!("{}{number}", letter(2 * bits)),
                    "#" => format!("#{constant}"),
                    "{16b}" => format!("{{v{number}.16b}}"),
                    _ if kind.starts_with('#') => kind.to_owned(),
                    _ if kind.len() == 1 => format!("{kind}{number}"),
                    _ => format!("v{number}.{kind}"),
                };
                let mut operands: Vec<_> = row.operands.iter().zip([30, 1, 17, 8]).map(operand).collect();
                operands.truncate(operands.len() - usize::from(row.has("s[]")));
                let text = format!(
                    "{}{} {}",
                    row.mnemonic,
                    if is_full && row.has("W") { "2" } else { "" },
                    operands.join(", ")
                );
                let regs = &[V30, V1, V17, V8][..row.registers()];
                suite.with(&text, |asm| asm.with(row.word(bits, is_full, constant), regs));
            }
        }
    }
    for (size, index) in [1, 2, 4, 8].into_iter().flat_map(|size| [(size, 0), (size, 16 / size - 1)]) {
        let (lane, word, count) = (letter(8 * size), if size == 8 { 'x' } else { 'w' }, 16 / size);
        let mut check = |text: String, opcode: u32, index| {
            suite.with(&text, |asm| asm.with(opcode | vectors::lane_field(size, index), &[V1, V2]))
        };
        check(format!("dup v1.{count}{lane}, v2.{lane}[{index}]"), vectors::DUP_LANE, index);
        check(format!("dup v1.{count}{lane}, {word}2"), vectors::DUP_WORD, 0);
        check(format!("ins v1.{lane}[{index}], v2.{lane}[1]"), vectors::INS_LANE | size << 11, index);
        check(format!("ins v1.{lane}[{index}], {word}2"), vectors::INS_WORD, index);
        check(format!("mov {lane}1, v2.{lane}[{index}]"), vectors::MOV_LANE, index);
        check(format!("umov {word}1, v2.{lane}[{index}]"), vectors::UMOV | (size / 8) << 30, index);
    }
    suite.check();
}

#[test]
fn neighbours_merge_where_one_instruction_does_the_same() {
    let cases = [
        ("ldr x1, [x0, 504]; ldr x2, [x0, 512]", "ldp x1, x2, [x0, 504]"),
        ("ldr w1, [x0, -252]; ldr w0, [x0, -256]", "ldp w0, w1, [x0, -256]"),
        ("ldrsw x1, [x0]; ldrsw x2, [x0, 4]; add x0, x0, 252", "ldpsw x1, x2, [x0], 252"),
        ("str xzr, [sp, 8]; str xzr, [sp]", "stp xzr, xzr, [sp]"),
        ("str s0, [x0]; str s1, [x0, 4]", "stp s0, s1, [x0]"),
        ("ldr d0, [x0]; ldr d1, [x0, 8]; sub x0, x0, 512", "ldp d0, d1, [x0], -512"),
        ("ldr q0, [x0, 1008]; ldr q1, [x0, 1024]; add x0, x0, 1008", "ldp q0, q1, [x0, 1008]!"),
        ("ldrb w1, [x0]; add x0, x0, 255", "ldrb w1, [x0], 255"),
        ("sub x0, x0, 256; strh w1, [x0]", "strh w1, [x0, -256]!"),
        ("ldrsh x1, [x0, 2]; add x0, x0, 2", "ldrsh x1, [x0, 2]!"),
        ("str q0, [x0]; add x0, x0, 16", "str q0, [x0], 16"),
    ];
    let apart = [
        "ldr x1, [x0, 512]; ldr x2, [x0, 520]",
        "ldr x1, [x0, 1]; ldr x2, [x0, 9]",
        "ldr x0, [x0]; ldr x2, [x0, 8]",
        "ldr x1, [x0]; ldr x1, [x0, 8]",
        "ldr w1, [x0]; ldrsw x2, [x0, 4]",
        "ldrh w1, [x0]; ldrh w2, [x0, 2]",
        "ldr x1, [x0]; str x2, [x0, 8]",
        "ldr x1, [x0]; ldr x2, [x0, 8]; ldr x3, [x0, 16]",
        "ldr x1, [x0]; add x0, x0, 256",
        "ldr x1, [x0]; add w0, w0, 8",
        "ldr x1, [x0]; add x2, x0, 8",
        "ldr x1, [x0]; add x0, x0, 1, lsl 12",
        "str x0, [x0]; add x0, x0, 8",
        "ldr x1, [x0, x2]; add x0, x0, 8",
    ];
    let mut suite = Suite::default();
    let unchanged =
        apart.map(|text| (text, if text.contains("x3") { "ldp x1, x2, [x0]; ldr x3, [x0, 16]" } else { text }));
    let (texts, expected): (Vec<_>, Vec<_>) = cases.into_iter().chain(unchanged).unzip();
    for ((words, _), expected) in assemble(&texts).into_iter().zip(expected) {
        suite.with(expected, |asm| {
            for word in words {
                let start = asm.0.mark();
                asm.word(word);
                pairs::merge(asm.0, start);
            }
        });
    }
    suite.check();
}

/// The words, and the offset, type and addend of each relocation.
type Encoded = (Vec<u32>, Vec<(u64, u32, i64)>);

#[derive(Default)]
struct Suite(Vec<(String, Encoded)>);

impl Suite {
    fn add(&mut self, text: &str, code: CodeBuffer) {
        let relocations = code.references.iter().map(|&(mark, kind, _, addend)| (mark.bytes.into(), kind, addend));
        self.0.push((text.into(), (words(&code.bytes), relocations.collect())));
    }

    fn with(&mut self, text: &str, encode: impl FnOnce(&mut Encoder)) {
        let mut code = CodeBuffer::default();
        encode(&mut Encoder(&mut code));
        self.add(text, code);
    }

    fn check(self) {
        let expected = assemble(&self.0.iter().map(|case| &*case.0).collect::<Vec<_>>());
        let wrong = self.0.iter().zip(expected).filter(|(case, expected)| case.1 != *expected).take(20);
        let wrong: Vec<_> =
            wrong.map(|((text, found), expected)| format!("{text}: {found:x?}, not {expected:x?}")).collect();
        assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    }
}

fn words(bytes: &[u8]) -> Vec<u32> {
    bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect()
}

/// Each text has its instructions apart by `;`.
fn assemble(texts: &[&str]) -> Vec<Encoded> {
    let mut assembler = Command::new("llvm-mc-22");
    assembler
        .args(["-triple=aarch64-linux-gnu", "-mattr=+all", "-filetype=obj"])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped());
    let mut assembler = assembler.spawn().expect("llvm-mc-22 is installed");
    let source: String = texts.iter().map(|text| format!("{}\n.inst 0\n", text.replace(';', "\n"))).collect();
    assembler.stdin.take().unwrap().write_all(source.as_bytes()).unwrap();
    let output = assembler.wait_with_output().unwrap();
    assert!(output.status.success());
    let file = object::File::parse(&*output.stdout).unwrap();
    let section = file.section_by_name(".text").unwrap();
    let (mut relocations, mut start) = (section.relocations().peekable(), 0);
    let case = |words: &[u32]| {
        let (first, end) = (start, start + 4 * words.len() as u64 + 4);
        start = end;
        let own = std::iter::from_fn(|| relocations.next_if(|it| it.0 < end)).map(|(at, it)| match it.flags() {
            RelocationFlags::Elf { r_type } => (at - first, r_type.0, it.addend()),
            other => panic!("{other:?}"),
        });
        (words.to_vec(), own.collect())
    };
    let all: Vec<_> = words(section.data().unwrap()).split(|&word| word == 0).map(case).collect();
    assert_eq!(all.len(), texts.len() + 1);
    all
}

/// `case` is `fields = result operands`. An operand is a register, `_` for none, `#` and an `Imm`, `type:` and a
/// `Const`, or `&` and an offset in a slot. `@` names a symbol, `[slot]` is a spill slot, and `+lse` is a feature.
fn encoded(name: &str, case: &str) -> CodeBuffer {
    let (fields, operands) = case.split_once('=').unwrap();
    let op = TARGET.all_ops().find(|&op| TARGET.row(op).name == name);
    let mut f = Function::new(&TARGET, Signature::default());
    let (symbol, slot) = (f.add_symbol(SymbolRef::Named("far".into())), f.add_slot(16, Align::of(16)));
    let mut data = ValueData::new(op.unwrap_or(generic::Prologue), Type::I32);
    for (field, text) in TARGET.row(data.op).fields.iter().zip(fields.split_whitespace()) {
        let named = field.names.iter().position(|&name| name == text).map(|index| index as i64);
        data.aux |= named.unwrap_or_else(|| number(text)) << field.shift & field.mask();
    }
    let (mut args, mut locs) = (Vec::new(), Vec::new());
    for word in operands.split_whitespace() {
        let reg = TARGET.register_names.iter().position(|&name| name == word).map(|index| Reg(index as u8));
        let (op, ty, aux, reference) = match word.split_at(1) {
            ("@", "") => {
                data.reference = symbol.into();
                continue;
            }
            ("+", _) => {
                f.attributes.features = word.into();
                continue;
            }
            ("@", offset) => (generic::Addr, Type::I64, number(offset), symbol.into()),
            ("&", offset) => (generic::StackAddr, Type::I64, number(offset), slot.into()),
            ("#", bits) => (generic::Imm, Type::I64, number(bits), Ref::NONE),
            _ if let Some((ty, bits)) = word.split_once(':') => {
                (generic::Const, type_named(ty), number(bits), Ref::NONE)
            }
            _ if word.starts_with('v') || case.contains("v8 [") => (generic::Nothing, Type::F128, 0, Ref::NONE),
            _ => (generic::Nothing, Type::I64, 0, Ref::NONE),
        };
        args.push(f.leaf(op, ty, aux, reference));
        locs.push(if word == "[slot]" { Loc::Slot(slot) } else { reg.map_or(Loc::None, Loc::Reg) });
    }
    if case.contains("@0") {
        (args[1], f.attributes.no_plt) = (f.leaf(generic::Imm, Type::I64, 0, symbol), fields.contains("no_plt"));
    }
    let blocks = [(); 3].map(|()| f.add_block());
    let value = f.create(data, &args[1..]);
    f.append(blocks[0], value);
    blocks[1..].iter().for_each(|&block| f.add_edge(blocks[0], block));
    f.locations.set(value, locs[0], &locs[1..]);
    f.attributes.probe_stack = fields.contains("probed");

    let setting = |name: &str| fields.split_whitespace().find_map(|word| word.strip_prefix(name)).map_or(0, number);
    let needs = FrameNeeds {
        locals: setting("locals:") as u32,
        outgoing: setting("outgoing:") as u32,
        align: Align::of(setting("align:").max(1) as u64),
        saved: RegSet(setting("saved:") as u64),
        calls: fields.contains("calls"),
        dynamic: fields.contains("dynamic"),
        frame_pointer: fields.contains("record"),
        base_pointer: fields.contains("base"),
        ..FrameNeeds::default()
    };
    let (slot_offsets, mut block_labels) = (SecondaryMap::with_default(32), SecondaryMap::with_default(Label(0)));
    block_labels[blocks[2]] = Label(1);
    let (frame, facts) = (TARGET.isa.lay_out_frame(&f, needs), &Options::default());
    let (slot_offsets, block_labels, code) = (&slot_offsets, &block_labels, CodeBuffer::default());
    let mut out = Emitter {
        f: &f,
        facts,
        frame,
        slot_offsets,
        block_labels,
        fallthrough: Some(Label(1)),
        flags_live: false,
        code,
    };
    if data.op == generic::Prologue {
        TARGET.isa.prologue(&mut out)
    } else {
        TARGET.isa.encode(&mut out, value)
    }
    for (_, gap) in std::mem::take(&mut out.code.gaps) {
        let Gap::Branch { kind, .. } = gap else { continue };
        jumps::encode_branch(&mut out.code.bytes, kind, 0, 64);
    }
    out.code
}

fn number(text: &str) -> i64 {
    text.strip_prefix("0x")
        .map_or_else(|| text.parse().unwrap(), |digits| u64::from_str_radix(digits, 16).unwrap() as i64)
}

fn type_named(name: &str) -> Type {
    let vectors = [Type::I8, Type::I16, Type::I32, Type::I64].map(|lane| Type::vector(lane, 128 / lane.bits()));
    [Type::I8, Type::I32, Type::I64, Type::F16, Type::F32, Type::F64, Type::F128]
        .into_iter()
        .chain(vectors)
        .find(|ty| ty.to_string() == name)
        .unwrap()
}
