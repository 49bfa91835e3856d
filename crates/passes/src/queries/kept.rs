//! Results that their last user may take away.
//!
//! Salsa holds every result until the next revision. In a build that ends with its object, the stages between a
//! function and its code would then take most of the memory, and each stage would copy the one before it.

use std::sync::{Arc, Mutex};

use weir_db::{Db, lock};

#[derive(Debug)]
pub struct Kept<T>(Mutex<Option<Arc<T>>>);

impl<T> Kept<T> {
    pub fn new(result: impl Into<Arc<T>>) -> Self {
        Self(Mutex::new(Some(result.into())))
    }

    /// The result, unless it was released. Then the caller computes it again.
    pub fn get(&self) -> Option<Arc<T>> {
        lock(&self.0).clone()
    }

    /// Says that a build has no more use for the result. A database that keeps its stages ignores this.
    pub fn release(&self, db: &dyn Db) {
        if !db.unit().settings(db).keep_stages {
            lock(&self.0).take();
        }
    }
}

/// A released result equals no other, so that it stops no change.
impl<T: PartialEq> PartialEq for Kept<T> {
    fn eq(&self, other: &Self) -> bool {
        self.get().is_some_and(|result| Some(result) == other.get())
    }
}
