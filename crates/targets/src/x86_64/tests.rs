//! Encodes each op with random operands, and compares what an independent decoder reads with a template.

use fastrand::Rng;
use iced_x86::{Decoder, DecoderOptions, Instruction, OpKind, Register};
use weir_ir::{op as generic, *};

use super::{TARGET, table::reg::*};

/// Op, sizes, values of the field after `size`, and the instructions.
///
/// `$r` is the result, `$0` an operand, and `$a` the address. Each has the op's size, or else the one that follows a
/// colon, where `x` is the second field. `$0i` may also be an immediate, and `$0b` a bit number. `$f` and `$g` are the
/// suffixes for a float of the first and second field's size. `|` separates alternatives.
#[rustfmt::skip]
const TEMPLATES: &[(&str, &[u8], &[u8], &str)] = &[
    ("ADD", &[4, 8], &[0], "add $r $1i | add $r $0 | lea $r $sum | mov $r $1; add $r $0"),
    ("OR AND SUB XOR ADC SBB", &[4, 8], &[0], "$op $0 $1i"),
    ("IMUL BSR", &[4, 8], &[0], "$op $0 $1"),
    ("BSF", &[4, 8], &[0], "tzcnt $0 $1"),
    ("IMULimm", &[4, 8], &[0], "imul $r $0 $1i"),
    ("NOT NEG BSWAP", &[4, 8], &[0], "$op $0"),
    ("MULhigh IMULhigh", &[4, 8], &[0], "$op $1"),
    ("MULflags IMULflags", &[1, 2, 4, 8], &[0], "$op $1"),
    ("MULboth", &[4, 8], &[0], "mul $1"),
    ("IMULboth", &[4, 8], &[0], "imul $1"),
    ("DIV REM DIVboth", &[4, 8], &[0], "xor edx edx; div $1"),
    ("IDIV IREM IDIVboth", &[4], &[0], "cdq; idiv $1"),
    ("IDIV IREM IDIVboth", &[8], &[0], "cqo; idiv $1"),
    ("ROL ROR SHL SHR SAR", &[1, 2, 4, 8], &[0], "$op $0 $1b:1"),
    ("SHLX SHRX SARX", &[4, 8], &[0], "$op $r $0 $1"),
    ("RORX", &[4, 8], &[0], "rorx $r $0 $1b"),
    ("ANDN", &[4, 8], &[0], "andn $r $0 $1"),
    ("SHLD", &[4, 8], &[0], "shld $0 $1 $2b"),
    ("POPCNT TZCNT LZCNT", &[4, 8], &[0], "$op $r $0"),
    ("MOVZX", &[1, 2], &[0], "movzx $r:4 $0"),
    ("MOVZX", &[4], &[0], "mov $r $0"),
    ("MOVSX", &[1, 2], &[4, 8], "movsx $r:x $0"),
    ("MOVSX", &[4], &[8], "movsxd $r:x $0"),
    ("CMP ADDflags", &[1, 2, 4, 8], &[0], "$op $0 $1i | $zero"),
    ("TEST", &[1, 2, 4, 8], &[0], "test $0 $1i"),
    ("TESTzero", &[4, 8], &[0], "test $0 $0"),
    ("CMPcarry", &[4, 8], &[0], "cmp $0 $1"),
    ("BT", &[4, 8], &[0], "bt $0 $1b"),
    ("UCOMIS", &[4, 8], &[0], "ucomi$f $0 $1"),
    ("SET", &[2], &[0], "mov $r:4 0; setb $r:1"),
    ("SET", &[15], &[0], "mov $r:4 0; setg $r:1"),
    ("CMOV", &[4, 8], &[12], "cmovl $0 $1"),
    ("CMOV", &[4, 8], &[17], "cmovne $0 $1; cmovp $0 $1"),
    ("FCMOV", &[4, 8], &[7], "jbe end; movaps $0 $1"),
    ("FADD FMUL FSUB FMIN FDIV FMAX", &[4, 8], &[0], "$op$f $0 $1"),
    ("FAND FXOR", &[4, 8], &[0], "$opps $0 16[rip]"),
    ("FSQRT", &[4, 8], &[0], "$clear sqrt$f $r $0"),
    ("CVTF2F", &[4], &[0], "$clear cvtss2sd $r $0"),
    ("CVTF2F", &[8], &[0], "$clear cvtsd2ss $r $0"),
    ("CVTI2F", &[4, 8], &[4, 8], "$clear cvtsi2$g $r $0"),
    ("CVTF2I", &[4, 8], &[4, 8], "cvtt$g2si $r $0:x"),
    ("MOVI2F MOVF2I", &[4], &[0], "movd $r $0"),
    ("MOVI2F MOVF2I", &[8], &[0], "movq $r $0"),
    ("LEA", &[4, 8], &[0], "lea $r $a:0"),
    ("LOAD LOADordered", &[1, 2], &[0], "movzx $r:4 $a"),
    ("LOAD LOADordered", &[4, 8], &[0], "mov $r $a"),
    ("LOADSX", &[1, 2], &[4, 8], "movsx $r:x $a"),
    ("LOADSX", &[4], &[8], "movsxd $r:x $a"),
    ("FLOAD FLOADordered", &[4, 8, 16], &[0], "mov$f $r $a"),
    ("STORE", &[1, 2, 4, 8], &[0], "mov $a $2i"),
    ("FSTORE", &[4, 8, 16], &[0], "mov$f $a $2"),
    ("ADDload ORload ANDload SUBload XORload IMULload", &[4, 8], &[0], "$op $0 $a"),
    ("CMPload", &[1, 2, 4, 8], &[0], "cmp $0 $a"),
    ("FADDload FMULload FSUBload FDIVload", &[4, 8], &[0], "$op$f $0 $a"),
    ("UCOMISload", &[4, 8], &[0], "ucomi$f $0 $a"),
    ("ADDmem ORmem ANDmem SUBmem XORmem CMPmem TESTmem", &[1, 2, 4, 8], &[0], "$op $a $2i"),
    ("XCHG", &[1, 2, 4, 8], &[0], "xchg $a $2"),
    ("XADD CMPXCHG", &[1, 2, 4, 8], &[0], "lock $op $a $2"),
    ("MFENCE", &[0], &[0], "mfence"),
    ("PREFETCH", &[1], &[0], "prefetchnta $a"),
    ("PREFETCH", &[1], &[1], "prefetcht0 $a"),
    ("ALLOCA", &[32], &[0], "neg rax; lea rax 0[rsp+rax*1+0]; and rax -32; lea rsp 0[rax+0]"),
    ("GETSP", &[8], &[0], "mov $r rsp"),
    ("SETSP", &[8], &[0], "mov rsp $0"),
    ("GETFP", &[8], &[0], "mov $r rbp"),
    ("GETRA", &[8], &[0], "mov $r 8[rbp+8]"),
    ("TLSlocal", &[8], &[0], "mov $r 8[fs:+0]; lea $r 0[$r+0]"),
    ("TLSinitial", &[8], &[0], "mov $r 8[rip]; add $r 8[fs:+0]"),
    ("TLSdynamic", &[8], &[0], "lea rdi 0[rip]; call end"),
    ("JMPtable", &[0], &[0], "lea rcx 0[rip]; movsxd rax 4[rcx+rax*4+0]; add rax rcx; jmp rax"),
];

