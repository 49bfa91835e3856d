/// The folder of each target.
const FOLDERS: &[&str] = &["x86_64", "aarch64"];

fn main() {
    for cpu in FOLDERS {
        let ops = weir_rulegen::machine_ops(&format!("src/{cpu}/{cpu}.ops"));
        weir_rulegen::write_ops(&ops, &format!("{cpu}_ops.rs"));
        let [select, combine] = ["select", "combine"].map(|name| format!("src/{cpu}/{name}.rules"));
        weir_rulegen::write_rules(&["src/common.rules", &select, &combine], Some(&ops), &format!("{cpu}_rules.rs"));
    }
}
