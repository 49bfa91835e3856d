//! Reads the line of one value, and later connects it to the values and blocks that it names.

use std::sync::{Arc, LazyLock};

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{
    parse_function::Parser,
    parse_types::register,
    scanner::{Parsed, Scanner, Token, fail},
    syntax::{implied_type, may_omit_fields, sole_type},
};
use crate::{
    Binding, Block, Class, Flags, Loc, Op, OpRow, RefClass, Signature, SignatureId, Stage, SymbolId, SymbolRef, Traits,
    Type, Value, ValueData, op,
};

pub(super) struct Statement<'a> {
    value: Value,
    at: usize,
    result: Loc,
    operands: Vec<Operand<'a>>,
    succs: SmallVec<[Token<'a>; 2]>,
    /// For a call that does not write its signature: what is known of it without the types of the arguments.
    open_signature: Option<Box<Signature>>,
}

#[derive(Clone, Copy)]
pub(super) struct Operand<'a> {
    term: Term<'a>,
    at: usize,
    loc: Loc,
    /// For a phi, the predecessor.
    from: Option<Token<'a>>,
}

#[derive(Clone, Copy)]
enum Term<'a> {
    Name(Token<'a>),
    /// Takes its type from its place.
    Number(Token<'a>),
    Leaf(Value),
}

/// The types between `<` and `>`.
type Written = SmallVec<[Type; 2]>;

/// Reading.
impl<'a> Parser<'a, '_> {
    /// `names = Op.flags <types> [fields] {reference} operands -> successors align=8 tag=name !position`
    pub fn statement(&mut self, s: &mut Scanner<'a>, is_placed: bool) -> Parsed<()> {
        let (names, result) = self.defined_names(s)?;
        let at = s.at;
        let (mut data, mut types) = self.head(s)?;
        let row = self.f.target.row(data.op);
        let (operands, succs) = self.operands_and_succs(s, data.op)?;
        self.trailer(s, &mut data)?;
        if !succs.is_empty() && !row.is(Traits::TERMINATOR) {
            return fail(succs[0].at, format!("{} has no successors", row.name));
        }
        let own_type = if row.is(Traits::WRITES_MEMORY) { Type::MEM } else { Type::VOID };
        let names_results = row.is(Traits::RESULTS) && !row.is(Traits::TERMINATOR) && types[..] != [own_type];
        let is_open = row.reference == RefClass::Signature && data.reference.is_none();
        let open_signature = is_open.then(|| self.open_signature(data.op, &operands, &types)).transpose()?;
        if names_results && types.is_empty() {
            types = self.result_types(&data, open_signature.as_deref(), &operands);
        }
        data.ty = match types[..] {
            _ if row.is(Traits::RESULTS) => own_type,
            [ty] => ty,
            _ => self.inferred_type(&data, &operands, &types, at)?,
        };
        let yielded = if names_results { types.len() } else { 1 };
        if names.len() > yielded {
            return fail(
                names[yielded].at,
                format!("{} has no result for this name; is its `<type>` missing?", row.name),
            );
        }
        let name = names.first().copied().filter(|_| !names_results);
        if row.is(Traits::LEAF) && operands.is_empty() {
            let leaf = self.leaf(data, at)?;
            return name.map_or(Ok(()), |name| self.values.define(name, leaf));
        }
        let value = if is_placed { self.add(data, name, at)? } else { self.add_removed(data, name, at)? };
        self.statements.push(Statement { value, at, result, operands, succs, open_signature });
        for (index, (&name, &ty)) in (0..).zip(names.iter().zip(&types)).filter(|_| names_results) {
            let data = ValueData::new(op::Result, ty).with_aux(index).with_pos(data.pos);
            let result = self.add(data, Some(name), name.at)?;
            self.f.set_args(result, &[value]);
        }
        Ok(())
    }

    fn add_removed(&mut self, data: ValueData, name: Option<Token<'a>>, at: usize) -> Parsed<Value> {
        let value = self.f.create(data, &[]);
        if data.op == op::Copy || !self.f.is_recomputable(value) {
            return fail(at, "a removed value must be a generic computation that depends only on its operands");
        }
        self.register(value, name, at)
    }

    fn defined_names(&mut self, s: &mut Scanner<'a>) -> Parsed<(SmallVec<[Token<'a>; 2]>, Loc)> {
        let (mut names, mut ahead) = (SmallVec::new(), *s);
        while let Some(name) = ahead.name_before(",") {
            names.push(name);
        }
        names.push(ahead.name("a value's name or an op")?);
        let loc = self.location(&mut ahead)?;
        if ahead.eat("=") {
            *s = ahead;
            return Ok((names, loc));
        }
        if names.len() == 1 && loc == Loc::None { Ok((SmallVec::new(), loc)) } else { ahead.expected("`=`") }
    }

    fn head(&mut self, s: &mut Scanner<'a>) -> Parsed<(ValueData, Written)> {
        static GENERIC: LazyLock<FxHashMap<&str, Op>> =
            LazyLock::new(|| (0..).zip(&crate::ops::ROWS).map(|(number, row)| (row.name, Op(number))).collect());
        let (word, target) = (s.name("an op")?, self.f.target);
        let mut parts = word.text.split('.');
        let name = parts.next().unwrap_or_default();
        let Some(op) = GENERIC.get(name).copied().or_else(|| target.all_ops().find(|&op| target.row(op).name == name))
        else {
            return fail(word.at, format!("there is no op `{name}`"));
        };
        let (row, mut data, mut types) = (target.row(op), ValueData::new(op, Type::VOID), Written::new());
        for part in parts {
            let unknown = || fail(word.at, format!("there is no flag `{part}`; try nsw, nuw or exact"));
            data.flags |= Flags::from_name(&part.to_uppercase()).map_or_else(unknown, Ok)?;
        }
        if s.eat("<") {
            s.list(">", |s| self.types.parse(s).map(|ty| types.push(ty)))?;
        }
        data.aux = fields(s, row, types.first().copied().filter(|_| op == op::Const))?;
        if s.eat("{") {
            data.reference = match row.reference {
                _ if s.sees("@") => self.symbol(s)?.into(),
                _ if s.sees("(") => self.types.signature(s).map(|(signature, _)| self.intern(signature))?.into(),
                RefClass::Assembly => self.assembly.parse(s)?.into(),
                _ => self.slots.parse(s)?.into(),
            };
            s.expect("}")?;
        }
        Ok((data, types))
    }

    fn operands_and_succs(
        &mut self,
        s: &mut Scanner<'a>,
        op: Op,
    ) -> Parsed<(Vec<Operand<'a>>, SmallVec<[Token<'a>; 2]>)> {
        let is_over = |s: &Scanner| s.sees_line_end() || s.sees("!") || { *s }.name_before("=").is_some();
        let (mut operands, mut succs) = (Vec::new(), SmallVec::new());
        while !is_over(s) && !s.eat("->") && op != op::Jump {
            let from = if op == op::Phi { s.name_before(":") } else { None };
            operands.push(Operand { from, ..self.operand(s)? });
            if s.eat(",") {
                s.skip_empty_lines();
            }
        }
        while !is_over(s) {
            succs.push(s.name("a block")?);
            if s.eat(",") {
                s.skip_empty_lines();
            }
        }
        Ok((operands, succs))
    }

    fn trailer(&mut self, s: &mut Scanner<'a>, data: &mut ValueData) -> Parsed<()> {
        while !s.sees_line_end() {
            match () {
                () if s.eat_key("align") => data.align = s.align()?,
                () if s.eat_key("tag") => data.tag = self.tags.parse(s)?,
                () if s.sees("!") => data.pos = self.position(s)?,
                () => return s.expected("`align=`, `tag=`, a position or the end of the line"),
            }
        }
        Ok(())
    }

    pub fn operand(&mut self, s: &mut Scanner<'a>) -> Parsed<Operand<'a>> {
        let at = s.at;
        let term = if let Some(name) = s.try_name() {
            Term::Name(name)
        } else if let Some(number) = s.try_number() {
            match s.eat(":") {
                true => Term::Leaf(self.types.parse(s).and_then(|ty| self.constant(number, ty))?),
                false => Term::Number(number),
            }
        } else if s.sees("@") {
            let symbol = self.symbol(s)?;
            Term::Leaf(self.f.symbol_addr(symbol, s.offset()?))
        } else if s.eat("&") {
            Term::Leaf(self.f.slot_addr(self.slots.parse(s)?, s.offset()?))
        } else if s.eat("(") {
            let (mut data, types) = self.head(s)?;
            data.ty = if let [ty] = types[..] { ty } else { self.inferred_type(&data, &[], &types, at)? };
            s.expect(")")?;
            Term::Leaf(self.leaf(data, at)?)
        } else {
            return s.expected("an operand");
        };
        Ok(Operand { term, at, loc: self.location(s)?, from: None })
    }

    fn leaf(&mut self, data: ValueData, at: usize) -> Parsed<Value> {
        if !self.f.target.row(data.op).is(Traits::LEAF) {
            return fail(at, "only a leaf can be written as an operand; give this value a line of its own");
        }
        Ok(self.f.leaf(data.op, data.ty, data.aux, data.reference))
    }

    fn constant(&mut self, number: Token, ty: Type) -> Parsed<Value> {
        Ok(self.f.make_const(ty, constant_bits(number, ty)?))
    }

    /// `%register`, `%&slot`, or nothing.
    fn location(&mut self, s: &mut Scanner<'a>) -> Parsed<Loc> {
        match () {
            () if !s.sees("%") => Ok(Loc::None),
            () if self.f.stage != Stage::Allocated => {
                fail(s.at, "only a function with `stage=allocated` has locations")
            }
            () if s.eat("%&") => self.slots.parse(s).map(Loc::Slot),
            () => s.expect("%").and_then(|()| register(s, self.f.target)).map(Loc::Reg),
        }
    }

    pub fn symbol_ref(&mut self, s: &mut Scanner<'a>) -> Parsed<SymbolRef> {
        let at = s.at;
        if s.eat("@(") {
            return super::parse_data::own_data(s, self.f.target).map(|data| SymbolRef::Own(data.into()));
        }
        let owner = if s.eat("@/") { None } else { Some(s.symbol_name()?) };
        match owner {
            Some(name) if !s.eat("/") => Ok(SymbolRef::Named(name)),
            _ if !self.outline.allows_privates => fail(at, "a module must call a private symbol by its name"),
            owner => Ok(SymbolRef::Private { owner, index: s.u32()? }),
        }
    }

    fn symbol(&mut self, s: &mut Scanner<'a>) -> Parsed<SymbolId> {
        let symbol = self.symbol_ref(s)?;
        Ok(*self.symbols.entry(symbol).or_insert_with_key(|symbol| self.f.symbols.push(symbol.clone())))
    }

    fn intern(&mut self, signature: Signature) -> SignatureId {
        *self.signatures.entry(Arc::new(signature)).or_insert_with_key(|it| self.f.signatures.push(it.clone()))
    }
}

