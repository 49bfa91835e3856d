//! Reads a function. One sweep makes its blocks and values; names are looked up afterwards, in `parse_operands.rs`,
//! so that a use may come before its definition.

use std::{collections::hash_map::Entry, sync::Arc};

use rustc_hash::FxHashMap;

use super::{
    parse_operands::{Operand, Statement},
    parse_symbol::{Outline, symbol_word},
    parse_types::{Types, signature_word},
    scanner::{Parsed, Scanner, Token, fail},
    syntax::attribute_switches,
};
use crate::{
    AliasTag, Align, Assembly, AssemblyId, Binding, Block, Bound, Function, InlinedCall, Piece, Pos, SecondaryMap,
    Signature, SignatureId, Slot, SlotData, SlotKind, SymbolId, SymbolInfo, SymbolRef, Target, Traits, Type, Value,
    ValueData, Variable, op,
    verify::{Fault, check_flow, check_structure},
};

/// Of positions, and of variables.
pub(super) const MAX_SOURCE_IDS: u32 = 1 << 24;

pub(super) struct Parser<'a, 'm> {
    pub f: Function,
    pub outline: &'m Outline<'a>,
    pub types: Types<'a, 'm>,
    pub values: Names<'a, Value>,
    pub blocks: Names<'a, Block>,
    pub slots: Names<'a, Slot>,
    pub tags: Names<'a, u16>,
    pub assembly: Names<'a, AssemblyId>,
    pub symbols: FxHashMap<SymbolRef, SymbolId>,
    pub signatures: FxHashMap<Arc<Signature>, SignatureId>,
    pub statements: Vec<Statement<'a>>,
    /// Each binding with the value that it precedes. Its operand is not looked up yet.
    pub bindings: Vec<(Value, Binding, Option<Operand<'a>>)>,
    /// Where each value is written.
    offsets: SecondaryMap<Value, Option<usize>>,
    /// How many of `bindings` have found the value that they precede.
    attached: usize,
    block: Block,
}

/// All that follows the name. There is no function if this only declares one.
pub(super) fn function<'a>(
    s: &mut Scanner<'a>,
    target: &'static Target,
    outline: &Outline<'a>,
    info: &mut SymbolInfo,
) -> Parsed<Option<Function>> {
    let (at, mut p) = (s.at, Parser::new(target, outline));
    // The signature may name the types that open the body.
    let mut body = *s;
    if body.skip_to_body() {
        while let mut ahead = body
            && ahead.eat_word("type")
            && { ahead }.try_name().is_some()
        {
            body = ahead;
            p.types.define(&mut body)?;
            body.end_line()?;
        }
    }
    let has_signature = s.sees("(");
    let (mut signature, params) = if has_signature { p.types.signature(s)? } else { Default::default() };
    while symbol_word(s, info)? || signature_word(s, &mut signature)? || p.attribute(s)? {}
    if s.sees_line_end() {
        return Ok(None);
    } else if !has_signature || !s.eat("{") {
        return s.expected(if has_signature { "an attribute or `{`" } else { "a signature or an attribute" });
    }
    s.end_line()?;
    if body.at < s.at {
        return fail(at, "only the `{` that opens the body may end a line of the header outside parentheses");
    }
    *s = body;
    p.f.signature = signature.into();
    p.add(ValueData::new(op::Entry, Type::MEM), None, at)?;
    for (index, name) in params {
        p.add(ValueData::new(op::Param, p.f.signature.params[index].ty).with_aux(index as i64), Some(name), name.at)?;
    }
    while !s.sees("}") {
        p.line(s)?;
    }
    p.end_block(s.at)?;
    s.expect("}")?;
    s.end_line()?;
    p.finish(at).map(Some)
}

impl<'a, 'm> Parser<'a, 'm> {
    fn new(target: &'static Target, outline: &'m Outline<'a>) -> Self {
        let mut f = Function::new(target, Signature::default());
        Self {
            block: f.add_block(),
            f,
            outline,
            types: Types::new(target, &outline.types),
            values: Names::new("value"),
            blocks: Names::new("block"),
            slots: Names::new("slot"),
            tags: Names::new("alias tag"),
            assembly: Names::new("assembly"),
            symbols: Default::default(),
            signatures: Default::default(),
            statements: Vec::new(),
            bindings: Vec::new(),
            offsets: Default::default(),
            attached: 0,
        }
    }