const EDGES: [i64; 11] = [0, 1, -1, 127, 128, -128, -129, 0x7fff, -0x8000, 0x7fff_ffff, -0x8000_0000];
/// Where the only slot is, from `rsp`.
const SLOT_OFFSET: i32 = 128;

#[test]
fn every_op_decodes_as_its_template() {
    let mut rng = Rng::with_seed(1);
    for op in TARGET.all_ops().filter(|&op| !op.is_generic() && !has_own_test(op) && !is_sequence(op)) {
        let name = TARGET.row(op).name;
        let templates: Vec<_> = TEMPLATES.iter().filter(|row| row.0.split(' ').any(|known| known == name)).collect();
        assert!(!templates.is_empty(), "{name} has no template");
        for &&(_, sizes, extras, template) in templates.iter().cycle().take(600) {
            let (size, extra) = (*rng.choice(sizes).unwrap(), *rng.choice(extras).unwrap());
            let case = Case::random(&mut rng, op, size, extra, template);
            let (found, expected) = (decode(&case.encode()), case.expected(template));
            assert!(expected.contains(&found), "{name} is `{found}` and not one of {expected:?}");
        }
    }
}

fn encoding(op: Op) -> super::encode::Encoding {
    super::table::ENCODINGS[usize::from(op.0) - Op::FIRST_MACHINE]
}

