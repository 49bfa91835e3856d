//! Fills in the templates of assembly statements. The driver has the result assembled.
//!
//! A jump to a label lands on a stub that records which label it was, and the code after the statement tests that.
//!
//! ```text
//! "jz ${0:l}" "!i"    =>        jz .Lgoto7_1;  mov $0, %eax;  jmp .Lgoto7_0
//!                           .Lgoto7_1:  mov $1, %eax
//!                           .Lgoto7_0:
//! ```

use weir_ir::assembly::{Choice, Constraint, Fragment, Language, Operand, Role, SECOND_DIALECT, SYMBOL_MARK, Word};
use weir_ir::{Align, Code, Emitter, Error, Gap, Mark, Param, Passing, RegSet, Result, SymbolRef, Value};

/// Leaves one idle instruction for the statement and says where, unless it needs no assembler.
pub fn reserve(out: &mut Emitter, value: Value) -> Option<Mark> {
    let assembly = out.f.statement(value);
    let template = assembly.template.trim_start_matches(SECOND_DIALECT);
    let is_copied =
        |code: &str| out.f.target.isa.language().is_some_and(|language| language.unallocated(code).is_some());
    let is_plain = |it: Constraint| {
        it.role != Role::Label && !it.codes.contains('@') && (it.role == Role::Clobber || !is_copied(it.codes))
    };
    if Constraint::list(&assembly.constraints).all(is_plain) {
        if template.trim().is_empty() {
            return None;
        }
        if let Some(align) = lone_alignment(template) {
            out.f.target.isa.flush(out, false);
            out.code.gaps.push((out.code.bytes.len() as u32, Gap::Align { align, max: u8::MAX }));
            return None;
        }
    }
    out.f.target.isa.flush(out, false);
    let mark = out.code.mark();
    out.f.target.isa.pad(&mut out.code.bytes, 1);
    Some(mark)
}

/// How many bytes these statements may add. A directive such as `.rept` or `.space` may add any number.
pub fn room(statements: &[(Mark, Vec<Word>)]) -> i64 {
    /// A line may be an assembler's own macro of two instructions.
    const BYTES_PER_LINE: i64 = 8;
    /// Beyond the reach of every short branch.
    const UNBOUNDED: i64 = 1 << 32;

    let is_directive = |word: &str| word.starts_with('.') && !word.starts_with(".L");
    let bytes = |line: &str| match line.rsplit(':').next().and_then(|rest| rest.split_whitespace().next()) {
        // Every statement is wrapped in some of these, which make no code.
        Some(".set" | ".machine" | ".syntax" | ".att_syntax" | ".intel_syntax") => 0,
        Some(word) if is_directive(word) => UNBOUNDED,
        _ => BYTES_PER_LINE,
    };
    let texts = statements.iter().flat_map(|(_, words)| words).filter_map(|word| match word {
        Word::Text(text) => Some(text),
        _ => None,
    });
    texts.flat_map(|text| text.split(['\n', ';'])).map(bytes).fold(0, |sum, bytes| UNBOUNDED.min(sum + bytes))
}

fn lone_alignment(template: &str) -> Option<Align> {
    let (directive, number) = template.trim().split_once([' ', '\t'])?;
    let number: u64 = Some(number.trim()).filter(|number| !number.starts_with('0'))?.parse().ok()?;
    let bytes = match directive {
        ".p2align" => 1 << number.min(63),
        ".balign" => number,
        _ => return None,
    };
    (bytes.is_power_of_two() && bytes <= 256).then(|| Align::of(bytes))
}

/// Fails if a statement uses one of the registers that address the frame.
pub fn check_registers(f: &weir_ir::Function, value: Value, reserved: RegSet) -> Result<()> {
    let signature = &f.statement(value).signature;
    let mut used = signature.params.iter().chain(&signature.results).filter_map(|param| param.reg);
    used.find(|&reg| reserved.contains(reg)).map_or(Ok(()), |reg| {
        let name = f.target.register_names[reg.index()];
        Err(Error::new(format!("inline assembly uses {name}, which holds the address of this function's frame")))
    })
}

pub fn add(code: &mut Code, offset: u32, words: Vec<Word>) {
    for word in &words {
        if let Word::Symbol(symbol) = word {
            code.symbols.push(symbol.clone());
        }
    }
    code.fragments.push(Fragment { offset, words });
}

enum Entry<'a> {
    Operand(Operand, Option<&'a SymbolRef>),
    Label(usize),
}

