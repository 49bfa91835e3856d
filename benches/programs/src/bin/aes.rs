//! Enciphers and deciphers a text, many blocks at once and in a chain, and takes its checksums.

use aes::cipher::{BlockCipherDecrypt, BlockCipherEncrypt, KeyInit};
use weir_programs::{Samples, scaled};

fn main() {
    let text = Samples::default().prose(20_000).into_bytes();
    let mut blocks: Vec<aes::Block> = text.as_chunks::<16>().0.iter().map(|&block| block.into()).collect();
    let mut sum = 0;
    for round in 0..scaled(2000) {
        let cipher = aes::Aes256::new(&[round as u8; 32].into());
        cipher.encrypt_blocks(&mut blocks);
        cipher.decrypt_blocks(&mut blocks[..4000]);
        let mut previous = blocks[0];
        for block in &mut blocks[..1000] {
            block.iter_mut().zip(previous).for_each(|(byte, mask)| *byte ^= mask);
            cipher.encrypt_block(block);
            previous = *block;
        }
        sum ^= (0..12).fold(crc32fast::hash(&previous), |sum, start| sum ^ crc32fast::hash(&text[start + round..]));
    }
    println!("{sum:08x}");
}
