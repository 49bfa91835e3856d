//! Writes a picture with each filter, and reads it back.

use png::Filter;
use weir_programs::{Samples, scaled};

fn main() {
    let (width, height) = (1200, scaled(900));
    let picture = Samples::default().picture(width, height);
    for filter in [Filter::Sub, Filter::Up, Filter::Avg, Filter::Paeth, Filter::Adaptive].repeat(4) {
        let mut file = Vec::new();
        let mut encoder = png::Encoder::new(&mut file, width as u32, height as u32);
        encoder.set_color(png::ColorType::Rgb);
        encoder.set_compression(png::Compression::Fast);
        encoder.set_filter(filter);
        encoder.write_header().unwrap().write_image_data(&picture).unwrap();
        let mut pixels = vec![0; picture.len()];
        png::Decoder::new(std::io::Cursor::new(&file)).read_info().unwrap().next_frame(&mut pixels).unwrap();
        assert!(pixels == picture);
        println!("{}", file.len());
    }
}
