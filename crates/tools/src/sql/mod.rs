//! SQL over modules. SQLite is the engine, and each relation is a virtual table over the answers of an [`Inspector`].
//!
//! `relations` defines the tables. `catalog` computes and keeps their rows, for only those symbols that a statement's
//! constraints leave. `table` is the glue to SQLite.

mod catalog;
mod cell;
mod module;
mod relations;
mod schema;
mod table;

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use rusqlite::fallible_iterator::FallibleIterator;
use rusqlite::hooks::{AuthAction, AuthContext, Authorization};
use rusqlite::{Batch, Connection, ErrorCode, Statement};
use weir_db::lock;
use weir_ir::{Error, Result};

use self::{catalog::Catalog, relations::RELATIONS};
pub use self::{
    cell::{Cell, Object, Table},
    module::{AssembledSizes, Module},
    schema::Needs,
    table::is_complete,
};
#[cfg(doc)]
use crate::Inspector;

/// SQLite looks whether to stop after this many of its steps.
const STEPS_BETWEEN_LOOKS: i32 = 20_000;
/// An endless statement would otherwise fill the memory.
const MAX_COLLECTED_ROWS: usize = 2_000_000;
/// The pragmas that only describe the relations.
const PRAGMAS: [&str; 3] = ["table_info", "table_xinfo", "table_list"];

/// A connection to the relations of some modules. It keeps the rows that it has computed.
pub struct Sql {
    connection: Connection,
    catalog: Arc<Mutex<Catalog>>,
    interrupter: Interrupter,
    /// What the statements so far have asked for.
    needs: Arc<Mutex<Needs>>,
}

/// Stops the statement that a connection is running, from any thread. If none runs, it stops the next.
#[derive(Clone, Default)]
pub struct Interrupter(Arc<AtomicBool>);

impl Interrupter {
    pub fn interrupt(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    pub fn is_set(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }

    pub fn clear(&self) {
        self.0.store(false, Ordering::Relaxed);
    }
}

/// Takes the result of each statement, as it comes.
pub trait Sink {
    type Error: From<Error>;

    fn begin(&mut self, columns: &[String]) -> Result<(), Self::Error>;
    fn row(&mut self, cells: Vec<Cell>) -> Result<(), Self::Error>;
    fn end(&mut self) -> Result<(), Self::Error>;
}

impl Sql {
    pub fn new(modules: Vec<Module>, interrupter: Interrupter) -> Result<Self> {
        let catalog = Arc::new(Mutex::new(Catalog::new(modules, interrupter.clone())));
        let mut connection = Connection::open_in_memory().map_err(describe)?;
        table::create_all(&connection, &catalog).map_err(describe)?;
        let (watched, flag) = (catalog.clone(), interrupter.clone());
        let should_stop = move || flag.is_set() || lock(&watched).is_outdated();
        connection.progress_handler(STEPS_BETWEEN_LOOKS, Some(should_stop)).map_err(describe)?;
        let mut sql = Self { connection, catalog, interrupter, needs: Arc::default() };
        sql.allow_only_reading()?;
        Ok(sql)
    }

    /// What `statements` would ask of the modules. It also finds their mistakes, before any module is loaded.
    pub fn needs(statements: &str) -> Result<Needs> {
        let sql = Self::new(Vec::new(), Interrupter::default())?;
        Batch::new(&sql.connection, statements).count().map_err(describe)?;
        Ok(*lock(&sql.needs))
    }

    /// Runs each of `statements` in turn.
    pub fn run<S: Sink>(&self, statements: &str, sink: &mut S) -> Result<(), S::Error> {
        let mut batch = Batch::new(&self.connection, statements);
        while let Some(statement) = batch.next().map_err(describe)? {
            self.stream(statement, sink)?;
        }
        Ok(())
    }

    /// The rows of one statement.
    pub fn query(&self, statement: &str) -> Result<Table> {
        let mut collector = Collector(None);
        self.run(statement, &mut collector)?;
        collector.0.ok_or_else(|| Error::new("the SQL has no statement"))
    }

