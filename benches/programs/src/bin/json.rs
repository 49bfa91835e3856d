//! Writes and reads a document, as a tree and as typed values.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use weir_programs::{Samples, scaled};

fn main() {
    let mut samples = Samples::default();
    let entry = |id: usize| {
        let sizes = (samples.word(), [samples.below(100_000), samples.below(100)], samples.below(9999) as f64 / 8.0);
        json!({ "id": (samples.prose(8), [id, id], 0.5), "sizes": sizes })
    };
    let mut root: Value = (0..scaled(10_000)).map(entry).collect();
    for round in 0..20 {
        let text = if round % 2 == 0 { root.to_string() } else { serde_json::to_string_pretty(&root).unwrap() };
        root = serde_json::from_str(&text).unwrap();
        let typed: Vec<BTreeMap<&str, (String, [u32; 2], f64)>> = serde_json::from_str(&text).unwrap();
        println!("{} {}", text.len(), typed.iter().map(|entry| entry["sizes"].1[1]).sum::<u32>());
    }
}
