//! What a function may know of other symbols. Each fact is a small query of its own, so an edit reaches only the
//! functions whose answers it changes.

use std::cell::{OnceCell, RefCell};

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use weir_ir::{
    Align, Constant, Data, Decision, Error, Facts, Function, Linkage, Name, Note, Options, Pos, RelocationModel,
    Result, Summary, SymbolFacts, SymbolRef, TlsModel, Verdict, Visibility,
};

use super::{call_graph::graph, needed::is_emitted, reuse, stages::inlined_body};
use crate::{Content, Db, Global, Travel, Unit};

/// A question as a function asks it. It means the same wherever that function's body appears.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Question {
    pub symbol: SymbolRef,
    pub aspect: Aspect,
}

/// What a function can ask about a symbol.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Aspect {
    Addressing,
    Size,
    Bytes { offset: u64, size: u32 },
    Summary,
    OneUse,
    Body,
    Defined,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Answer {
    Nothing,
    Addressing(SymbolFacts),
    Size(u64),
    Bytes(Constant),
    Summary(Summary),
    OneUse,
    /// Stands for a simplified body, and is known without building it.
    Body(u128),
    Defined,
}

/// The answer that `asker` gets.
pub fn ask(db: &dyn Db, asker: Global, question: &Question) -> Answer {
    let symbol = match &question.symbol {
        SymbolRef::Named(callee) if question.aspect == Aspect::Summary => {
            // A query for each call pays only when a later edit stops at it.
            return if asker.settings(db).keep_stages {
                summary_for(db, Call::new(db, asker, callee.clone())).clone()
            } else {
                visible_summary(db, asker, callee)
            };
        }
        SymbolRef::Private { owner: None, index } => {
            SymbolRef::Private { owner: Some(asker.name(db).clone()), index: *index }
        }
        symbol => symbol.clone(),
    };
    answer(db, Fact::new(db, asker.unit(db), Question { symbol, ..*question })).clone()
}

/// A question whose answer does not depend on who asks.
#[salsa::interned]
struct Fact<'db> {
    #[returns(copy)]
    unit: Unit,
    question: Question,
}

#[salsa::interned]
struct Call<'db> {
    #[returns(copy)]
    caller: Global,
    callee: Name,
}

#[salsa::tracked]
fn summary_for<'db>(db: &'db dyn Db, call: Call<'db>) -> Answer {
    visible_summary(db, call.caller(db), call.callee(db))
}

/// A caller sees only callees of lower levels, which keeps recursive functions from becoming cycles of queries.
fn visible_summary(db: &dyn Db, caller: Global, callee: &str) -> Answer {
    let unit = caller.unit(db);
    let is_visible = |&callee: &Global| callee.is_function(db) && graph(db, unit).is_below(callee, caller);
    let summarize = |callee: Global| {
        let (info, summary) = (callee.info(db), reuse::summary(db, callee).summary?);
        let is_usable = !info.is_replaceable() || summary.verdict == Verdict::Always;
        let verdict = if can_travel(db, callee, caller) { summary.verdict } else { Verdict::Never };
        is_usable.then_some(Summary { may_differ: !info.is_exact(), verdict, ..summary })
    };
    unit.find(db, callee).filter(is_visible).and_then(summarize).map_or(Answer::Nothing, Answer::Summary)
}

pub(super) fn can_travel(db: &dyn Db, callee: Global, caller: Global) -> bool {
    match callee.origin(db).travel {
        Travel::Free => true,
        _ if callee.origin(db).module == caller.origin(db).module => true,
        Travel::WithoutAssembly => !reuse::summary(db, callee).has_assembly,
        Travel::Never => false,
    }
}

