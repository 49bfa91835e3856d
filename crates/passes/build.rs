include!("src/opt/rules/files.rs");

fn main() {
    weir_rulegen::write_rules(RULE_FILES, None, "generic_rules.rs");
}
