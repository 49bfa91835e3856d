//! What every stage of compiling a function has in common: it is memoized, it is logged, what it asks about other
//! symbols is recorded for the store, and its last user may take its product away.
//!
//! Salsa holds every result until the next revision. In a build that ends with its object, the stages between a
//! function and its code would then take most of the memory, and each would copy the one before it. So a product that
//! was taken is gone, and whoever still wants it runs the stage again.

use std::cell::OnceCell;
use std::sync::{Arc, Mutex};

use tracing::{Span, span::EnteredSpan};
use weir_ir::{Function, Result};
use weir_passes::runner;

use super::facts::{Question, Recorder};
use crate::{Db, Global, Query, lock};

/// Declares the stages, each as `Variant CONSTANT query_name: Product`, with its work in the function `work::query_name`.
/// The store has an entry for each of the two groups, which is reused while all that its stages asked has the same
/// answer.
macro_rules! stages {
    (summary: { $($early:tt)+ } code: { $($late:tt)+ }) => {
        stages!(@queries [$($early)+] [$($late)+]);
        stages!(@group summary_questions $($early)+);
        stages!(@group code_questions $($late)+);
    };
    (@queries [$($(#[$_a:meta])* $early:ident $_b:ident $_c:ident: $_d:ty,)+]
        [$($(#[$_e:meta])* $late:ident $_f:ident $_g:ident: $_h:ty,)+]) => {
        /// A query that works on one function.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Query { $($early,)+ Summary, $($late,)+ }
    };
    (@group $questions:ident $($(#[$doc:meta])* $variant:ident $constant:ident $name:ident: $product:ty,)+) => {
        $(
            $(#[$doc])*
            pub(super) const $constant: Stage<$product> = Stage { memo: $name, work: work::$name };

            #[salsa::tracked]
            fn $name(db: &dyn Db, f: Global) -> Staged<$product> {
                let span = |function: &str| tracing::info_span!(target: LOG_TARGET, stringify!($name), %function);
                Staged::new(Run::logged(db, f, Query::$variant, span), work::$name)
            }
        )+

        /// What the stages of the group asked, in order.
        pub(super) fn $questions(db: &dyn Db, f: Global) -> impl Iterator<Item = &Question> {
            [$(&$name(db, f).asked),+].into_iter().flatten()
        }
    };
}
pub(super) use stages;

pub struct Stage<T: 'static> {
    pub memo: fn(&dyn Db, Global) -> &Staged<T>,
    pub work: Work<T>,
}

type Work<T> = fn(&Run) -> Result<Arc<T>>;

impl<T> Stage<T> {
    pub fn read(&self, db: &dyn Db, f: Global) -> Result<Arc<T>> {
        self.get(db, f, |kept| kept.clone())
    }

    /// Says that a build has no other use for the product. A database that keeps its stages only reads it.
    pub fn take(&self, db: &dyn Db, f: Global) -> Result<Arc<T>> {
        if f.settings(db).keep_stages { self.read(db, f) } else { self.get(db, f, Option::take) }
    }

    fn get(&self, db: &dyn Db, f: Global, fetch: fn(&mut Option<Arc<T>>) -> Option<Arc<T>>) -> Result<Arc<T>> {
        let kept = (self.memo)(db, f).product.as_ref().map_err(Clone::clone)?;
        let product = fetch(&mut lock(&kept.0));
        product.map_or_else(|| (self.work)(&Run::replay(db, f)), Ok)
    }
}

/// What a stage made, and what it asked on the way. The answers are left out, so that a changed fact which makes
/// no difference stops here.
#[derive(PartialEq)]
pub struct Staged<T> {
    product: Result<Kept<T>>,
    pub asked: Vec<Question>,
}

impl<T> Staged<T> {
    pub fn new(run: Run, work: Work<T>) -> Self {
        let product = work(&run).map(|product| Kept(Mutex::new(Some(product))));
        Self { product, asked: run.into_questions() }
    }
}

struct Kept<T>(Mutex<Option<Arc<T>>>);

/// A product that was taken equals no other, so that it stops no change.
impl<T: PartialEq> PartialEq for Kept<T> {
    fn eq(&self, other: &Self) -> bool {
        let [this, other] = [self, other].map(|kept| lock(&kept.0).clone());
        this.is_some() && this == other
    }
}

/// One run of a stage on a function. It is the only way to get [`Facts`](weir_ir::Facts).
pub struct Run<'db> {
    pub db: &'db dyn Db,
    pub f: Global,
    /// A replay is not logged.
    logged_as: Option<(Query, OpenSpan)>,
    span: OnceCell<EnteredSpan>,
    facts: OnceCell<Recorder<'db>>,
}

type OpenSpan = fn(function: &str) -> Span;

impl<'db> Run<'db> {
    pub fn logged(db: &'db dyn Db, f: Global, query: Query, span: OpenSpan) -> Self {
        Self { logged_as: Some((query, span)), ..Self::replay(db, f) }
    }

    pub fn replay(db: &'db dyn Db, f: Global) -> Self {
        Self { db, f, logged_as: None, span: OnceCell::new(), facts: OnceCell::new() }
    }

    /// A run shows in the log and in profiles from its first step, so the stages that it waits for are not within it.
    fn start(&self) {
        let Some((query, span)) = self.logged_as else { return };
        self.span.get_or_init(|| {
            let function = self.f.name(self.db);
            self.db.log().record(self.f.unit(self.db), query, function);
            span(function).entered()
        });
    }

    pub fn step<T>(&self, name: &'static str, work: impl FnOnce() -> Result<T>) -> Result<T> {
        self.start();
        runner::step(name, work)
    }

    /// `body` is the function as the stage gets it.
    pub fn facts(&self, body: &Function) -> &Recorder<'db> {
        self.start();
        self.facts.get_or_init(|| Recorder::new(self.db, self.f, body))
    }

    /// Checks what the step `name` made, if the settings ask for it.
    pub fn verify(&self, name: &str, body: &Function) -> Result<()> {
        if self.f.settings(self.db).verify { runner::verify(name, body) } else { Ok(()) }
    }

    pub fn into_questions(self) -> Vec<Question> {
        self.facts.into_inner().map_or_else(Vec::new, Recorder::into_questions)
    }
}