/// What the text leaves out.
impl<'a> Parser<'a, '_> {
    /// The type of an operand, if it is known by now.
    fn known_type(&self, operand: &Operand) -> Option<Type> {
        match operand.term {
            Term::Name(name) => self.values.known.get(name.text).map(|&value| self.f[value].ty),
            Term::Leaf(value) => Some(self.f[value].ty),
            Term::Number(_) => None,
        }
    }

    fn inferred_type(&self, data: &ValueData, operands: &[Operand], written: &[Type], at: usize) -> Parsed<Type> {
        let row = self.f.target.row(data.op);
        let is_like = |index| row.operand(index, operands.len()).is_some_and(|it| it.class == Class::LikeResult);
        let first = || self.known_type(operands.first()?);
        let stays_ref = first().filter(|ty| data.op == op::PtrAdd && ty.is_ref());
        let inferred = stays_ref.or(sole_type(self.f.target, row.result.class)).or_else(|| match data.op {
            op::Copy => first(),
            op::Field => Some(self.types.aggregates[first()?.as_aggregate()?].fields.get(data.aux as usize)?.0),
            _ => {
                (0..operands.len()).filter(|&index| is_like(index)).find_map(|index| self.known_type(&operands[index]))
            }
        });
        inferred
            .filter(|_| written.is_empty())
            .map_or_else(|| fail(at, format!("{} needs one `<type>` here", row.name)), Ok)
    }

    /// The callee's signature if the module lists it, and else one with the written types as its results.
    fn open_signature(&mut self, op: Op, operands: &[Operand], written: &[Type]) -> Parsed<Box<Signature>> {
        if let Some(&Operand { term: Term::Leaf(callee), .. }) = operands.first()
            && let Some(SymbolRef::Named(name)) = self.f[callee].reference.symbol().map(|id| &self.f.symbols[id])
            && let Some(mut text) = self.outline.signatures.get(name).copied()
        {
            return Ok(self.types.at_module_level(|types| types.signature(&mut text))?.0.into());
        }
        let results = match op {
            op::TailCall => self.f.signature.results.clone(),
            _ => written.iter().filter(|&&ty| ty != Type::MEM).map(|&ty| ty.into()).collect(),
        };
        Ok(Box::new(Signature { results, fixed_params: Some(UNLISTED), ..Signature::default() }))
    }

    fn result_types(&self, data: &ValueData, open: Option<&Signature>, operands: &[Operand]) -> Written {
        let signature = open
            .or_else(|| Some(&self.f.signatures[data.reference.signature()?]))
            .or_else(|| Some(&self.f.assembly[data.reference.assembly()?].signature));
        match (signature, data.op) {
            (Some(signature), _) => signature.results.iter().map(|result| result.ty).collect(),
            (_, op::Alloca | op::StackSave) => Written::from_elem(self.f.target.pointer, 1),
            (_, op::AtomicRmw | op::AtomicCas) => {
                operands.get(1).and_then(|it| self.known_type(it)).into_iter().collect()
            }
            _ => Written::new(),
        }
    }
}

