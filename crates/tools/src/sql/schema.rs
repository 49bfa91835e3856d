//! How a relation is described.

use weir_db::Global;
use weir_ir::Result;

use super::{Cell, module::Names};
use crate::Inspector;

/// The column that says after which pass to look. It is hidden, so `blocks('inline')` sets it.
pub const PASS: &str = "pass";

pub struct Relation {
    pub name: &'static str,
    pub covers: Cover,
    /// What any use of it needs.
    pub needs: Needs,
    pub columns: &'static [Column],
    /// The rows of one subject, with a cell for each column of the role `Text` or `Integer`.
    pub rows: fn(&Subject) -> Result<Vec<Row>>,
}

pub type Row = Vec<Cell>;

/// What [`Relation::rows`] is asked about.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Cover {
    Functions,
    Data,
    /// Functions, data and aliases.
    Definitions,
}

/// What must be computed for a column or a statement.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Needs {
    /// Debug information.
    pub source: bool,
    /// Which symbols the object holds, and their code.
    pub object: bool,
    /// What needs each of those symbols.
    pub paths: bool,
    /// Functions as passes leave them.
    pub stages: bool,
}

pub const INPUT: Needs = Needs { source: false, object: false, paths: false, stages: false };
pub const SOURCE: Needs = Needs { source: true, ..INPUT };
pub const OBJECT: Needs = Needs { object: true, ..INPUT };
pub const PATHS: Needs = Needs { paths: true, ..OBJECT };
pub const STAGES: Needs = Needs { stages: true, ..INPUT };

impl Needs {
    pub const ALL: Self = Self { source: true, object: true, paths: true, stages: true };

    pub(super) fn add(&mut self, other: Self) {
        *self = Self {
            source: self.source || other.source,
            object: self.object || other.object,
            paths: self.paths || other.paths,
            stages: self.stages || other.stages,
        };
    }
}

#[derive(Clone, Copy)]
pub struct Column {
    pub name: &'static str,
    pub role: Role,
    pub needs: Needs,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// The subject's name in the source.
    Name,
    /// The subject's name in the object.
    Symbol,
    Module,
    Pass,
    Text,
    Integer,
}

impl Column {
    pub const fn new(name: &'static str, role: Role) -> Self {
        Self { name, role, needs: INPUT }
    }

    pub const fn needing(self, needs: Needs) -> Self {
        Self { needs, ..self }
    }
}

/// The symbol whose rows are wanted.
pub struct Subject<'a> {
    pub inspector: &'a Inspector,
    pub names: &'a Names,
    pub global: Global,
    pub symbol: &'a str,
    pub pass: Option<&'a str>,
    /// A column that needs more may be left null, since the statement does not read it.
    pub needs: Needs,
    /// Whether the object holds it. Known only if that is needed.
    pub is_kept: bool,
    /// Its size, if only the assembler knows that.
    pub assembled_size: Option<u64>,
    /// The step before it on a shortest path from a root. Known only if paths are needed.
    pub needed_by: Option<&'a str>,
}

impl Relation {
    /// The statement that creates it as a table.
    pub fn declaration(&self, is_virtual: bool) -> String {
        let declare = |column: &Column| match column.role {
            Role::Pass => is_virtual.then(|| format!("{PASS} TEXT HIDDEN")),
            Role::Integer => Some(format!("\"{}\" INTEGER", column.name)),
            _ => Some(format!("\"{}\" TEXT", column.name)),
        };
        format!(
            "CREATE TABLE {} ({})",
            self.name,
            self.columns.iter().filter_map(declare).collect::<Vec<_>>().join(", ")
        )
    }

    pub fn needs_for(&self, column: &str) -> Needs {
        let mut needs = self.needs;
        self.columns.iter().filter(|it| it.name == column).for_each(|it| needs.add(it.needs));
        needs
    }

    pub fn position(&self, role: Role) -> Option<usize> {
        self.columns.iter().position(|column| column.role == role)
    }
}
