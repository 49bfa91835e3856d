fn main() {
    let ops = weir_rulegen::machine_ops("src/x86_64/x86_64.ops");
    weir_rulegen::write_ops(&ops, "x86_64_ops.rs");
    weir_rulegen::write_rules(&["src/x86_64/select.rules", "src/x86_64/combine.rules"], Some(&ops), "x86_64_rules.rs");
}
