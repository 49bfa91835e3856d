//! Hashes a long text and each of its lines.

use sha2::{Digest, Sha512};
use weir_programs::{Samples, digest, scaled};

fn main() {
    let text = Samples::default().prose(100_000);
    let mut hasher = Sha512::new();
    for round in 0..scaled(100) {
        hasher.update(&text[round..]);
        text.lines().for_each(|line| hasher.update(Sha512::digest(line)));
    }
    println!("{:08x}", digest(&hasher.finalize()));
}
