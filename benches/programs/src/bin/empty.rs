//! What every program holds of the standard library, which does not count towards its size.

fn main() {
    println!("{}", weir_programs::scaled(0));
}
