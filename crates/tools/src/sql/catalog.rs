//! The rows that a connection has computed, with indexes for joins. SQLite makes none on a virtual table.

use std::hash::BuildHasher;
use std::sync::Arc;

use rustc_hash::{FxBuildHasher, FxHashMap};
use weir_ir::Result;

use super::schema::{Needs, Relation, Row};
use super::{Cell, Interrupter, Module};

pub const INTERRUPTED: &str = "the query was interrupted";

pub struct Catalog {
    modules: Vec<Module>,
    interrupter: Interrupter,
    known: FxHashMap<(&'static str, Selection), Rows>,
}

/// The constraints that spare work.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Selection {
    pub name: Option<Arc<str>>,
    pub symbol: Option<Arc<str>>,
    pub module: Option<Arc<str>>,
    pub pass: Option<Arc<str>>,
    pub needs: Needs,
}

struct Rows {
    all: Arc<[Row]>,
    /// By some columns, and by the hash of their cells, the numbers of the rows.
    indexes: FxHashMap<Vec<usize>, FxHashMap<u64, Arc<[usize]>>>,
}

/// At least the rows that match. SQLite checks each constraint again.
#[derive(Default)]
pub struct Found {
    all: Arc<[Row]>,
    chosen: Option<Arc<[usize]>>,
}

impl Found {
    pub fn get(&self, index: usize) -> Option<&Row> {
        self.all.get(self.chosen.as_ref().map_or(Some(index), |chosen| chosen.get(index).copied())?)
    }
}

impl Catalog {
    pub fn new(modules: Vec<Module>, interrupter: Interrupter) -> Self {
        Self { modules, interrupter, known: FxHashMap::default() }
    }

    /// The rows of `selection` that have the given text in the given columns.
    pub fn find(
        &mut self,
        relation: &'static Relation,
        selection: Selection,
        texts: &[(usize, Arc<str>)],
    ) -> Result<Found> {
        let key = (relation.name, selection);
        if !self.known.contains_key(&key) {
            let mut all = Vec::new();
            for (number, module) in self.modules.iter().enumerate() {
                all.extend(module.rows(number, relation, &key.1, &self.interrupter)?);
            }
            self.known.insert(key.clone(), Rows { all: all.into(), indexes: FxHashMap::default() });
        }
        let Rows { all, indexes } = self.known.get_mut(&key).expect("they were just computed");
        if texts.is_empty() {
            return Ok(Found { all: all.clone(), chosen: None });
        }
        let columns: Vec<usize> = texts.iter().map(|(column, _)| *column).collect();
        let index = indexes.entry(columns).or_insert_with_key(|columns| index(all, columns));
        let wanted: Vec<&str> = texts.iter().map(|(_, text)| &**text).collect();
        Ok(Found {
            all: all.clone(),
            chosen: Some(index.get(&FxBuildHasher.hash_one(wanted)).cloned().unwrap_or_default()),
        })
    }

    pub fn forget_rows(&mut self) {
        self.known.clear();
    }

    /// Whether an edit waits for the connection to go.
    pub fn is_outdated(&self) -> bool {
        self.modules.iter().any(|module| module.inspector.db.unless_cancelled(|| ()).is_none())
    }

    pub fn unwind_if_outdated(&self) {
        self.modules.iter().for_each(|module| module.inspector.db.unwind_if_cancelled());
    }
}

fn index(rows: &[Row], columns: &[usize]) -> FxHashMap<u64, Arc<[usize]>> {
    let mut hashed: Vec<(u64, usize)> = Vec::new();
    for (number, row) in rows.iter().enumerate() {
        let text = |&column: &usize| if let Cell::Text(text) = &row[column] { Some(&**text) } else { None };
        let texts: Option<Vec<&str>> = columns.iter().map(text).collect();
        hashed.extend(texts.map(|texts| (FxBuildHasher.hash_one(texts), number)));
    }
    hashed.sort_unstable();
    hashed.chunk_by(|a, b| a.0 == b.0).map(|same| (same[0].0, same.iter().map(|it| it.1).collect())).collect()
}
