//! Tables that say what Weir does with each name of one kind that an input may hold, such as attributes or flags.
//!
//! A name that is in no row is refused, so nothing is read past because nobody thought of it. A table is text:
//!
//! ```text
//! honoured: flagged::hardening_stops_overruns      the test that shows it
//!     ssp sspstrong
//! ignored: why the code is right without them
//!     hot no-builtin-* code-model=small
//! refused: what to call them in an error
//!     safestack
//! ```
//!
//! A final `*` matches any rest, and `%20` is a blank. A row with a value comes before the row of the bare name.
//! In a table of options, `name:1` takes the next word as its value.

use std::sync::OnceLock;

use rustc_hash::FxHashMap;

pub struct SupportTable {
    texts: &'static [&'static str],
    index: OnceLock<Index>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Support {
    Honoured {
        test: &'static str,
    },
    Ignored {
        reason: &'static str,
    },
    Refused {
        what: &'static str,
    },
    /// Refused on a function that is compiled, and of no concern to its callers.
    RefusedInBody {
        what: &'static str,
    },
    Unknown,
}

#[derive(Default)]
struct Index {
    exact: FxHashMap<&'static str, Support>,
    /// Longest first.
    prefixes: Vec<(&'static str, Support)>,
    take_a_value: FxHashMap<&'static str, Support>,
}

impl Support {
    pub fn is_accepted(self) -> bool {
        matches!(self, Self::Honoured { .. } | Self::Ignored { .. })
    }

    /// How an error calls the thing `name`.
    pub fn describe(self, name: &str) -> String {
        match self {
            Self::Refused { what } | Self::RefusedInBody { what } => format!("`{name}` ({what})"),
            _ => format!("`{name}`"),
        }
    }
}

impl SupportTable {
    /// A row of a later text overrides one of an earlier text.
    pub const fn new(texts: &'static [&'static str]) -> Self {
        Self { texts, index: OnceLock::new() }
    }

    pub fn get(&self, name: &str) -> Support {
        let Index { exact, prefixes, .. } = self.index();
        let by_prefix = || prefixes.iter().find(|(prefix, _)| name.starts_with(prefix)).map(|(_, support)| support);
        match name.contains(' ') {
            true => self.get(&name.replace(' ', "%20")),
            false => exact.get(name).or_else(by_prefix).copied().unwrap_or(Support::Unknown),
        }
    }

    pub fn get_with_value(&self, name: &str, value: &str) -> Support {
        let Index { exact, take_a_value, .. } = self.index();
        let row = exact.get(&*format!("{name}={value}").replace(' ', "%20")).or(take_a_value.get(name));
        row.copied().unwrap_or_else(|| self.get(name))
    }

    /// A name with a sign, as in `+avx`. A row without a sign stands for both.
    pub fn get_signed(&self, name: &str) -> Support {
        match self.get(name) {
            Support::Unknown => name.strip_prefix(['+', '-']).map_or(Support::Unknown, |bare| self.get(bare)),
            support => support,
        }
    }

    pub fn takes_a_value(&self, option: &str) -> bool {
        self.index().take_a_value.contains_key(option)
    }

    fn index(&self) -> &Index {
        self.index.get_or_init(|| {
            let mut index = Index::default();
            for (name, support) in self.texts.iter().flat_map(|text| rows(text)) {
                if let Some(prefix) = name.strip_suffix('*') {
                    index.prefixes.push((prefix, support));
                } else if let Some(option) = name.strip_suffix(":1") {
                    index.take_a_value.insert(option, support);
                } else {
                    index.exact.insert(name, support);
                }
            }
            index.prefixes.sort_by_key(|(prefix, _)| std::cmp::Reverse(prefix.len()));
            index
        })
    }
}

/// Each name of a table's text, with what its heading says.
pub fn rows(text: &'static str) -> impl Iterator<Item = (&'static str, Support)> {
    let mut heading = Support::Unknown;
    text.lines().filter(|line| !line.is_empty() && !line.starts_with('#')).flat_map(move |line| {
        let names = line.strip_prefix(' ');
        heading = match line.split_once(": ").filter(|_| names.is_none()) {
            Some(("honoured", test)) => Support::Honoured { test },
            Some(("ignored", reason)) => Support::Ignored { reason },
            Some(("refused", what)) => Support::Refused { what },
            Some(("refused in a body", what)) => Support::RefusedInBody { what },
            _ if names.is_some() => heading,
            _ => panic!("`{line}` is no heading of a table"),
        };
        names.unwrap_or_default().split_ascii_whitespace().map(move |name| (name, heading))
    })
}