    fn finish(mut self, at: usize) -> Parsed<Function> {
        self.f.aggregates = std::mem::take(&mut self.types.aggregates);
        let lacks_memory = self.connect()?;
        let Self { mut f, offsets, .. } = self;
        let report =
            |Fault { value, message }| fail(value.some().and_then(|value| offsets[value]).unwrap_or(at), message);
        check_structure(&f).or_else(report)?;
        if lacks_memory {
            if let Some(value) = f.placed_values().find(|&value| f[value].op == op::Copy && f[value].ty == Type::MEM) {
                report(Fault {
                    value,
                    message: "memory can be copied only where every memory operand is written".into(),
                })?;
            }
            f.thread_memory();
        }
        check_flow(&f).or_else(report)?;
        Ok(f)
    }

    fn attribute(&mut self, s: &mut Scanner) -> Parsed<bool> {
        if s.eat_key("inline") {
            self.f.attributes.inline = s.keyword()?;
        } else if s.eat_key("stack_protector") {
            self.f.attributes.stack_protector = s.keyword()?;
        } else if s.eat_key("signed_return") {
            self.f.attributes.signed_return = s.keyword()?;
        } else if s.eat_key("patch_entry") {
            self.f.attributes.patch_entry = s.integer_in(0, u16::MAX.into())? as u16;
        } else if s.eat_key("patch_prefix") {
            self.f.attributes.patch_prefix = s.integer_in(0, u16::MAX.into())? as u16;
        } else if s.eat_key("type_mark") {
            self.f.attributes.type_mark = s.integer_in(0, u64::MAX.into())? as u64;
        } else if s.eat_key("probes") {
            s.expect("(")?;
            s.list(")", |s| {
                let probe = s.word(|word| crate::Probes::from_name(&word.to_uppercase()));
                probe
                    .map_or_else(|| s.expected("the name of a probe"), Ok)
                    .map(|probe| self.f.attributes.probes |= probe)
            })?;
        } else if s.eat_key("heat") {
            self.f.attributes.heat = s.keyword()?;
        } else if s.eat_key("peak") {
            self.f.attributes.peak = s.integer_in(i8::MIN.into(), i8::MAX.into())? as i8;
        } else if s.eat_key("features") {
            self.f.attributes.features = s.string()?.into();
        } else if s.eat_key("stage") {
            self.f.stage = s.keyword()?;
        } else if s.eat_switch([("layered", &mut false)]) {
            // Files of format 1 may say it. It asked for passes that now decide by what the function holds.
        } else {
            return Ok(s.eat_switch(attribute_switches(&mut self.f.attributes)));
        }
        Ok(true)
    }

    fn line(&mut self, s: &mut Scanner<'a>) -> Parsed<()> {
        if let Some(label) = s.name_before(":") {
            if !self.blocks.known.is_empty() || !self.statements.is_empty() {
                self.end_block(label.at)?;
                self.block = self.f.add_block();
            }
            if s.eat_key("frequency") {
                self.f.set_frequency(self.block, s.u32()?);
            }
            return self.blocks.define(label, self.block).and_then(|()| s.end_line());
        }
        let mut after = *s;
        let word = after.name("a value, a label or `}`")?;
        let is_name = ["=", ",", "%"].iter().any(|punctuation| after.sees(punctuation));
        let declaration: fn(&mut Self, &mut Scanner<'a>) -> Parsed<()> = match if is_name { "" } else { word.text } {
            "slot" => Self::slot,
            "tag" => Self::tag,
            "asm" => Self::asm,
            "source" => Self::source,
            "inlined" => Self::inlined,
            "bind" => Self::bind,
            "statement" => Self::begin_statement,
            "removed" => |p, s| p.statement(s, false),
            "type" => return fail(word.at, "a function's types must come first in its body"),
            _ => {
                after = *s;
                |p, s| p.statement(s, true)
            }
        };
        *s = after;
        declaration(self, s)?;
        s.end_line()
    }

