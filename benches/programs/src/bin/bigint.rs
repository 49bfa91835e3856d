//! Sums, products, modular powers and decimal digits of large integers.

use num_bigint::BigUint;
use weir_programs::{digest, scaled};

fn main() {
    let (mut last, mut fibonacci) = (BigUint::from(0u8), BigUint::from(1u8));
    for _ in 0..scaled(150_000) {
        last += &fibonacci;
        std::mem::swap(&mut last, &mut fibonacci);
    }
    let factorial: BigUint = (1..scaled(30_000)).map(BigUint::from).product();
    let modulus = (BigUint::from(1u8) << 2203u32) - 1u8;
    let power = (0..scaled(20)).fold(&fibonacci % &modulus, |base, _| base.modpow(&(&factorial % &modulus), &modulus));
    for number in [factorial.pow(3) / &fibonacci, fibonacci.pow(9), power] {
        println!("{:08x}", digest(number.to_string().as_bytes()));
    }
}
