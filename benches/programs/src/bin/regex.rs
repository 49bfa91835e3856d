//! Compiles patterns, and searches prose with and without groups.

use regex::Regex;
use weir_programs::{Samples, scaled};

fn main() {
    let mut samples = Samples::default();
    let text = samples.prose(scaled(500_000));
    for pattern in [r"\b(e\w+)s\b", r"(?i)(TEA|sea|note)\w*", r"(?m)^(\w+) .*t$", r"([a-h]{3,})\s+t", r"(\w+)oo(\w*)"] {
        let regex = Regex::new(pattern).unwrap();
        let letters: usize = regex.captures_iter(&text).map(|groups| groups[1].len()).sum();
        println!("{} {letters}", regex.find_iter(&text).count());
    }
    let is_found = |_: &usize| {
        let pattern = format!(r"({}|{})+\w{{1,3}}\s", samples.word(), samples.word());
        Regex::new(&pattern).unwrap().is_match(&text[..20_000])
    };
    println!("{}", (0..scaled(200)).filter(is_found).count());
}
