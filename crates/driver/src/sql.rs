//! SQL over the modules of sessions. The relations are virtual tables, so a statement computes only what it reads.
//!
//! ```
//! # use weir_driver::{Config, Session, sql::Cell};
//! let mut session = Session::new(Config::default())?;
//! session.update("func @next(x: i32) -> i32 {\n y = Add x 1\n Return y\n}\n")?;
//! let table = session.sql("SELECT name FROM functions WHERE size > 0")?;
//! assert_eq!(table.rows, [[Cell::from("next")]]);
//! # Ok::<(), weir_driver::ir::Error>(())
//! ```

use object::{Object as _, ObjectSymbol};
use weir_db::Db;
use weir_ir::{Error, Result};
use weir_tools::sql::Module;
pub use weir_tools::sql::{Cell, Interrupter, Needs, Object, Sink, Sql, Table, is_complete};

use crate::{Config, Session};

/// [`Sql`] over several sessions, which cannot be edited meanwhile. Dropping it adds what it compiled to their stores.
pub struct Connection<'a> {
    sql: Sql,
    sessions: Vec<&'a Session>,
}

impl<'a> Connection<'a> {
    /// Each session comes with its name in the column `module`.
    pub fn new(sessions: impl IntoIterator<Item = (&'a str, &'a Session)>, interrupter: Interrupter) -> Result<Self> {
        let (names, sessions): (Vec<_>, Vec<_>) = sessions.into_iter().unzip();
        let modules =
            names.iter().zip(&sessions).map(|(name, session)| session.sql_module(name)).collect::<Result<_>>()?;
        Ok(Self { sql: Sql::new(modules, interrupter)?, sessions })
    }
}

impl std::ops::Deref for Connection<'_> {
    type Target = Sql;

    fn deref(&self) -> &Sql {
        &self.sql
    }
}

impl Drop for Connection<'_> {
    fn drop(&mut self) {
        self.sessions.iter().filter_map(|session| session.db.store()).for_each(|store| store.flush());
    }
}

impl Session {
    /// The rows of one SQL statement about the module.
    pub fn sql(&self, statement: &str) -> Result<Table> {
        Connection::new([(self.input(), self)], Interrupter::default())?.query(statement)
    }

    fn sql_module(&self, name: &str) -> Result<Module> {
        let (db, unit) = (self.db.clone(), self.unit);
        let config = Config { assembler_text: false, ..self.config.clone() };
        let assemble = move || {
            let (output, _) = crate::session::output(&db, unit, &config)?;
            let file =
                object::File::parse(&**output.assembled.object).map_err(|error| Error::new(error.to_string()))?;
            Ok(file.symbols().filter_map(|symbol| Some((symbol.name().ok()?.into(), symbol.size()))).collect())
        };
        Ok(Module::new(name, self.inspector()?, Box::new(assemble)))
    }
}
