//! The relations. Each takes its rows from the answer that `weir query` gives.

mod code;
mod flow;
mod symbols;

use super::Cell;
use super::schema::{Column, PASS, Relation, Role, SOURCE};
use crate::answers::Place;

pub static RELATIONS: &[&Relation] = &[
    &symbols::FUNCTIONS,
    &symbols::DATA,
    &symbols::CALLS,
    &symbols::INDIRECT_CALLS,
    &symbols::REFS,
    &symbols::KEPT,
    &flow::BLOCKS,
    &flow::EDGES,
    &flow::SSA_VALUES,
    &flow::USES,
    &flow::LIVENESS,
    &flow::LOOPS,
    &code::REMARKS,
    &code::ALLOCATIONS,
    &code::RANGES,
    &code::VARIABLES,
    &code::INSTRUCTIONS,
];

const FUNCTION: Column = Column::new("function", Role::Name);
const NAME: Column = Column::new("name", Role::Name);
const SYMBOL: Column = Column::new("symbol", Role::Symbol);
const MODULE: Column = Column::new("module", Role::Module);
const AFTER: Column = Column::new(PASS, Role::Pass);
const FILE: Column = text("file").needing(SOURCE);
const LINE: Column = integer("line").needing(SOURCE);
const COLUMN: Column = integer("column").needing(SOURCE);

const fn text(name: &'static str) -> Column {
    Column::new(name, Role::Text)
}

const fn integer(name: &'static str) -> Column {
    Column::new(name, Role::Integer)
}

/// The cells of `FILE`, `LINE` and `COLUMN`.
fn place(place: Option<Place>) -> [Cell; 3] {
    match place {
        Some(Place { file, line, column }) => [file.into(), line.into(), (column != 0).then_some(column).into()],
        None => [Cell::Null, Cell::Null, Cell::Null],
    }
}

/// A row of anything that converts to cells.
macro_rules! row {
    ($($cell:expr),+ $(,)?) => {
        vec![$($crate::sql::Cell::from($cell)),+]
    };
}
use row;
