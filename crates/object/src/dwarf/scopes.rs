//! The scopes of one function's code, those of inlined calls included, and the bytes that each covers.

use rustc_hash::FxHashSet;
use smallvec::SmallVec;
use weir_ir::{
    EntityRef, Pos, Row, Variable,
    debug_info::{Position, ScopeId},
};

use super::{Function, Source};

/// The start and the end of some of a function's bytes.
pub type Span = (u32, u32);

pub struct Scopes<'a> {
    /// The function itself, then each inlined call.
    pub instances: Vec<Instance<'a>>,
    /// Those of each instance in turn. A parent comes before its children.
    pub all: Vec<Scope>,
    /// Those that have a line.
    pub rows: Vec<Line>,
    /// The offset of each statement, sorted by position. It is empty unless there are labels.
    statements: Vec<(Pos, u32)>,
}

/// A row, with the kept scope that holds it and its position.
#[derive(Clone, Copy)]
pub struct Line {
    pub offset: u32,
    pub is_statement: bool,
    /// No later row has its offset.
    describes_code: bool,
    /// Where the instruction starts that it is in.
    instruction: u32,
    scope: u32,
    pub position: Position,
}

pub struct Instance<'a> {
    /// Code without a source counts as part of its call.
    pub source: Option<Source<'a>>,
    pub call: Pos,
    first_pos: u32,
    first_variable: u32,
    first_scope: usize,
}

#[derive(Default)]
pub struct Scope {
    /// The nearest scope around it that is kept.
    pub parent: usize,
    /// A block that declares nothing is left out, and its code belongs to its parent.
    pub is_kept: bool,
    /// It is, or is within, a call that the front end has inlined. Its entries then stand alone.
    pub is_inlined_early: bool,
    /// Ascending.
    pub spans: SmallVec<[Span; 2]>,
    /// Where its first statement is.
    pub entry: Option<u32>,
    is_open: bool,
}

impl<'a> Scopes<'a> {
    pub fn new(function: &Function<'a>, statics: &FxHashSet<(&str, ScopeId)>) -> Self {
        let mut scopes = Self {
            instances: Vec::with_capacity(1 + function.inlined.len()),
            all: Vec::new(),
            rows: Vec::new(),
            statements: Vec::new(),
        };
        scopes.add_instance(Some(function.own), Pos::NONE, (0, 0), statics);
        for (call, &callee) in function.var_locs.source.inlined.iter().zip(&function.inlined) {
            scopes.add_instance(callee, call.call, (call.first_pos, call.first_variable), statics);
        }
        scopes.rows = scopes.lines(&function.var_locs.rows);
        let lost = scopes.repeat_hidden_statements();
        lost.into_iter().for_each(|statement| scopes.uncover(statement, function));
        scopes.cover(function);
        if scopes.instances.iter().filter_map(|instance| instance.source).any(|own| !own.source.labels.is_empty()) {
            let statements = function.var_locs.rows.iter().filter(|row| row.is_statement);
            scopes.statements.extend(statements.map(|row| (row.pos, row.offset)));
            scopes.statements.sort_unstable();
        }
        scopes
    }

    fn add_instance(
        &mut self,
        source: Option<Source<'a>>,
        call: Pos,
        (first_pos, first_variable): (u32, u32),
        statics: &FxHashSet<(&str, ScopeId)>,
    ) {
        let first_scope = self.all.len();
        let caller = self.resolve(call).map_or(0, |(scope, _)| scope);
        self.instances.push(Instance { source, call, first_pos, first_variable, first_scope });
        let Some(Source { symbol, source }) = source else { return };
        self.all.resize_with(first_scope + source.scopes.len().max(1), Scope::default);
        self.all[first_scope] = Scope { parent: caller, is_kept: true, ..Scope::default() };
        let declaring = source.variables.values().map(|variable| variable.scope);
        let calls = source.inlined.iter().map(|inlined| inlined.scope);
        for scope in declaring.chain(source.labels.iter().map(|label| label.scope)).chain(calls) {
            let index = self.instances[self.instances.len() - 1].scope(scope);
            self.all[index].is_kept = true;
        }
        for (scope, parent) in source.scopes.iter().skip(1) {
            let parent = self.kept(first_scope + if *parent < scope { parent.index() } else { 0 });
            let is_inlined_early = self.all[parent].is_inlined_early || source.inlined_as(scope).is_some();
            let own = &mut self.all[first_scope + scope.index()];
            own.is_inlined_early = is_inlined_early;
            (own.parent, own.is_kept) = (parent, own.is_kept || statics.contains(&(symbol, scope)));
        }
    }

    fn lines(&self, rows: &[Row]) -> Vec<Line> {
        let mut lines = Vec::with_capacity(rows.len());
        for (index, &Row { offset, pos, is_statement, is_in_call }) in rows.iter().enumerate() {
            let Some((scope, position)) = self.resolve(pos).filter(|(_, position)| position.line != 0) else {
                continue;
            };
            let describes_code = rows.get(index + 1).is_none_or(|next| next.offset != offset);
            let instruction = rows[index.saturating_sub(is_in_call.into())].offset;
            lines.push(Line { offset, is_statement, describes_code, instruction, scope: scope as u32, position });
        }
        lines
    }

