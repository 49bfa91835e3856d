//! One input of a connection, and the rows that its symbols give.

use std::cell::{Cell as Counter, OnceCell};
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use weir_db::{Content, Db, Global, queries};
use weir_ir::{Error, Name, Result};
use weir_object::demangle::readable;

use super::catalog::{INTERRUPTED, Selection};
use super::schema::{Cover, Relation, Role, Row, Subject};
use super::{Cell, Interrupter};
use crate::Inspector;

/// After this many searches for a path to one symbol, it is quicker to compile all that the object needs.
const MAX_SEARCHES: u32 = 8;

/// Assembles the module, and gives the size of each symbol.
pub type AssembledSizes = Box<dyn Fn() -> Result<FxHashMap<Name, u64>> + Send>;

pub struct Module {
    name: Arc<str>,
    pub(super) inspector: Inspector,
    assemble: AssembledSizes,
    assembled: OnceCell<Result<FxHashMap<Name, u64>>>,
    names: OnceCell<Result<Names>>,
    kept: OnceCell<Result<FxHashSet<Global>>>,
    needed_by: OnceCell<FxHashMap<Name, Option<Name>>>,
    searches: Counter<u32>,
}

/// The symbols that the source calls by another name.
pub struct Names {
    in_source: FxHashMap<Name, Arc<str>>,
    symbols: FxHashMap<Arc<str>, Vec<Name>>,
}

impl Names {
    pub fn in_source(&self, symbol: &str) -> Arc<str> {
        self.in_source.get(symbol).cloned().unwrap_or_else(|| symbol.into())
    }
}

/// What is known of a symbol before its rows are made.
struct Prepared<'a> {
    global: Global,
    is_kept: bool,
    assembled_size: Option<u64>,
    needed_by: Option<&'a str>,
}

impl Module {
    pub fn new(name: &str, inspector: Inspector, assemble: AssembledSizes) -> Self {
        let (assembled, names, kept, needed_by, searches) = Default::default();
        Self { name: name.into(), inspector, assemble, assembled, names, kept, needed_by, searches }
    }

    /// Each row has its id after its columns. `number` tells the module from the others.
    pub(super) fn rows(
        &self,
        number: usize,
        relation: &Relation,
        selection: &Selection,
        interrupter: &Interrupter,
    ) -> Result<Vec<Row>> {
        if selection.module.as_ref().is_some_and(|wanted| *wanted != self.name) {
            return Ok(Vec::new());
        }
        self.selected_rows(number, relation, selection, interrupter).map_err(|error| error.within(&self.name))
    }

    fn selected_rows(
        &self,
        number: usize,
        relation: &Relation,
        selection: &Selection,
        interrupter: &Interrupter,
    ) -> Result<Vec<Row>> {
        let (names, module, needs) = (self.names()?, &self.name, selection.needs);
        let subjects = self.subjects(relation.covers, selection)?;
        let is_scan = selection.name.is_none() && selection.symbol.is_none();
        if is_scan && needs.object {
            self.all_kept()?;
        }
        let prepared =
            subjects.into_iter().map(|global| self.prepare(global, selection)).collect::<Result<Vec<_>>>()?;
        let rows_of = |inspector: &Inspector, &Prepared { global, is_kept, assembled_size, needed_by }: &Prepared| {
            if interrupter.is_set() {
                return Err(Error::new(INTERRUPTED));
            }
            let (symbol, pass) = (global.name(&inspector.db), selection.pass.as_deref());
            let subject = Subject { inspector, names, global, symbol, pass, needs, is_kept, assembled_size, needed_by };
            let name = names.in_source(symbol);
            // For `a OR b`, SQLite scans twice and drops the rows whose ids it has seen. So any scan must give a row the same id.
            let first_id = weir_db::fingerprint(&(number, symbol, pass)) as i64;
            let complete = |(own, index): (Row, i64)| {
                let mut own = own.into_iter();
                let cell = |role| match role {
                    Role::Name => name.clone().into(),
                    Role::Symbol => symbol.clone().into(),
                    Role::Module => module.clone().into(),
                    Role::Pass => Cell::from(selection.pass.clone()),
                    Role::Text | Role::Integer => own.next().expect("a row has a cell for each column"),
                };
                relation
                    .columns
                    .iter()
                    .map(|column| column.role)
                    .map(cell)
                    .chain([Cell::Integer(first_id.wrapping_add(index))])
                    .collect()
            };
            Ok((relation.rows)(&subject)?.into_iter().zip(0..).map(complete).collect::<Vec<Row>>())
        };
        let rows: Vec<Vec<Row>> = match is_scan {
            true if needs.stages => self.inspector.summarized().map(&prepared, rows_of)?,
            true => self.inspector.map(&prepared, rows_of)?,
            false => prepared.iter().map(|it| rows_of(&self.inspector, it)).collect::<Result<_>>()?,
        };
        // A scan of thousands of modules must not leave a file open for each.
        self.inspector.db.store().filter(|_| is_scan).inspect(|store| store.flush());
        Ok(rows.into_iter().flatten().collect())
    }

