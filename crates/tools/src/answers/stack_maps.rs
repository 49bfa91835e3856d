//! Where a collector finds the `ref`s in a function's frame.

use std::fmt::{self, Display, Formatter};

use serde::Serialize;
use weir_db::queries;
use weir_ir::{CallMap, Name, Result, StackMaps, StackObject};

use crate::Inspector;

#[derive(Debug, Serialize)]
pub struct FrameMaps {
    pub name: Name,
    #[serde(flatten)]
    pub maps: StackMaps,
}

impl Inspector {
    /// The stack maps of a function. One that is not `collected` has none.
    pub fn stack_maps(&self, function: &str) -> Result<FrameMaps> {
        self.query(function, |db, f| {
            Ok(FrameMaps { name: function.into(), maps: queries::machine_code(db, f)?.code.stack_maps.clone() })
        })
    }
}

impl Display for FrameMaps {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        let places = |offsets: &[i32]| match offsets {
            [] => " none".into(),
            _ => offsets.iter().map(|offset| format!(" fp{offset:+}")).collect::<String>(),
        };
        writeln!(out, "{}:", self.name)?;
        for StackObject { offset, size, refs } in &self.maps.objects {
            writeln!(out, "  object fp{offset:+}: {size} bytes, refs at {refs:?}")?;
        }
        for CallMap { returns_to, roots, objects } in &self.maps.calls {
            write!(out, "  call returning to {returns_to:#x}: roots{}", places(roots))?;
            if self.maps.objects.is_empty() {
                writeln!(out)
            } else {
                writeln!(out, "; live objects{}", places(objects))
            }?;
        }
        Ok(())
    }
}