    /// Walks the rows, keeping open the scopes around the current one.
    fn cover(&mut self, function: &Function) {
        (self.all[0].is_open, self.all[0].entry) = (true, Some(0));
        self.all[0].spans.push((0, function.size));
        let mut current = 0;
        for (index, row) in self.rows.iter().enumerate() {
            if !row.describes_code || self.rows.get(index + 1).is_some_and(|next| next.offset == row.offset) {
                continue;
            }
            let next = row.scope as usize;
            let mut common = next;
            while !self.all[common].is_open {
                let scope = &mut self.all[common];
                scope.spans.push((row.offset, function.size));
                (scope.is_open, common) = (true, scope.parent);
            }
            while current != common {
                let scope = &mut self.all[current];
                scope.spans.last_mut().into_iter().for_each(|span| span.1 = row.offset);
                (scope.is_open, current) = (false, scope.parent);
            }
            current = next;
            let mut entered = next;
            while row.is_statement && self.all[entered].entry.is_none() {
                (self.all[entered].entry, entered) = (Some(row.offset), self.all[entered].parent);
            }
        }
    }

    /// gdb forgets a statement whose address goes on in another file, as when it starts with an inline function of a
    /// header. Such a statement begins again with the first code of its own. Returns the rows of those that have none.
    fn repeat_hidden_statements(&mut self) -> Vec<usize> {
        if self.instances.len() == 1 && !self.all.iter().any(|scope| scope.is_inlined_early) {
            return Vec::new();
        }
        // The scope, the line and the row of the latest.
        let mut hidden: SmallVec<[(u32, u32, usize); 8]> = SmallVec::new();
        let (mut lost, mut index) = (Vec::new(), 0);
        for group in self.rows.chunk_by_mut(|a, b| a.offset == b.offset) {
            let last_file = group.last().map(|last| last.position.file);
            for row in group {
                let Line { scope, position, .. } = *row;
                if !row.is_statement && hidden.iter().any(|it| (it.0, it.1) == (scope, position.line)) {
                    // A breakpoint must be at the start of an instruction.
                    (row.offset, row.is_statement) = (row.instruction, true);
                    hidden.retain(|other| other.0 != scope);
                }
                if row.is_statement {
                    lost.extend(hidden.iter().position(|other| other.0 == scope).map(|at| hidden.remove(at).2));
                    if last_file != Some(position.file) {
                        lost.extend(hidden.drain(hidden.len().min(hidden.inline_size() - 1)..).map(|it| it.2));
                        hidden.insert(0, (scope, position.line, index));
                    }
                }
                index += 1;
            }
        }
        lost.extend(hidden.iter().map(|it| it.2));
        lost
    }

    /// Lets a breakpoint find a statement whose only code the front end has inlined, by giving it the first of that code.
    /// Code with a call stays the callee's, for backtraces.
    fn uncover(&mut self, statement: usize, function: &Function) {
        let own @ Line { offset, scope, .. } = self.rows[statement];
        let count = self.rows[statement + 1..].iter().take_while(|row| row.offset == offset).count();
        let (covering, rest) = self.rows[statement + 1..].split_at_mut(count);
        let end = rest.first().map_or(function.size, |next| next.offset);
        let calls = &function.var_locs.call_sites;
        let next_call = calls.get(calls.partition_point(|call| call.return_offset <= offset));
        let is_early = |scope: u32| self.all[scope as usize].is_inlined_early;
        if !is_early(scope)
            && covering.iter().all(|row| is_early(row.scope))
            && next_call.is_none_or(|call| call.return_offset > end)
        {
            covering.fill(Line { is_statement: false, describes_code: true, ..own });
        }
    }

    /// The kept scope that holds a position, and the position.
    pub fn resolve(&self, mut pos: Pos) -> Option<(usize, Position)> {
        let mut instances = &self.instances[..];
        loop {
            let id = pos.some()?.as_u32();
            let instance;
            (instance, instances) = instances[..instances.partition_point(|at| at.first_pos <= id)].split_last()?;
            match instance.source.and_then(|own| own.source.position(Pos::from_u32(id - instance.first_pos))) {
                Some(position) => return Some((self.kept(instance.scope(position.scope)), position)),
                None => pos = instance.call,
            }
        }
    }

    /// The instance that a variable belongs to, and its id there.
    pub fn owner(&self, variable: Variable) -> (&Instance<'a>, Variable) {
        let instance = &self.instances[self.instances.partition_point(|at| at.first_variable <= variable.as_u32()) - 1];
        (instance, Variable::from_u32(variable.as_u32() - instance.first_variable))
    }

    /// Where the statement at `pos` of an instance's source begins.
    pub fn label_offset(&self, instance: &Instance, pos: Pos) -> Option<u32> {
        let pos = Pos::from_u32(pos.some()?.as_u32().checked_add(instance.first_pos)?);
        let found = self.statements.get(self.statements.partition_point(|statement| statement.0 < pos))?;
        (found.0 == pos).then_some(found.1)
    }

    fn kept(&self, scope: usize) -> usize {
        if self.all[scope].is_kept { scope } else { self.all[scope].parent }
    }
}

impl Instance<'_> {
    /// The index in [`Scopes::all`] of a scope of the source. One that does not exist stands for the function's.
    pub fn scope(&self, scope: ScopeId) -> usize {
        let exists = self.source.is_some_and(|own| own.source.scopes.is_valid(scope));
        self.first_scope + if exists { scope.index() } else { 0 }
    }

    /// The index among the whole function's variables of one of the source.
    pub fn variable(&self, variable: Variable) -> usize {
        self.first_variable as usize + variable.index()
    }
}