    fn is_terminated(&self) -> bool {
        self.f.terminator(self.block).some().is_some_and(|last| self.f.is(last, Traits::TERMINATOR))
    }

    fn end_block(&self, at: usize) -> Parsed<()> {
        if self.is_terminated() {
            Ok(())
        } else {
            fail(at, "the block before this needs a terminator, such as Jump or Return")
        }
    }

    fn require_open_block(&self, at: usize) -> Parsed<()> {
        if self.is_terminated() { fail(at, "the block has ended, so a label must come first") } else { Ok(()) }
    }

    /// Appends a value, whose arguments come later.
    pub fn add(&mut self, data: ValueData, name: Option<Token<'a>>, at: usize) -> Parsed<Value> {
        self.require_open_block(at)?;
        let implicit = self.f.first(Block::ENTRY).filter(|_| data.op == op::Entry && self.statements.is_empty());
        let value = implicit.unwrap_or_else(|| {
            let value = self.f.create(data, &[]);
            self.f.append(self.block, value);
            value
        });
        self.bindings[self.attached..].iter_mut().for_each(|binding| binding.0 = value);
        self.attached = self.bindings.len();
        self.register(value, name, at)
    }

    pub fn register(&mut self, value: Value, name: Option<Token<'a>>, at: usize) -> Parsed<Value> {
        self.offsets[value] = Some(at);
        name.map_or(Ok(()), |name| self.values.define(name, value))?;
        Ok(value)
    }

    /// `name size=8 align=8 kind refs=(0, 8)`
    fn slot(&mut self, s: &mut Scanner<'a>) -> Parsed<()> {
        let name = s.name("the slot's name")?;
        let size = if s.eat_key("size") { s.size()? } else { s.expected("`size=`")? };
        let align = if s.eat_key("align") { s.align()? } else { Align::of(size | 16).min(self.f.target.stack_align) };
        let (kind, arrays) = (s.try_keyword().unwrap_or(SlotKind::Local), s.try_keyword().unwrap_or_default());
        let slot = self.f.slots.push(SlotData { size, align, kind, arrays, is_watched: s.eat_word("watched") });
        if s.eat_key("name") {
            self.f.slot_names.insert(slot, s.string()?.into());
        }
        if s.eat_key("refs") {
            let ((), mut offsets) = (s.expect("(")?, Vec::new());
            s.list(")", |s| s.u32().map(|offset| offsets.push(offset)))?;
            self.f.stack_objects.insert(slot, offsets.into());
        }
        self.slots.define(name, slot)
    }

    /// `name = [type at offset, ...]`
    fn tag(&mut self, s: &mut Scanner<'a>) -> Parsed<()> {
        let (name, (), (), mut path) = (s.name("the tag's name")?, s.expect("=")?, s.expect("[")?, Vec::new());
        s.list("]", |s| {
            let ty =
                s.word(|word| Some(xxhash_rust::xxh3::xxh3_64(word.as_bytes()) as u32)).map_or_else(|| s.u32(), Ok)?;
            path.push((ty, if s.eat_word("at") { s.u32()? } else { 0 }));
            Ok(())
        })?;
        self.f.alias_tags.push(AliasTag(path.into()));
        match u16::try_from(self.f.alias_tags.len()) {
            Ok(number) => self.tags.define(name, number),
            Err(_) => fail(name.at, "a function may have at most 65535 alias tags"),
        }
    }

    /// `name = "template" "constraints" signature`
    fn asm(&mut self, s: &mut Scanner<'a>) -> Parsed<()> {
        let (name, (), template, constraints) = (s.name("a name")?, s.expect("=")?, s.string()?, s.string()?);
        let id = self.f.assembly.push(Assembly { template, constraints, signature: self.types.signature(s)?.0 }.into());
        self.assembly.define(name, id)
    }