/// As `fixed_params` of an open signature: nothing is known of the parameters.
const UNLISTED: u32 = u32::MAX;

/// Connecting.
impl<'a> Parser<'a, '_> {
    /// Sets all edges, arguments, locations and bindings, and says whether a memory operand was left out.
    pub fn connect(&mut self) -> Parsed<bool> {
        let statements = std::mem::take(&mut self.statements);
        for Statement { value, succs, .. } in &statements {
            for &succ in succs {
                self.f.add_edge(self.f[*value].block(), self.blocks.find(succ)?);
            }
        }
        let (mut lacks_memory, mut args, mut locs) = (false, Vec::new(), Vec::new());
        for Statement { value, at, result, mut operands, open_signature, .. } in statements {
            if self.f[value].op == op::Phi {
                operands = self.in_pred_order(self.f[value].block(), operands, at)?;
            }
            let has_memory = operands.last().and_then(|last| self.known_type(last)) == Some(Type::MEM);
            let adds_memory = self.f.is(value, Traits::READS_MEMORY) && !has_memory;
            if let Some(signature) = open_signature {
                let passed = operands.get(1..operands.len() - usize::from(has_memory)).unwrap_or_default();
                self.f[value].reference = self.close_signature(*signature, passed)?.into();
            }
            let (count, first) =
                (operands.len() + usize::from(adds_memory), operands.first().and_then(|it| self.known_type(it)));
            args.clear();
            for (index, operand) in operands.iter().enumerate() {
                args.push(self.resolve(operand, implied_type(&self.f, &self.f[value], index, count, first))?);
            }
            args.extend(self.f.first(Block::ENTRY).filter(|_| adds_memory));
            lacks_memory |= adds_memory;
            self.f.set_args(value, &args);
            if self.f.stage == Stage::Allocated {
                locs.clear();
                locs.extend(operands.iter().map(|operand| operand.loc));
                locs.resize(count, Loc::None);
                self.f.locations.set(value, result, &locs);
            }
        }
        for (point, Binding { piece, bound }, operand) in std::mem::take(&mut self.bindings) {
            let implied = (1..=16).contains(&piece.size).then(|| Type::int(piece.size * 8));
            let value = operand.map(|operand| self.resolve(&operand, implied)).transpose()?;
            self.f.bind_before(point, Binding { piece, bound: bound.map(|_| value) });
        }
        Ok(lacks_memory)
    }

    /// Adds the arguments that the callee's signature does not list.
    fn close_signature(&mut self, mut signature: Signature, passed: &[Operand<'a>]) -> Parsed<SignatureId> {
        if signature.fixed_params.is_some() {
            for operand in passed.iter().skip(signature.params.len()) {
                let value = self.resolve(operand, None)?;
                signature.params.push(self.f[value].ty.into());
            }
        }
        signature.fixed_params.take_if(|fixed| *fixed == UNLISTED);
        Ok(self.intern(signature))
    }

    /// Where several edges join two blocks, the operands for them are in the order of the successors.
    fn in_pred_order(&self, block: Block, operands: Vec<Operand<'a>>, at: usize) -> Parsed<Vec<Operand<'a>>> {
        let preds = self.f.preds(block);
        let from = |operand: Operand<'a>| match operand.from {
            Some(name) => Ok((self.blocks.find(name)?, operand)),
            None => fail(operand.at, "expected `block: value`"),
        };
        let mut pairs = operands.into_iter().map(from).collect::<Parsed<Vec<_>>>()?;
        // The edges were added block by block, so the predecessors are sorted too.
        pairs.sort_by_key(|pair| pair.0);
        if !pairs.iter().map(|pair| pair.0).eq(preds.iter().map(|pred| pred.block)) {
            return fail(
                at,
                format!("the phi needs one `block: value` for each of the {} edges into its block", preds.len()),
            );
        }
        Ok(pairs.into_iter().map(|pair| pair.1).collect())
    }

    fn resolve(&mut self, operand: &Operand<'a>, implied: Option<Type>) -> Parsed<Value> {
        match (operand.term, implied) {
            (Term::Leaf(value), _) => Ok(value),
            (Term::Number(number), Some(ty)) => self.constant(number, ty),
            (Term::Number(number), None) => {
                fail(number.at, format!("the number needs a type here, as in `{}:i32`", number.text))
            }
            (Term::Name(name), _) => self.values.find(name).or_else(|missing| match name.text {
                "true" | "false" => Ok(self.f.make_const(Type::BOOL, (name.text == "true").into())),
                "null" => Ok(self.f.make_const(implied.filter(|ty| ty.is_ref()).unwrap_or(self.f.target.pointer), 0)),
                _ => Err(missing),
            }),
        }
    }
}

