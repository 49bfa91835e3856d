//! Writes a picture at several qualities, and reads it back.

use weir_programs::{Samples, digest, scaled};

fn main() {
    let (width, height) = (1200, scaled(900));
    let picture = Samples::default().picture(width, height);
    for quality in (30..100).step_by(5) {
        let mut file = Vec::new();
        let encoder = jpeg_encoder::Encoder::new(&mut file, quality);
        encoder.encode(&picture, width as u16, height as u16, jpeg_encoder::ColorType::Rgb).unwrap();
        let pixels = jpeg_decoder::Decoder::new(&file[..]).decode().unwrap();
        println!("{} {:08x}", file.len(), digest(&pixels[..50_000]));
    }
}
