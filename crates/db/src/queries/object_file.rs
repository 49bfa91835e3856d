//! The last query: all that the object file is made from.

use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashMap;
use weir_ir::{Name, Result};
use weir_object::{Contents, demangle::at_line};

use super::{needed::reachable, reuse::machine_code};
use crate::{Db, Global, Unit};

pub struct ObjectFile {
    pub contents: Contents,
    written: OnceLock<Arc<Vec<u8>>>,
}

impl ObjectFile {
    /// No query may call this. Writing uses rayon, and a thread that waits there takes on other work, which may be a
    /// query of another snapshot. For the same reason no lock is held, so two callers may both write.
    pub fn bytes(&self) -> Result<Arc<Vec<u8>>> {
        if let Some(written) = self.written.get() {
            return Ok(written.clone());
        }
        let written = weir_object::write(&self.contents, &Default::default())?;
        Ok(self.written.get_or_init(|| written.into()).clone())
    }
}

/// Of several errors, it reports that of the first function.
#[salsa::tracked(no_eq)]
pub fn object(db: &dyn Db, unit: Unit) -> Result<ObjectFile> {
    // Both lists are in the module's order.
    let mut emitted = reachable(db, unit).iter().peekable();
    let _span = tracing::info_span!("gather").entered();
    let describe = |(number, global): (usize, &Global)| {
        let (name, is_emitted) = (global.name(db).clone(), emitted.next_if_eq(&global).is_some());
        let compiled = (is_emitted && global.is_function(db)).then(|| machine_code(db, *global).cloned());
        Ok(weir_object::Global {
            compiled: compiled
                .transpose()
                .map_err(|error| at_line(error, &name, global.source(db).as_deref(), unit.debug_info(db).as_deref()))?,
            number,
            name,
            info: global.info(db).clone(),
            content: global.content(db).clone(),
            privates: global.privates(db).clone(),
            source: global.source(db).clone(),
            is_emitted,
        })
    };
    let contents = Contents {
        target: unit.settings(db).target,
        relocation: unit.settings(db).options.relocation,
        sectioning: unit.sectioning(db),
        header: unit.header(db).clone(),
        debug_info: unit.debug_info(db).clone().filter(|info| info.unit.dwarf_version != 0),
        symbols: unit.symbols(db).iter().enumerate().map(describe).collect::<Result<_>>()?,
        numbers: numbers(db, unit).clone(),
    };
    Ok(ObjectFile { contents, written: OnceLock::new() })
}

/// An edit of a body keeps it.
#[salsa::tracked]
fn numbers(db: &dyn Db, unit: Unit) -> Arc<FxHashMap<Name, usize>> {
    Arc::new(unit.symbols(db).iter().map(|global| global.name(db).clone()).zip(0..).collect())
}