    fn subjects(&self, cover: Cover, selection: &Selection) -> Result<Vec<Global>> {
        let Inspector { db, unit, .. } = &self.inspector;
        let mut found: Vec<Global> = match (&selection.symbol, &selection.name) {
            (Some(symbol), _) => unit.find(db, symbol).into_iter().collect(),
            (None, Some(name)) => {
                let mangled = self.names()?.symbols.get(name).into_iter().flatten();
                mangled.chain([name]).filter_map(|symbol| unit.find(db, symbol)).collect()
            }
            (None, None) => unit.symbols(db).clone(),
        };
        found.retain(|global| match global.content(db) {
            Content::Declaration { .. } => false,
            Content::Function => cover != Cover::Data,
            Content::Data(_) => cover != Cover::Functions,
            Content::Alias { .. } => cover == Cover::Definitions,
        });
        Ok(found)
    }

    fn prepare(&self, global: Global, selection: &Selection) -> Result<Prepared<'_>> {
        let (inspector, symbol) = (&self.inspector, global.name(&self.inspector.db));
        let mut prepared = Prepared { global, is_kept: false, assembled_size: None, needed_by: None };
        if selection.needs.paths {
            self.all_kept()?;
            let paths =
                || inspector.paths_from_roots(None).kept.into_iter().map(|it| (it.name, it.needed_by)).collect();
            prepared.needed_by = self.needed_by.get_or_init(paths).get(symbol).and_then(Option::as_deref);
        }
        prepared.is_kept = selection.needs.object && self.is_kept(global)?;
        if prepared.is_kept && global.is_function(&inspector.db) && self.holds_assembly(global)? {
            self.all_kept()?;
            let sizes = self.assembled.get_or_init(&self.assemble).as_ref().map_err(Error::clone)?;
            prepared.assembled_size = sizes.get(symbol).copied();
        }
        Ok(prepared)
    }

    fn holds_assembly(&self, f: Global) -> Result<bool> {
        let check = |db: &dyn Db, f| Ok(!queries::machine_code(db, f)?.code.fragments.is_empty());
        // Once all is compiled, the answer is not worth a visit to the pool.
        if self.kept.get().is_some() {
            check(&self.inspector.db, f)
        } else {
            self.inspector.query(f.name(&self.inspector.db), check)
        }
    }

    fn is_kept(&self, global: Global) -> Result<bool> {
        if self.kept.get().is_some() || self.searches.replace(self.searches.get() + 1) >= MAX_SEARCHES {
            return Ok(self.all_kept()?.contains(&global));
        }
        self.inspector.is_kept(global)
    }

    fn all_kept(&self) -> Result<&FxHashSet<Global>> {
        let compile = || Ok(self.inspector.compile()?.iter().copied().collect());
        self.kept.get_or_init(compile).as_ref().map_err(Error::clone)
    }

    fn names(&self) -> Result<&Names> {
        let Inspector { db, unit, .. } = &self.inspector;
        let demangle_all = || {
            let may_differ = |global: &&Global| global.name(db).starts_with('_') || global.origin(db).suffix > 0;
            let (mangled, originals): (Vec<Name>, Vec<&str>) = unit
                .symbols(db)
                .iter()
                .filter(may_differ)
                .map(|it| (it.name(db).clone(), it.original_name(db)))
                .unzip();
            let spelled = self.inspector.map(&originals, |_, symbol| Ok(Arc::<str>::from(readable(symbol))))?;
            let mut names = Names { in_source: FxHashMap::default(), symbols: FxHashMap::default() };
            for (symbol, name) in mangled.into_iter().zip(spelled).filter(|(symbol, name)| symbol != name) {
                names.symbols.entry(name.clone()).or_default().push(symbol.clone());
                names.in_source.insert(symbol, name);
            }
            Ok(names)
        };
        self.names.get_or_init(demangle_all).as_ref().map_err(Error::clone)
    }
}