/// `JCC` leaves a gap for a branch, the tables check their own rows, and programs check the other ops of AVX-512.
fn has_own_test(op: Op) -> bool {
    use super::encode::Encoding::{Branch, Evex, EvexLoad, MaskLogic, MaskMove, Row, RowLoad, System};
    matches!(encoding(op), Branch | Row | RowLoad | Evex | EvexLoad | System | MaskMove | MaskLogic(_))
        || matches!(op, super::table::op::VLOAD | super::table::op::VSTORE)
}

fn is_sequence(op: Op) -> bool {
    use super::encode::Encoding::*;
    matches!(
        encoding(op),
        X87(_) | WideExchange | WideLoad | StackGuard | SetJump | LongJump | VectorConstant | Bytes([])
    )
}

#[test]
fn long_sequences_decode_as_recorded() {
    let line = |op: Op| {
        let mut f = Function::new(&TARGET, Signature::default());
        let (row, block) = (TARGET.row(op), f.add_block());
        let place = |regs: RegSet, nth: usize| regs.iter().take(nth + 1).last().map_or(Loc::None, Loc::Reg);
        let locs: Vec<Loc> = (1..).zip(row.args).map(|(nth, operand)| place(operand.regs, nth)).collect();
        let args =
            vec![f.leaf(generic::Imm, Type::I64, 7, Ref::NONE); if row.variadic.is_some() { 2 } else { locs.len() }];
        let value = f.create(ValueData::new(op, Type::vector(Type::I64, 2)).with_aux(8 | 10 << 8), &args);
        f.append(block, value);
        f.locations.set(value, place(row.result.regs, 0), &[&locs[..], &[Loc::None]].concat());
        format!("{}: {}\n", row.name, decode(&encode(&f, value).bytes))
    };
    let text: String = TARGET.all_ops().filter(|&op| !op.is_generic() && is_sequence(op)).map(line).collect();
    expect_test::expect_file!["sequences.txt"].assert_eq(&text);
}

#[test]
fn branches_reach_the_ends_of_their_ranges() {
    let names = "jo jno jb jae je jne jbe ja js jns jp jnp jl jge jle jg jmp";
    for (kind, name) in (0..).zip(names.split(' ')) {
        for (index, form) in TARGET.isa.branch_forms(kind).iter().enumerate() {
            for distance in [*form.reach.start(), 0, *form.reach.end()] {
                let mut code = Vec::new();
                TARGET.isa.encode_branch(&mut code, kind, index, distance);
                let found = Decoder::new(64, &code, DecoderOptions::NONE).decode();
                assert_eq!((lower(found.mnemonic()), found.near_branch_target() as i64), (name.into(), distance));
                assert_eq!([code.len(), found.len()], [form.size.into(); 2]);
            }
        }
    }
}

#[test]
fn padding_is_only_nops() {
    for size in 1..40 {
        let mut code = Vec::new();
        TARGET.isa.pad(&mut code, size);
        assert_eq!(code.len(), size);
        assert!(decode(&code).split("; ").all(|text| text.starts_with("nop")), "{code:x?}");
    }
}

#[test]
fn constants_fill_the_whole_register() {
    let cases = [
        (Type::I32, -1, "mov r9d -1"),
        (Type::I64, -1, "mov r9 -1"),
        (Type::I64, 0xffff_ffff, "mov r9d -1"),
        (Type::I64, -0x8000_0001, "mov r9 -2147483649"),
        (Type::I64, 0, "xor r9d r9d"),
    ];
    for (ty, bits, expected) in cases {
        let mut f = Function::new(&TARGET, Signature::default());
        let constant = f.make_const(ty, bits);
        let value = f.create(ValueData::new(generic::Transfer, Type::VOID), &[constant]);
        f.locations.set(value, Loc::Reg(R9), &[Loc::None]);
        assert_eq!(decode(&encode(&f, value).bytes), expected);
    }
}

/// One value in a function of its own.
struct Case {
    f: Function,
    value: Value,
    size: u8,
    extra: u8,
    address: String,
}