/// `[a, b]`, packed. `constant` is the type of a `Const`.
fn fields(s: &mut Scanner, row: &OpRow, constant: Option<Type>) -> Parsed<i64> {
    let (at, mut fields, mut aux) = (s.at, row.fields.iter(), 0);
    let wrong_count = || {
        let names: Vec<_> = row.fields.iter().map(|field| field.name).collect();
        fail(at, format!("{} takes the fields [{}]", row.name, names.join(", ")))
    };
    if !s.eat("[") {
        return if may_omit_fields(row) { Ok(0) } else { wrong_count() };
    }
    s.list("]", |s| {
        let Some(field) = fields.next() else { return wrong_count().map(drop) };
        let number = if !field.names.is_empty() {
            let index = s.word(|word| field.names.iter().position(|&name| name == word));
            index.map_or_else(|| s.expected(&format!("one of {}", field.names.join(", "))), |index| Ok(index as i64))?
        } else if let Some(ty) = constant {
            constant_bits(s.try_number().map_or_else(|| s.expected("a number"), Ok)?, ty)?
        } else {
            s.integer_in(field.get(1 << (field.shift + field.bits - 1)).min(0).into(), (1 << field.bits) - 1)? as i64
        };
        aux |= number << field.shift & field.mask();
        Ok(())
    })?;
    if fields.next().is_some() { wrong_count() } else { Ok(aux) }
}

fn constant_bits(number: Token, ty: Type) -> Parsed<i64> {
    let too_wide = |_| fail(number.at, "a constant holds 64 bits, sign-extended; make a wider one with Concat");
    number.bits(ty)?.try_into().or_else(too_wide)
}