#[salsa::tracked]
fn answer<'db>(db: &'db dyn Db, fact: Fact<'db>) -> Answer {
    let (unit, Question { symbol, aspect }) = (fact.unit(db), fact.question(db));
    let global = match symbol {
        SymbolRef::Named(name) => unit.find(db, name),
        SymbolRef::Private { owner, .. } => owner.as_ref().and_then(|owner| unit.find(db, owner)?.resolve(db, symbol)),
        SymbolRef::Own(_) => None,
    };
    let known = |global: Global| match *aspect {
        Aspect::Addressing => Some(Answer::Addressing(addressing(db, global))),
        Aspect::Size => final_data(db, global).map(|data| Answer::Size(data.size)),
        Aspect::Bytes { offset, size } => constant(db, unit, final_data(db, global)?, offset, size).map(Answer::Bytes),
        Aspect::OneUse => {
            (global.info(db).linkage.is_local() && graph(db, unit).uses(global) == 1).then_some(Answer::OneUse)
        }
        Aspect::Body => global.is_function(db).then(|| Answer::Body(reuse::summary(db, global).identity)),
        Aspect::Defined => is_emitted(db, global).then_some(Answer::Defined),
        // A private callee has no name that could own its own private symbols.
        Aspect::Summary => None,
    };
    // Declaring a function that the module did not list changes no answer.
    global
        .and_then(known)
        .filter(|answer| *answer != Answer::Addressing(SymbolFacts::default()))
        .unwrap_or(Answer::Nothing)
}

fn addressing(db: &dyn Db, global: Global) -> SymbolFacts {
    let (info, content) = (global.info(db), global.content(db));
    let relocation = global.settings(db).options.relocation;
    let is_defined = !global.is_declaration(db) && info.linkage != Linkage::AvailableExternally;
    let may_be_null = !is_defined && info.linkage == Linkage::Weak;
    let is_confined = info.linkage.is_local() || info.visibility != Visibility::Default;
    let local = match relocation {
        // Only the GOT holds the address that the resolver chose.
        _ if info.indirect => false,
        // Clang marks all declarations `dso_local` here. But given only a PC-relative reference to a shared library's
        // function, GNU ld resolves it to a PLT entry that the library does not know as the function's address.
        RelocationModel::Static => is_confined || is_defined,
        // Null is at no fixed distance from code that can move.
        _ if may_be_null => false,
        RelocationModel::Pie => is_confined || info.dso_local || is_defined && info.linkage != Linkage::Common,
        RelocationModel::Pic => is_confined,
    };
    let sufficient = match (relocation, local) {
        (RelocationModel::Pic, false) => TlsModel::GeneralDynamic,
        (RelocationModel::Pic, true) => TlsModel::LocalDynamic,
        (_, false) => TlsModel::InitialExec,
        (_, true) => TlsModel::LocalExec,
    };
    let local = local && !info.far;
    SymbolFacts {
        local,
        far: info.far,
        may_be_null,
        may_be_aliased: matches!(content, Content::Alias { .. })
            || info.is_replaceable()
            || graph(db, global.unit(db)).has_other_names(global),
        align: if local && matches!(content, Content::Data(_)) { info.align.min(Align::of(16)) } else { Align::BYTE },
        tls: info.tls.map(|declared| declared.max(sufficient)),
    }
}

/// The definition of an object, unless the linker may choose another.
fn final_data(db: &dyn Db, global: Global) -> Option<&Data> {
    match global.content(db) {
        Content::Data(data) if !global.info(db).is_replaceable() => Some(data),
        _ => None,
    }
}

fn constant(db: &dyn Db, unit: Unit, data: &Data, offset: u64, size: u32) -> Option<Constant> {
    let end = offset.checked_add(size.into()).filter(|&end| data.read_only && end <= data.size)?;
    let next = data.pointers.partition_point(|pointer| pointer.offset + u64::from(pointer.size) <= offset);
    let Some(pointer) = data.pointers.get(next).filter(|pointer| pointer.offset < end) else {
        let byte = |at: u64| data.bytes.get(at as usize).copied().unwrap_or(0);
        return Some(Constant::Bytes((offset..end).map(byte).collect()));
    };
    let is_whole = pointer.offset == offset && u32::from(pointer.size) == size;
    let is_address = size == unit.settings(db).target.pointer.bytes() && pointer.base.is_none();
    // The names of private symbols shift when the module is edited.
    let is_named =
        unit.find(db, &pointer.target.symbol).is_none_or(|target| target.info(db).linkage != Linkage::Private);
    (is_whole && is_address && is_named && pointer.target.label.is_none())
        .then(|| Constant::Pointer(pointer.target.symbol.clone(), pointer.addend))
}

