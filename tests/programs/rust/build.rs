fn main() {
    println!("cargo::rustc-env=FROM_SCRIPT={}", 6 * 7);
    println!("cargo::rerun-if-changed=build.rs");
}
