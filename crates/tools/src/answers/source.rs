//! From a function's position and variable ids to lines and names.

use std::fmt::{self, Display, Formatter};

use serde::Serialize;
use weir_db::{Db, Global};
use weir_ir::{
    Bound, EntityRef, Function, Name, Pos, SourceIds, Variable,
    debug_info::{FileId, FunctionSource, LocalVariable, Position, SourceFile},
};

/// A place in a source file.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Place {
    pub file: String,
    pub line: u32,
    /// Zero if unknown.
    pub column: u32,
}

impl Display for Place {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        write!(out, "{}:{}", self.file, self.line)?;
        if self.column == 0 { Ok(()) } else { write!(out, ":{}", self.column) }
    }
}

/// The source of a function and of all that was inlined into it.
pub struct Sources<'a> {
    debug_info: Option<&'a weir_ir::debug_info::DebugInfo>,
    /// The function itself, then its inlined calls.
    pub frames: Vec<Frame<'a>>,
}

pub struct Frame<'a> {
    pub function: Option<&'a Name>,
    pub source: Option<&'a FunctionSource>,
    call: Pos,
    first_pos: u32,
    pub first_variable: u32,
}

impl<'a> Sources<'a> {
    pub fn new(db: &'a dyn Db, f: Global, ids: &SourceIds) -> Self {
        let frame = |global: Option<Global>, call, first_pos, first_variable| {
            let source = global.and_then(|global| global.source(db).as_deref());
            Frame { function: global.map(|global| global.name(db)), source, call, first_pos, first_variable }
        };
        let inlined = ids.inlined.iter();
        let inlined = inlined.map(|it| frame(f.resolve(db, &it.callee), it.call, it.first_pos, it.first_variable));
        Self {
            debug_info: f.unit(db).debug_info(db).as_deref(),
            frames: [frame(Some(f), Pos::NONE, 0, 0)].into_iter().chain(inlined).collect(),
        }
    }

    /// The position in the function that wrote the code, then that of each call that it was inlined through.
    pub fn positions(&self, pos: Pos) -> impl Iterator<Item = (&Frame<'a>, Position)> {
        let with_frame = |pos: Pos| {
            let count = self.frames.partition_point(|frame| frame.first_pos <= pos.as_u32());
            pos.some().map(|pos| (pos, &self.frames[count - 1]))
        };
        let chain = std::iter::successors(with_frame(pos), move |(_, frame)| with_frame(frame.call));
        let within = chain.take(self.frames.len()).filter_map(|(pos, frame)| {
            let position = frame.source?.position(Pos::from_u32(pos.as_u32().checked_sub(frame.first_pos)?))?;
            let calls = frame.source?.calls_around(position.scope).map(|inlined| inlined.call);
            Some(std::iter::once(position).chain(calls).map(move |position| (frame, position)))
        });
        within.flatten().filter(|(_, position)| position.line != 0)
    }

    pub fn place(&self, pos: Pos) -> Option<Place> {
        let (_, position) = self.positions(pos).next()?;
        self.place_in(position.file, position.line, position.column)
    }

    pub fn place_in(&self, file: FileId, line: u32, column: u32) -> Option<Place> {
        Some(Place { file: self.file(file)?.name.clone(), line, column })
    }

    pub fn file(&self, file: FileId) -> Option<&'a SourceFile> {
        self.debug_info?.files.get(file)
    }

    /// The function that the front end has inlined into that of `frame`, if `variable` is of one.
    pub fn early_callee(&self, frame: &Frame<'a>, variable: &LocalVariable) -> Option<Name> {
        let callee = self.debug_info?.nodes.get(frame.source?.calls_around(variable.scope).next()?.callee)?;
        callee.linkage_name.clone().or(callee.name.clone())
    }

    pub fn variable(&self, variable: Variable) -> Option<&'a LocalVariable> {
        let id = variable.some()?.as_u32();
        let frame = &self.frames[self.frames.partition_point(|frame| frame.first_variable <= id) - 1];
        frame.source?.variables.get(Variable::from_u32(id.checked_sub(frame.first_variable)?))
    }

    /// By value id, the names of the variables that the value is bound to. A phi without any takes those that its named arguments share.
    pub fn variable_names(&self, f: &Function) -> Vec<Vec<Name>> {
        let mut names = vec![Vec::new(); f.value_count()];
        for binding in f.placed_values().flat_map(|value| f.bindings_before(value)) {
            if let Bound::Value(value) = binding.bound
                && let Some(name) = self.variable(binding.piece.variable).and_then(|known| known.name.as_ref())
                && let Some(names) = names.get_mut(f.resolve(value).index()).filter(|names| !names.contains(name))
            {
                names.push(name.clone());
            }
        }
        for phi in
            f.blocks().flat_map(|block| f.phis(block)).filter(|phi| names[phi.index()].is_empty()).collect::<Vec<_>>()
        {
            let mut named = f
                .args(phi)
                .iter()
                .filter(|&&arg| f.is_placed(arg))
                .map(|arg| &names[arg.index()])
                .filter(|it| !it.is_empty());
            let first = named.next().cloned().unwrap_or_default();
            names[phi.index()] =
                named.fold(first, |common, others| common.into_iter().filter(|it| others.contains(it)).collect());
        }
        names
    }
}