pub fn words(out: &Emitter, value: Value) -> Result<Vec<Word>> {
    let (f, assembly) = (out.f, out.f.statement(value));
    let language = f.target.isa.language().ok_or_else(|| Error::unsupported("inline assembly on this target"))?;
    let unplaced = || Error::new("an operand of inline assembly has no place");
    let mut arguments = assembly.signature.params.iter().zip(f.data_args(value));
    let mut results = assembly.signature.results.iter();
    let (mut entries, mut conditions, mut labels) = (Vec::new(), Vec::new(), 0);
    let (mut copies, size) = (String::new(), |it: &Param| it.ty.bytes() << u32::from(it.passing != Passing::Plain));
    for constraint in Constraint::list(&assembly.constraints) {
        let tie = constraint.codes.parse().ok().and_then(|output| Constraint::list(&assembly.constraints).nth(output));
        let unallocated = language.unallocated(tie.unwrap_or(constraint).codes);
        let stand_in = |carrier| unallocated.map(|(kind, is_free)| (language.paired_with(kind, carrier), is_free));
        if constraint.role == Role::Label {
            labels += 1;
            entries.push(Entry::Label(labels));
        } else if constraint.is_result() {
            let (reg, result) = results.next().and_then(|result| Some((result.reg?, result))).ok_or_else(unplaced)?;
            conditions.extend(stand_in(reg).map(|(named, _)| language.copy(reg, named, size(result))));
            if let Some(Choice::Condition) = language.choice(constraint.codes) {
                conditions.extend(language.read_condition(constraint.codes, reg));
            }
            entries.push(Entry::Operand(Operand::Register(stand_in(reg).map_or(reg, |it| it.0), size(result)), None));
        } else if constraint.is_argument() {
            let (param, &argument) = arguments.next().ok_or_else(unplaced)?;
            let (reference, offset) = (f[argument].reference, f[argument].aux);
            let symbol = reference.symbol().map(|symbol| &f.symbols[symbol]);
            let operand = match (param.reg, reference.slot().map(|slot| out.slot_address(slot))) {
                (Some(reg), _) if constraint.is_indirect => Operand::Memory(Some(reg), 0),
                (Some(reg), _) => match stand_in(reg) {
                    None => Operand::Register(reg, size(param)),
                    Some((named, true)) => {
                        copies += &format!("{}\n\t", language.copy(named, reg, size(param)));
                        Operand::Register(named, size(param))
                    }
                    Some(_) => {
                        return Err(Error::unsupported(format_args!(
                            "an input of inline assembly in {}",
                            constraint.codes
                        )));
                    }
                },
                (None, Some((base, start))) => Operand::Memory(Some(base), offset.wrapping_add(start.into())),
                _ if constraint.is_indirect => Operand::Memory(None, offset),
                _ if matches!(language.choice(constraint.codes), Some(Choice::Stack(_))) => Operand::Stack(offset),
                _ if symbol.is_some() => Operand::Symbol(offset),
                _ => Operand::Integer(offset),
            };
            entries.push(Entry::Operand(operand, symbol));
        }
    }

    let (mut text, [before, after]) = (Text { language, words: Vec::new() }, language.around_statement());
    text.push(&copies);
    text.push(before);
    match assembly.template.strip_prefix(SECOND_DIALECT) {
        None => text.fill(&assembly.template, &entries, 0)?,
        Some(template) => {
            text.push(&format!("{}\n\t", language.dialect(1)));
            text.fill(template, &entries, 1)?;
            text.push(&format!("\n\t{}", language.dialect(0)));
        }
    }
    if labels > 0 {
        let selector = results.next().and_then(|result| result.reg).ok_or_else(unplaced)?;
        for label in 0..=labels {
            let (set, jump) = language.set_and_jump(selector, label);
            text.push(&format!("\n\t{set}\n"));
            if label < labels {
                text.push(&format!("\t{jump} "));
                text.label(0);
                text.push("\n");
            }
            text.label((label + 1) % (labels + 1));
            text.push(":");
        }
    }
    text.push(after);
    conditions.iter().for_each(|condition| text.push(&format!("\n\t{condition}")));
    Ok(text.words)
}

struct Text<'a> {
    language: &'a dyn Language,
    words: Vec<Word>,
}

impl Text<'_> {
    fn fill(&mut self, template: &str, entries: &[Entry], dialect: usize) -> Result<()> {
        let malformed = || Error::new(format!("the template `{template}` of inline assembly has a bad operand"));
        // Within `$(a$|b$)`, which of the alternatives this is.
        let (mut rest, mut alternative) = (template, None);
        loop {
            let is_shown = alternative.is_none_or(|alternative| alternative == dialect);
            let plain = rest.find('$').unwrap_or(rest.len());
            self.push(if is_shown { &rest[..plain] } else { "" });
            let Some(escape) = rest.get(plain + 1..) else { return Ok(()) };
            let length = match escape.bytes().next() {
                Some(b'{') => escape.find('}').ok_or_else(malformed)? + 1,
                Some(b'$' | b'(' | b'|' | b')') => 1,
                _ => escape.find(|letter: char| !letter.is_ascii_digit()).unwrap_or(escape.len()),
            };
            rest = &escape[length..];
            match escape[..length].trim_matches(['{', '}']) {
                "(" => alternative = Some(0),
                "|" if alternative.is_some() => alternative = alternative.map(|index| index + 1),
                ")" if alternative.is_some() => alternative = None,
                _ if !is_shown => {}
                ")" => self.push("}"),
                sign @ ("$" | "|") => self.push(if sign == "$" && dialect == 1 { "" } else { sign }),
                ":uid" => self.words.push(Word::Unique),
                ":private" => self.push(".L"),
                operand => {
                    let (number, modifier) = operand.split_once(':').unwrap_or((operand, ""));
                    match *number.parse().ok().and_then(|number: usize| entries.get(number)).ok_or_else(malformed)? {
                        Entry::Label(label) => self.label(label),
                        Entry::Operand(operand, symbol) => {
                            let text = self.language.operand(operand, modifier.chars().next(), dialect);
                            let text = text.filter(|_| modifier.len() <= 1).ok_or_else(malformed)?;
                            for (index, part) in text.split(SYMBOL_MARK).enumerate() {
                                self.words.extend(symbol.filter(|_| index > 0).cloned().map(Word::Symbol));
                                self.push(part);
                            }
                        }
                    }
                }
            }
        }
    }

    fn label(&mut self, label: usize) {
        self.push(".Lgoto");
        self.words.push(Word::Unique);
        self.push(&format!("_{label}"));
    }

    fn push(&mut self, text: &str) {
        match self.words.last_mut() {
            Some(Word::Text(last)) => last.push_str(text),
            _ => self.words.push(Word::Text(text.into())),
        }
    }
}