    /// Writes every relation as a plain table of a new SQLite database.
    pub fn export(&self, file: &Path) -> Result<()> {
        // SQLite would take a relative path that starts with `file:` for a URI.
        let mut exported = Connection::open(Path::new(".").join(file)).map_err(describe)?;
        let mut copy = || {
            let transaction = exported.transaction()?;
            for relation in RELATIONS {
                transaction.execute_batch(&relation.declaration(false))?;
                let mut select = self.connection.prepare(&format!("SELECT * FROM {}", relation.name))?;
                let width = select.column_count();
                let mut insert = transaction.prepare(&format!(
                    "INSERT INTO {} VALUES ({})",
                    relation.name,
                    vec!["?"; width].join(",")
                ))?;
                let mut rows = select.raw_query();
                while let Some(row) = rows.next()? {
                    insert.execute(rusqlite::params_from_iter(Cell::of_row(row, width)))?;
                }
                lock(&self.catalog).forget_rows();
            }
            transaction.commit()
        };
        copy().map_err(|error| self.failure(error))
    }

    fn stream<S: Sink>(&self, mut statement: Statement, sink: &mut S) -> Result<(), S::Error> {
        if !statement.readonly() {
            return Err(Error::new(ONLY_READS).into());
        }
        if statement.parameter_count() > 0 {
            return Err(Error::new("the SQL has a parameter, and nothing gives it a value").into());
        }
        let columns: Vec<String> = statement.column_names().map(Into::into).collect();
        let mut rows = statement.raw_query();
        // A statement that fails before its first row prints nothing.
        let mut next = || {
            Ok::<_, Error>(
                rows.next().map_err(|error| self.failure(error))?.map(|row| Cell::of_row(row, columns.len())),
            )
        };
        let mut row = next()?;
        sink.begin(&columns)?;
        while let Some(cells) = row {
            sink.row(cells)?;
            row = next()?;
        }
        sink.end()
    }

    fn failure(&self, error: rusqlite::Error) -> Error {
        self.interrupter.clear();
        // An edit cancels by unwinding, which stopped at SQLite's frames.
        lock(&self.catalog).unwind_if_outdated();
        describe(error)
    }

    fn allow_only_reading(&mut self) -> Result<()> {
        let needs = self.needs.clone();
        let judge = move |context: AuthContext| match context.action {
            AuthAction::Read { table_name, column_name } => {
                let relation = RELATIONS.iter().find(|relation| relation.name == table_name);
                relation.into_iter().for_each(|relation| lock(&needs).add(relation.needs_for(column_name)));
                Authorization::Allow
            }
            AuthAction::Select | AuthAction::Recursive | AuthAction::Function { .. } => Authorization::Allow,
            AuthAction::Pragma { pragma_name, .. } if PRAGMAS.contains(&&*pragma_name.to_lowercase()) => {
                Authorization::Allow
            }
            _ => Authorization::Deny,
        };
        self.connection.authorizer(Some(judge)).map_err(describe)
    }
}

const ONLY_READS: &str = "a query can only read";

fn describe(error: rusqlite::Error) -> Error {
    /// So much of a statement shows where its mistake is.
    const EXCERPT: usize = 40;
    let code = error.sqlite_error_code();
    let message = match error {
        _ if code == Some(ErrorCode::AuthorizationForStatementDenied) => ONLY_READS.into(),
        _ if code == Some(ErrorCode::OperationInterrupted) => catalog::INTERRUPTED.into(),
        rusqlite::Error::SqlInputError { msg, sql, offset, .. } => {
            let rest = sql.get(offset as usize..).and_then(|rest| rest.lines().next()).unwrap_or_default();
            format!("{msg}, at `{}`", &rest[..rest.floor_char_boundary(EXCERPT)])
        }
        other => other.to_string(),
    };
    Error::new(match message {
        _ if message.ends_with("may not be modified") => ONLY_READS.into(),
        _ if message.starts_with("no such table") => {
            let names: Vec<_> = RELATIONS.iter().map(|relation| relation.name).chain(["passes"]).collect();
            format!("{message}; the relations are {}", names.join(", "))
        }
        _ if message.starts_with("no such column") => format!("{message}; `PRAGMA table_info(RELATION)` lists them"),
        _ => message,
    })
}

struct Collector(Option<Table>);

impl Sink for Collector {
    type Error = Error;

    fn begin(&mut self, columns: &[String]) -> Result<()> {
        let earlier = self.0.replace(Table { columns: columns.into(), rows: Vec::new() });
        earlier.map_or(Ok(()), |_| Err(Error::new("the SQL has more than one statement")))
    }

    fn row(&mut self, cells: Vec<Cell>) -> Result<()> {
        let rows = &mut self.0.as_mut().expect("a statement has begun").rows;
        if rows.len() == MAX_COLLECTED_ROWS {
            return Err(Error::new(format!("the result has more than {MAX_COLLECTED_ROWS} rows; add a LIMIT")));
        }
        rows.push(cells);
        Ok(())
    }

    fn end(&mut self) -> Result<()> {
        Ok(())
    }
}