impl Case {
    fn random(rng: &mut Rng, op: Op, size: u8, extra: u8, template: &str) -> Self {
        let mut f = Function::new(&TARGET, Signature::default());
        let (row, block, slot) = (TARGET.row(op), f.add_block(), f.add_slot(8, Align::of(8)));
        let symbol = f.add_symbol(SymbolRef::Named("symbol".into()));
        let pick =
            |rng: &mut Rng, regs: RegSet| rng.choice(regs.iter().collect::<Vec<_>>()).map_or(Loc::None, Loc::Reg);
        let (mut args, mut locs) = (Vec::new(), Vec::new());
        for (index, operand) in row.args.iter().enumerate() {
            let [is_number, is_bit] = ["i", "b"].map(|kind| template.contains(&format!("${index}{kind}")));
            let number = Type::int(8 * u32::from(size)).sext(*rng.choice(&EDGES).unwrap());
            args.push(f.leaf(generic::Imm, Type::I64, if is_bit { rng.i64(0..64) } else { number }, Ref::NONE));
            locs.push(match rng.u8(..4) {
                0 if is_number || is_bit => Loc::None,
                1 if operand.memory && !locs.contains(&Loc::Slot(slot)) => Loc::Slot(slot),
                _ => pick(rng, operand.regs),
            });
        }
        let mut data = ValueData::new(op, Type::I64).with_aux(i64::from(size) | i64::from(extra) << 8);
        let mut address = String::from("rip");
        if row.reference == RefClass::Symbol {
            data.reference = symbol.into();
        } else if row.reference == RefClass::Any {
            let at = usize::from(row.name.ends_with("load"));
            let (mut offset, scale) = (*rng.choice(&EDGES).unwrap(), 1 << rng.u8(..4));
            let mut start = 0;
            match rng.u8(..8) {
                0 => (locs[at], locs[at + 1], data.reference) = (Loc::None, Loc::None, symbol.into()),
                1 => (locs[at], data.reference, start, offset) = (Loc::None, slot.into(), SLOT_OFFSET, offset / 2),
                2 => locs[at] = Loc::None,
                _ => {}
            }
            if rng.bool() {
                locs[at + 1] = Loc::None;
            }
            data.aux = data.aux << 40 | scale << 32 | offset & 0xffff_ffff;
            if data.reference.symbol().is_none() {
                let base = if start == 0 { locs[at].reg() } else { Some(RSP) };
                let index = locs[at + 1].reg().map(|index| format!("+{}*{scale}", name(index, 8))).unwrap_or_default();
                let base = base.map(|base| name(base, 8)).unwrap_or_default();
                address = format!("{base}{index}{:+}", offset + i64::from(start));
            }
        }
        let value = f.create(data, &args);
        f.append(block, value);
        let result = if row.is(Traits::TIED) { locs[0] } else { pick(rng, row.result.regs) };
        f.locations.set(value, result, &locs);
        Self { f, value, size, extra, address }
    }

    fn encode(&self) -> Vec<u8> {
        let code = encode(&self.f, self.value);
        if self.f.row(self.value).reference == RefClass::Any && self.f[self.value].reference.symbol().is_some() {
            // The CPU counts from the end of the instruction, and the relocation from its own place.
            let (place, _, _, addend) = code.references[0];
            let to_end = code.bytes.len() as i64 - i64::from(place.bytes);
            assert_eq!(addend + to_end, i64::from(self.f[self.value].aux as i32));
        }
        code.bytes
    }

    fn expected(&self, template: &str) -> Vec<String> {
        let locations = &self.f.locations;
        let (result, row) = (locations.result(self.value), self.f.row(self.value));
        let arg = |index| if index < row.args.len() { locations.arg(self.value, index) } else { Loc::None };
        let number = |index: usize| self.f.args(self.value).get(index).map_or(0, |&arg| self.f[arg].aux);
        let suffix = |size| ["ss", "sd", "", "ups"][usize::from(size / 4).clamp(1, 4) - 1];
        let mnemonic = row.name.trim_end_matches(char::is_lowercase).trim_start_matches('F').to_lowercase();
        let sum = if arg(1) == Loc::None { format!("0[$0:8{:+}]", number(1)) } else { "0[$0:8+$1:8*1+0]".into() };
        let is_zero = mnemonic == "cmp" && arg(1) == Loc::None && number(1) == 0;
        let mut text = template
            .replace("$op", &mnemonic)
            .replace("$sum", &sum)
            .replace("$zero", if is_zero { "test $0 $0" } else { "" })
            .replace("$clear ", if result == arg(0) { "" } else { "xorps $r $r; " })
            .replace("$f", suffix(self.size))
            .replace("$g", suffix(self.extra));
        for (colon, size) in [(":0", 0), (":1", 1), (":4", 4), (":8", 8), (":x", self.extra), ("", self.size)] {
            let show = |place, number: i64| match place {
                Loc::Reg(reg) => name(reg, size),
                Loc::Slot(_) => format!("{size}[rsp+{SLOT_OFFSET}]"),
                Loc::None => number.to_string(),
            };
            text = text.replace(&format!("$r{colon}"), &show(result, 0));
            text = text.replace(&format!("$a{colon}"), &format!("{size}[{}]", self.address));
            for (index, kind) in (0..3).flat_map(|index| ["i", "b", ""].map(|kind| (index, kind))) {
                text = text.replace(&format!("${index}{kind}{colon}"), &show(arg(index), number(index)));
            }
        }
        if let Some((sum, step)) =
            text.split(" | ").next().and_then(|first| first.strip_prefix("add ")?.rsplit_once(' '))
        {
            let short = [("1", "inc"), ("-1", "dec")].into_iter().find(|known| known.0 == step);
            text = short.map_or(text.clone(), |(_, name)| {
                text.replacen(&format!("add {sum} {step}"), &format!("{name} {sum}"), 1)
            });
        }
        // The short forms of a sum are right only if the result's register holds the other operand.
        let applies = |index: usize| row.name != "ADD" || index > 1 || result == arg(index);
        text.split(" | ").enumerate().filter(|&(index, _)| applies(index)).map(|(_, text)| text.into()).collect()
    }
}

