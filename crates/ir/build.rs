fn main() {
    weir_rulegen::write_ops(&weir_rulegen::generic_ops(), "generic_ops.rs");
}
