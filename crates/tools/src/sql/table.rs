//! A relation as a virtual table of SQLite.

#![expect(unsafe_code, reason = "SQLite's interface for virtual tables has no safe form")]

use std::borrow::Cow;
use std::ffi::{CStr, CString, c_int};
use std::sync::{Arc, Mutex};

use rusqlite::types::ValueRef;
use rusqlite::vtab::{
    Context, CreateVTab, Filters, IndexConstraintOp, IndexInfo, Module, VTab, VTabConnection, VTabCursor, VTabKind,
};
use rusqlite::{Connection, Error, Result, ffi};
use weir_db::{lock, queries};
use weir_passes::pipeline::Phase;

use super::Cell;
use super::catalog::{Catalog, Found, Selection};
use super::relations::RELATIONS;
use super::schema::{PASS, Relation, Role};
use crate::answers::check_pass;

// What the planner is told of how many rows a constraint leaves.
const ROWS_OF_SCAN: f64 = 1e6;
const ROWS_OF_TEXT: f64 = 1e2;
const ROWS_OF_SUBJECT: f64 = 1e1;

pub fn create_all(connection: &Connection, catalog: &Arc<Mutex<Catalog>>) -> Result<()> {
    const MODULE: Module<Table> = Module::read_only_module();
    connection.create_module(c"weir", &MODULE, Some(catalog.clone()))?;
    for relation in RELATIONS {
        connection.execute_batch(&format!("CREATE VIRTUAL TABLE {} USING weir", relation.name))?;
    }
    let passes: Vec<_> =
        queries::pass_names().enumerate().map(|(position, name)| format!("({position}, '{name}')")).collect();
    connection.execute_batch(&format!("CREATE VIEW passes (position, name) AS VALUES {}", passes.join(", ")))
}

/// Whether `text` ends with the end of a statement.
pub fn is_complete(text: &str) -> bool {
    // SAFETY: SQLite only reads the string, which ends with a zero and outlives the call.
    CString::new(text).is_ok_and(|text| unsafe { ffi::sqlite3_complete(text.as_ptr()) } != 0)
}

#[repr(C)]
struct Table {
    base: ffi::sqlite3_vtab,
    relation: &'static Relation,
    catalog: Arc<Mutex<Catalog>>,
}

// SAFETY: only SQLite touches the pointers in `base`, from the one thread that holds the connection.
unsafe impl Send for Table {}

impl CreateVTab for Table {
    const KIND: VTabKind = VTabKind::Default;
}

// SAFETY: the struct has the layout of C, and starts with SQLite's part.
unsafe impl VTab for Table {
    type Aux = Arc<Mutex<Catalog>>;
    type Cursor<'a> = Cursor<'a>;

    fn connect(
        _: &mut VTabConnection,
        catalog: Option<&Self::Aux>,
        _module: &str,
        _database: &str,
        name: &str,
        _arguments: &[&str],
    ) -> Result<(Cow<'static, CStr>, Self)> {
        let relation = RELATIONS.iter().find(|relation| relation.name == name).expect("only relations are created");
        let catalog = catalog.expect("the module was created with it").clone();
        Ok((CString::new(relation.declaration(true))?.into(), Self { base: Default::default(), relation, catalog }))
    }

