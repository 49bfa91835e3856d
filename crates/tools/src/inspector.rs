//! A module of the database, as tools ask about it: by the names that users give functions, on the threads of a pool.

use std::sync::Arc;

use rayon::ThreadPool;
use rayon::iter::{IntoParallelRefIterator, ParallelIterator};
use weir_db::{Database, Global, Unit, queries, threads};
use weir_ir::{Error, Name, Result};
use weir_object::{demangle, in_function};

use crate::suggest::suggest;

/// A query about a function at this level of the call graph nests at most this many callees deep.
const MAX_LEVEL_ON_DEMAND: u32 = 2000;

/// It holds a clone of the database, so an edit waits until it is dropped.
#[derive(Clone)]
pub struct Inspector {
    pub(crate) db: Database,
    pub(crate) unit: Unit,
    pool: Arc<ThreadPool>,
    /// Every function has its summary, so that no query need prepare.
    is_summarized: bool,
}

impl Inspector {
    pub fn new(db: Database, unit: Unit, pool: Arc<ThreadPool>) -> Self {
        Self { db, unit, pool, is_summarized: false }
    }

    pub(crate) fn functions(&self) -> Vec<Name> {
        self.unit.functions(&self.db).map(|f| f.name(&self.db).clone()).collect()
    }

    pub(crate) fn find_function(&self, name: &str) -> Result<Global> {
        let db = &self.db;
        if let Some(found) = self.unit.find(db, name).filter(|global| global.is_function(db)) {
            return Ok(found);
        }
        let namesakes: Vec<_> =
            self.unit.functions(db).filter(|f| demangle::is_called(f.original_name(db), name)).collect();
        match namesakes[..] {
            [only] => Ok(only),
            [first, second, ..] => {
                let [first, second] = [first, second].map(|f| {
                    let symbol = f.name(db);
                    format!("`{}` ({symbol})", demangle::readable(symbol))
                });
                let count = namesakes.len();
                Err(Error::new(format!(
                    "{count} functions are called `{name}`; name one in full or by its symbol, such as {first} or {second}"
                )))
            }
            [] => {
                let mut defined: Vec<_> =
                    self.unit.functions(db).map(|f| demangle::bare_name(f.original_name(db))).collect();
                defined.sort();
                defined.dedup();
                let hint = suggest(name, defined.iter().map(String::as_str), "the query `functions` lists them");
                Err(Error::new(format!("the module defines no function `{name}`; {hint}")))
            }
        }
    }

    /// Asks about one function. Its callees are summarized as it turns out to need them, unless they nest too deeply.
    pub(crate) fn query<T: Send>(
        &self,
        name: &str,
        query: impl FnOnce(&dyn weir_db::Db, Global) -> Result<T> + Send,
    ) -> Result<T> {
        let f = self.find_function(name)?;
        if !self.is_summarized && queries::graph(&self.db, self.unit).level(f) > MAX_LEVEL_ON_DEMAND {
            threads::summarize_callees(&self.db, &self.pool, f);
        }
        let db = self.db.clone();
        self.pool.install(move || query(&db, f)).map_err(|error| in_function(error, name))
    }

    /// Asks about each function, on all threads. Of several errors, it reports that of the first function.
    pub(crate) fn map_functions<T: Send>(&self, ask: impl Fn(&Self, &str) -> Result<T> + Sync) -> Result<Vec<T>> {
        self.summarized().map(&self.functions(), |inspector, name| ask(inspector, name))
    }

    /// Asks about each of `subjects`, on all threads.
    pub(crate) fn map<S: Sync, T: Send>(
        &self,
        subjects: &[S],
        ask: impl Fn(&Self, &S) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let (copy, ask) = (self.clone(), |inspector: &mut Self, subject: &S| ask(inspector, subject));
        let answers: Vec<_> = self.pool.install(|| subjects.par_iter().map_with(copy, ask).collect());
        answers.into_iter().collect()
    }

    /// Prepares for questions about every function.
    pub(crate) fn summarized(&self) -> Self {
        if !self.is_summarized {
            threads::summarize_all(&self.db, self.unit, &self.pool);
        }
        Self { is_summarized: true, ..self.clone() }
    }

    /// Makes the code of all that the object needs, on all threads, and returns the definitions in it.
    pub(crate) fn compile(&self) -> Result<&[Global]> {
        threads::compile(&self.db, self.unit, &self.pool, &|_, _| {});
        let kept = queries::reachable(&self.db, self.unit);
        for f in kept.iter().filter(|global| global.is_function(&self.db)) {
            queries::machine_code(&self.db, *f).map_err(|error| in_function(error, f.name(&self.db)))?;
        }
        Ok(kept)
    }
}
