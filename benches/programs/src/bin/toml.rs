//! Reads a long manifest, and writes it again.

use weir_programs::{Samples, scaled};

fn main() {
    let mut samples = Samples::default();
    let package = |index| {
        let [name, first, second] = [(); 3].map(|()| samples.word());
        format!("[{name}{index}]\nsize = {index}\n# {first}\nneeds = [\"{first}\", '{second}']\nat = {{ x = 1.5 }}\n\n")
    };
    let mut text: String = (0..scaled(5000)).map(package).collect();
    for _ in 0..20 {
        text = text.parse::<toml::Table>().unwrap().to_string();
        println!("{}", text.len());
    }
}