fn encode(f: &Function, value: Value) -> CodeBuffer {
    let place = (RSP, SLOT_OFFSET);
    let mut out = Emitter {
        f,
        facts: &Options::default(),
        frame: Frame { needs: FrameNeeds::default(), locals: place, incoming: place, outgoing: place, size: 0 },
        slot_offsets: &SecondaryMap::new(),
        block_labels: &SecondaryMap::with_default(Label(0)),
        fallthrough: None,
        flags_live: false,
        code: CodeBuffer::default(),
    };
    TARGET.isa.encode(&mut out, value);
    out.code
}

/// The decoder's name for the low `size` bytes of `reg`.
fn name(reg: Reg, size: u8) -> String {
    let whole = TARGET.register_names[reg.index()];
    let numbered = whole.as_bytes()[1].is_ascii_digit();
    match size {
        _ if whole.starts_with("xmm") => whole.into(),
        1 | 2 | 4 if numbered => format!("{whole}{}", ["l", "w", "d"][size.ilog2() as usize]),
        1 => format!("{}l", whole[1..].trim_end_matches('x')),
        2 => whole[1..].into(),
        4 => format!("e{}", &whole[1..]),
        _ => whole.into(),
    }
}

fn lower(name: impl std::fmt::Debug) -> String {
    format!("{name:?}").to_lowercase()
}

fn decode(code: &[u8]) -> String {
    let show = |instruction: Instruction| {
        let operands =
            (0..instruction.op_count()).map(|index| format!(" {}", operand(&instruction, index, code.len())));
        let lock = if instruction.has_lock_prefix() { "lock " } else { "" };
        format!("{lock}{}{}", lower(instruction.mnemonic()), operands.collect::<String>())
    };
    Decoder::new(64, code, DecoderOptions::NONE).into_iter().map(show).collect::<Vec<_>>().join("; ")
}

fn operand(instruction: &Instruction, index: u32, end: usize) -> String {
    let optional =
        |reg, show: &dyn Fn(String) -> String| if reg == Register::None { String::new() } else { show(lower(reg)) };
    match instruction.op_kind(index) {
        OpKind::Register => lower(instruction.op_register(index)),
        OpKind::NearBranch64 if instruction.near_branch_target() == end as u64 => "end".into(),
        OpKind::Memory if instruction.is_ip_rel_memory_operand() => {
            format!("{}[rip]", instruction.memory_size().size())
        }
        OpKind::Memory => format!(
            "{}[{}{}{}{:+}]",
            instruction.memory_size().size(),
            optional(instruction.segment_prefix(), &|segment| segment + ":"),
            optional(instruction.memory_base(), &|base| base),
            optional(instruction.memory_index(), &|index| format!("+{index}*{}", instruction.memory_index_scale())),
            instruction.memory_displacement64() as i64,
        ),
        OpKind::Immediate8 => (instruction.immediate(index) as i8).to_string(),
        OpKind::Immediate16 => (instruction.immediate(index) as i16).to_string(),
        OpKind::Immediate32 => (instruction.immediate(index) as i32).to_string(),
        _ => (instruction.immediate(index) as i64).to_string(),
    }
}
