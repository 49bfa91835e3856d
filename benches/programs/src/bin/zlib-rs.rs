//! Compresses prose and a picture at three levels, and expands them again.

use std::io::Read;

use flate2::bufread::{ZlibDecoder, ZlibEncoder};
use weir_programs::{Samples, scaled};

fn main() {
    let mut samples = Samples::default();
    for input in [samples.prose(scaled(400_000)).into_bytes(), samples.picture(800, scaled(600))] {
        for level in [1, 6, 9] {
            let mut packed = Vec::new();
            ZlibEncoder::new(&input[..], flate2::Compression::new(level)).read_to_end(&mut packed).unwrap();
            for _ in 0..5 {
                let mut unpacked = Vec::new();
                ZlibDecoder::new(&packed[..]).read_to_end(&mut unpacked).unwrap();
                assert!(unpacked == input);
            }
            println!("{}", packed.len());
        }
    }
}