    /// `positions=3 variables=2`, which the function then has at least.
    fn source_ids(&mut self, s: &mut Scanner<'a>) -> Parsed<[u32; 2]> {
        let mut count = |key| if s.eat_key(key) { s.integer_in(0, MAX_SOURCE_IDS.into()) } else { Ok(0) };
        let (positions, variables) = (count("positions")? as u32, count("variables")? as u32);
        self.f.source.positions = self.f.source.positions.max(positions);
        self.f.source.variables = self.f.source.variables.max(variables);
        Ok([positions, variables])
    }

    fn source(&mut self, s: &mut Scanner<'a>) -> Parsed<()> {
        self.source_ids(s).map(drop)
    }

    fn inlined(&mut self, s: &mut Scanner<'a>) -> Parsed<()> {
        let (callee, [first_pos, first_variable], call) = (self.symbol_ref(s)?, self.source_ids(s)?, self.position(s)?);
        self.f.source.inlined.push(InlinedCall { callee, call, first_pos, first_variable });
        Ok(())
    }

    /// `!3`, or nothing.
    pub fn position(&mut self, s: &mut Scanner<'a>) -> Parsed<Pos> {
        if !s.eat("!") {
            return Ok(Pos::NONE);
        }
        let number = s.integer_in(0, (MAX_SOURCE_IDS - 1).into())? as u32;
        self.f.source.positions = self.f.source.positions.max(number + 1);
        Ok(Pos::from_u32(number))
    }

    fn begin_statement(&mut self, s: &mut Scanner<'a>) -> Parsed<()> {
        self.require_open_block(s.at)?;
        let binding = Binding::statement(self.position(s)?);
        self.bindings.push((Value::NONE, binding, None));
        Ok(())
    }

    /// `var0 [offset, size]`
    fn piece(&mut self, s: &mut Scanner<'a>) -> Parsed<Piece> {
        let number = s.word(|word| word.strip_prefix("var")?.parse().ok().filter(|&number| number < MAX_SOURCE_IDS));
        let Some(number) = number else {
            return s.expected(&format!("a variable from var0 to var{}", MAX_SOURCE_IDS - 1));
        };
        self.f.source.variables = self.f.source.variables.max(number + 1);
        let ((), offset, (), size, ()) = (s.expect("[")?, s.u32()?, s.expect(",")?, s.u32()?, s.expect("]")?);
        Ok(Piece { variable: Variable::from_u32(number), offset, size })
    }

    /// A piece or `truth`, then `= value`, `at address` or `unknown`.
    fn bind(&mut self, s: &mut Scanner<'a>) -> Parsed<()> {
        self.require_open_block(s.at)?;
        let piece = if s.eat_word("truth") { Piece::TRUTH } else { self.piece(s)? };
        let bound = match () {
            () if s.eat("=") => Bound::Value(Value::NONE),
            () if s.eat_word("at") => Bound::At(Value::NONE),
            () if s.eat_word("unknown") => Bound::Unknown,
            () => return s.expected("`=`, `at` or `unknown`"),
        };
        let operand = bound.value().map(|_| self.operand(s)).transpose()?;
        self.bindings.push((Value::NONE, Binding { piece, bound }, operand));
        Ok(())
    }
}

/// The names of one kind of thing.
pub(super) struct Names<'a, T> {
    kind: &'static str,
    pub known: FxHashMap<&'a str, T>,
}

impl<'a, T: Copy> Names<'a, T> {
    pub fn new(kind: &'static str) -> Self {
        Self { kind, known: FxHashMap::default() }
    }

    pub fn define(&mut self, name: Token<'a>, thing: T) -> Parsed<()> {
        match self.known.entry(name.text) {
            Entry::Occupied(_) => return fail(name.at, format!("the {} `{}` is defined twice", self.kind, name.text)),
            Entry::Vacant(entry) => entry.insert(thing),
        };
        Ok(())
    }

    pub fn find(&self, name: Token) -> Parsed<T> {
        let missing = || fail(name.at, format!("there is no {} `{}`", self.kind, name.text));
        self.known.get(name.text).copied().map_or_else(missing, Ok)
    }

    pub fn parse(&self, s: &mut Scanner) -> Parsed<T> {
        self.find(s.name("a name")?)
    }
}
