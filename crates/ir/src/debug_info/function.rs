//! The source of one function.

use super::{FileId, Name, Node, NodeFlags, NodeId, PrimaryMap, ScopeId, Variable};
use crate::Pos;

/// What the position and variable ids of a function's own body stand for. Those of inlined code belong to the callee.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FunctionSource {
    /// A `subprogram`.
    pub subprogram: Node,
    /// The line where its body opens.
    pub body_line: u32,
    /// The parent of each scope, which comes before it. The first is [`ScopeId::FUNCTION`], and has none.
    pub scopes: PrimaryMap<ScopeId, ScopeId>,
    /// The scopes that are the bodies of calls which the front end has inlined, ascending.
    pub inlined: Vec<InlinedScope>,
    /// Also those that no binding names. Parameters may be in any order.
    pub variables: PrimaryMap<Variable, LocalVariable>,
    pub labels: Vec<SourceLabel>,
    /// It may end before the function's last position. Read it with [`position`](Self::position).
    pub positions: PrimaryMap<Pos, Position>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct InlinedScope {
    pub scope: ScopeId,
    /// A `subprogram`.
    pub callee: NodeId,
    /// Its scope is the parent of `scope`.
    pub call: Position,
}

impl ScopeId {
    pub const FUNCTION: Self = Self(0);
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Position {
    pub file: FileId,
    /// Zero for code that belongs to a scope but to no line.
    pub line: u32,
    pub column: u32,
    pub scope: ScopeId,
}

/// A piece of it that starts at zero and has at least the size of its type is the whole of it. So is any piece, if
/// the type has no fixed size.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct LocalVariable {
    pub name: Option<Name>,
    pub ty: NodeId,
    pub scope: ScopeId,
    pub file: FileId,
    pub line: u32,
    /// Parameters count from one. Zero for any other variable.
    pub argument: u32,
    pub flags: NodeFlags,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SourceLabel {
    pub name: Name,
    pub scope: ScopeId,
    pub file: FileId,
    pub line: u32,
    /// The statement that follows it, if there is one.
    pub pos: Pos,
}

impl FunctionSource {
    /// A source with only the function's own scope.
    pub fn new(subprogram: Node) -> Self {
        Self {
            body_line: subprogram.line,
            subprogram,
            scopes: [ScopeId::NONE].into_iter().collect(),
            inlined: Vec::new(),
            variables: PrimaryMap::new(),
            labels: Vec::new(),
            positions: PrimaryMap::new(),
        }
    }

    /// The call whose body `scope` is.
    pub fn inlined_as(&self, scope: ScopeId) -> Option<&InlinedScope> {
        self.inlined.binary_search_by_key(&scope, |it| it.scope).ok().map(|index| &self.inlined[index])
    }

    /// The calls that the front end has inlined around `scope`, the innermost first.
    pub fn calls_around(&self, scope: ScopeId) -> impl Iterator<Item = &InlinedScope> {
        let parent = |scope: &ScopeId| self.scopes.get(*scope).copied().filter(|parent| parent < scope);
        std::iter::successors(Some(scope).filter(|_| !self.inlined.is_empty()), parent)
            .filter_map(|scope| self.inlined_as(scope))
    }

    /// The nodes that it refers to, besides those of its subprogram.
    pub fn nodes_mut(&mut self) -> impl Iterator<Item = &mut NodeId> {
        self.variables.values_mut().map(|it| &mut it.ty).chain(self.inlined.iter_mut().map(|it| &mut it.callee))
    }

    /// The same for files.
    pub fn files_mut(&mut self) -> impl Iterator<Item = &mut FileId> {
        let declared =
            self.variables.values_mut().map(|it| &mut it.file).chain(self.labels.iter_mut().map(|it| &mut it.file));
        declared.chain(
            self.positions.values_mut().chain(self.inlined.iter_mut().map(|it| &mut it.call)).map(|it| &mut it.file),
        )
    }

    /// Nothing for code that belongs to no place in the source.
    #[inline]
    pub fn position(&self, pos: Pos) -> Option<Position> {
        self.positions.get(pos).copied().filter(|position| !position.scope.is_none())
    }
}