    /// Takes each equality of a text column. The plan's number has a bit for each of those columns, and its string is
    /// the mask of the columns that are read.
    fn best_index(&self, info: &mut IndexInfo) -> Result<bool> {
        let columns = self.relation.columns;
        let (mut taken, mut awaits_pass) = (vec![None; columns.len()], false);
        for (index, constraint) in info.constraints().enumerate() {
            let Some(column) =
                usize::try_from(constraint.column()).ok().filter(|&it| columns[it].role != Role::Integer)
            else {
                continue;
            };
            let is_pass = columns[column].role == Role::Pass;
            let is_equality = constraint.operator() == IndexConstraintOp::SQLITE_INDEX_CONSTRAINT_EQ;
            let is_limit = matches!(
                constraint.operator(),
                IndexConstraintOp::SQLITE_INDEX_CONSTRAINT_LIMIT | IndexConstraintOp::SQLITE_INDEX_CONSTRAINT_OFFSET
            );
            if is_pass && !is_equality && !is_limit {
                return Err(Error::ModuleError(format!("`{PASS}` can be chosen only with `=` or `IN`")));
            }
            awaits_pass |= is_pass && is_equality;
            if is_equality && constraint.is_usable() && info.collation(index)?.eq_ignore_ascii_case("BINARY") {
                taken[column] = Some(index);
            }
        }
        let is_taken = |role| self.relation.position(role).is_some_and(|column| taken[column].is_some());
        if awaits_pass && !is_taken(Role::Pass) {
            return Ok(false);
        }
        let narrowing =
            columns.iter().zip(&taken).filter(|(column, taken)| column.role == Role::Text && taken.is_some()).count();
        let rows = match narrowing {
            _ if is_taken(Role::Name) || is_taken(Role::Symbol) => ROWS_OF_SUBJECT,
            0 => ROWS_OF_SCAN,
            _ => ROWS_OF_TEXT,
        };
        let rows = rows / (1 + narrowing) as f64;
        let mut plan = 0;
        for (argument, (column, index)) in
            taken.iter().enumerate().filter_map(|(column, it)| Some((column, (*it)?))).enumerate()
        {
            info.constraint_usage(index).set_argv_index(argument as c_int + 1);
            plan |= 1 << column;
        }
        info.set_idx_num(plan);
        info.set_idx_str(&info.col_used().to_string())?;
        info.set_estimated_rows(rows as i64);
        info.set_estimated_cost(rows);
        Ok(true)
    }

    fn open(&self) -> Result<Cursor<'_>> {
        Ok(Cursor { base: Default::default(), table: self, found: Found::default(), at: 0 })
    }
}

#[repr(C)]
struct Cursor<'a> {
    base: ffi::sqlite3_vtab_cursor,
    table: &'a Table,
    found: Found,
    at: usize,
}

// SAFETY: the struct has the layout of C, and starts with SQLite's part.
unsafe impl VTabCursor for Cursor<'_> {
    fn filter(&mut self, plan: c_int, read: Option<&CStr>, arguments: &Filters) -> Result<()> {
        let relation = self.table.relation;
        let read: u64 = read.and_then(|read| read.to_str().ok()?.parse().ok()).unwrap_or(u64::MAX);
        let (mut selection, mut texts) = (Selection { needs: relation.needs, ..Selection::default() }, Vec::new());
        selection.pass = relation.position(Role::Pass).map(|_| queries::last_pass(Phase::Rewrite).into());
        (self.found, self.at) = (Found::default(), 0);
        let mut arguments = arguments.iter();
        for (index, column) in relation.columns.iter().enumerate() {
            if read >> index & 1 == 1 {
                selection.needs.add(column.needs);
            }
            let text: Arc<str> = match (plan >> index & 1 == 1).then(|| arguments.next()).flatten() {
                Some(ValueRef::Text(text)) => String::from_utf8_lossy(text).into(),
                Some(ValueRef::Null) => return Ok(()),
                // SQLite converts and compares any other value itself.
                _ => continue,
            };
            match column.role {
                Role::Name => selection.name = Some(text),
                Role::Symbol => selection.symbol = Some(text),
                Role::Module => selection.module = Some(text),
                Role::Pass => selection.pass = Some(check_pass(&text).map_err(passed_on)?.into()),
                Role::Text | Role::Integer => texts.push((index, text)),
            }
        }
        self.found = lock(&self.table.catalog).find(relation, selection, &texts).map_err(passed_on)?;
        Ok(())
    }

    fn next(&mut self) -> Result<()> {
        self.at += 1;
        Ok(())
    }

    fn eof(&self) -> bool {
        self.found.get(self.at).is_none()
    }

    fn column(&self, context: &mut Context, column: c_int) -> Result<()> {
        context.set_result(self.found.get(self.at).map(|row| &row[column as usize]))
    }

    fn rowid(&self) -> Result<i64> {
        match self.found.get(self.at).and_then(|row| row.last()) {
            Some(&Cell::Integer(id)) => Ok(id),
            _ => Err(Error::QueryReturnedNoRows),
        }
    }
}

fn passed_on(error: weir_ir::Error) -> Error {
    Error::ModuleError(error.to_string())
}
