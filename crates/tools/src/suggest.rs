//! Guesses what a mistyped name was meant to be.

/// On a scale from 0, for nothing in common, to 1.
const LEAST_LIKENESS: f64 = 0.6;
const MAX_SUGGESTIONS: usize = 3;

/// The end of an error about the unknown name `wanted`: those of `known` that resemble it, or else `otherwise`.
pub fn suggest<'a>(wanted: &str, known: impl Iterator<Item = &'a str>, otherwise: &str) -> String {
    let wanted = wanted.to_lowercase();
    let likeness = |name: &str| {
        let name = name.to_lowercase();
        // A C++ or Rust name may have been given without its namespace.
        let floor = if wanted.len() > 2 && name.contains(&wanted) { LEAST_LIKENESS } else { 0.0 };
        floor + (1.0 - floor) * strsim::normalized_damerau_levenshtein(&wanted, &name)
    };
    let mut close: Vec<_> =
        known.map(|name| (likeness(name), name)).filter(|found| found.0 >= LEAST_LIKENESS).collect();
    close.sort_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(b.1)));
    let names: Vec<_> = close.iter().take(MAX_SUGGESTIONS).map(|(_, name)| format!("`{name}`")).collect();
    if names.is_empty() { otherwise.into() } else { format!("did you mean {}?", names.join(" or ")) }
}
