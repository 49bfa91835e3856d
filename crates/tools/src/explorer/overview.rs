//! The page that lists all functions of a file or a program, and leads to the page of each.

use rustc_hash::FxHashSet;
use serde::Serialize;
use weir_db::queries;
use weir_ir::Result;

use super::{Page, STYLE, embedded};
use crate::Inspector;

const SCRIPT: &str = concat!(include_str!("page/elements.js"), include_str!("page/overview.js"));

/// A function's row. `page/overview.js` declares the same type.
#[derive(Serialize)]
pub struct Overview {
    name: String,
    place: String,
    /// There is none if the object needs no code for it.
    size: Option<usize>,
    spills: usize,
    milliseconds: f64,
    link: String,
}

impl Inspector {
    /// Makes the page of each function, with a link back to `overview`. `keep` gets the symbol and the page, and
    /// returns the link to it.
    pub fn explore_all(
        &self,
        overview: &str,
        keep: &(dyn Fn(&str, String) -> Result<String> + Sync),
    ) -> Result<Vec<Overview>> {
        let kept: FxHashSet<_> = self.compile()?.iter().copied().collect();
        self.map_functions(|inspector, symbol| {
            let place = inspector.function_info(symbol)?.place.map(|place| place.to_string()).unwrap_or_default();
            inspector.query(symbol, |db, f| {
                let page = Page { overview: Some(overview.into()), ..Page::new(db, f)? };
                let milliseconds = queries::compile_time(db, f)?.as_secs_f64() * 1e3;
                let (size, spills) = (kept.contains(&f).then_some(page.size), page.lanes.spills());
                Ok(Overview { link: keep(symbol, page.html())?, name: page.name, place, size, spills, milliseconds })
            })
        })
    }
}

/// An HTML page of `functions`, which can be sorted and filtered.
pub fn overview_page(title: &str, functions: &[Overview]) -> String {
    let data = embedded(&serde_json::json!({ "title": title, "functions": functions }));
    format!(include_str!("page/overview.html"), style = STYLE, data = data, script = SCRIPT)
}