/// The facts of one function during one stage. It remembers what was asked, for the store.
pub struct Recorder<'db> {
    db: &'db dyn Db,
    asker: Global,
    options: Options,
    answers: RefCell<FxHashMap<Question, Answer>>,
    asked: RefCell<Vec<Question>>,
    /// What the inliner decided, if a replay asks for that.
    decisions: OnceCell<Decisions>,
    notes: OnceCell<RefCell<Vec<(Pos, Note)>>>,
}

/// The callee and the position of each call that the inliner judged.
type Decisions = RefCell<Vec<(SymbolRef, Pos, Decision)>>;

impl<'db> Recorder<'db> {
    pub(super) fn new(db: &'db dyn Db, asker: Global, f: &Function) -> Self {
        let mut options = asker.settings(db).options;
        options.optimize &= !f.attributes.no_optimize;
        let (answers, asked, decisions, notes) = Default::default();
        Self { db, asker, options, answers, asked, decisions, notes }
    }

    /// The list to which the inliner's decisions are added from now on.
    pub fn watch_inlining(&self) -> &Decisions {
        self.decisions.get_or_init(Decisions::default)
    }

    /// The same for those of other passes.
    pub fn watch_notes(&self) -> &RefCell<Vec<(Pos, Note)>> {
        self.notes.get_or_init(Default::default)
    }

    /// Each question once, in the order of asking.
    pub fn into_questions(self) -> Vec<Question> {
        self.asked.into_inner()
    }

    fn ask(&self, symbol: &SymbolRef, aspect: Aspect) -> Answer {
        let mut answers = self.answers.borrow_mut();
        let answer = answers.entry(Question { symbol: symbol.clone(), aspect }).or_insert_with_key(|question| {
            self.asked.borrow_mut().push(question.clone());
            // An inliner depends on the body itself, which changes less often than what stands for it.
            if aspect == Aspect::Body { Answer::Nothing } else { ask(self.db, self.asker, question) }
        });
        answer.clone()
    }
}

impl Facts for Recorder<'_> {
    fn options(&self) -> Options {
        self.options
    }

    fn symbol(&self, symbol: &SymbolRef) -> SymbolFacts {
        if let SymbolRef::Own(data) = symbol {
            return SymbolFacts { local: true, align: data.align.min(Align::of(16)), ..SymbolFacts::default() };
        }
        if let Answer::Addressing(facts) = self.ask(symbol, Aspect::Addressing) { facts } else { Default::default() }
    }

    fn object_size(&self, symbol: &SymbolRef) -> Option<u64> {
        if let Answer::Size(size) = self.ask(symbol, Aspect::Size) { Some(size) } else { None }
    }

    fn constant(&self, symbol: &SymbolRef, offset: u64, size: u32) -> Option<Constant> {
        if let Answer::Bytes(bytes) = self.ask(symbol, Aspect::Bytes { offset, size }) { Some(bytes) } else { None }
    }

    fn summary(&self, callee: &SymbolRef) -> Option<Summary> {
        if let Answer::Summary(summary) = self.ask(callee, Aspect::Summary) { Some(summary) } else { None }
    }

    fn has_one_use(&self, callee: &SymbolRef) -> bool {
        self.ask(callee, Aspect::OneUse) == Answer::OneUse
    }

    fn is_defined_here(&self, symbol: &SymbolRef) -> bool {
        self.ask(symbol, Aspect::Defined) == Answer::Defined
    }

    fn inline_body(&self, callee: &SymbolRef) -> Result<&Function> {
        let global = self.summary(callee).and_then(|_| self.asker.resolve(self.db, callee));
        let global = global.ok_or_else(|| Error::new("a callee without a summary cannot be inlined"))?;
        self.ask(callee, Aspect::Body);
        inlined_body(self.db, global).as_deref().map_err(Error::clone)
    }

    fn note(&self, place: Pos, note: Note) {
        if let Some(notes) = self.notes.get() {
            notes.borrow_mut().push((place, note));
        }
    }

    fn note_inlining(&self, callee: &SymbolRef, call: Pos, decision: Decision) {
        if let Some(decisions) = self.decisions.get() {
            decisions.borrow_mut().push((callee.clone(), call, decision));
        }
    }
}
