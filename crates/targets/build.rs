/// The folder of each target, and the shared rules that come after its own selection. Those of a target with vectors
/// come after the common ones instead.
const FOLDERS: &[(&str, &[&str])] = &[
    ("x86_64", &[]),
    ("aarch64", &[]),
    ("ppc64", ROTATING),
    ("s390x", ROTATING),
    ("arm", &[COMMON, FLAGS, SHARED]),
    ("mips64", &[COMMON, SHARED]),
];

const COMMON: &str = "src/common.rules";
const SHARED: &str = "src/scalar/shared.rules";
const FLAGS: &str = "src/scalar/flags.rules";
const ROTATING: &[&str] = &[COMMON, FLAGS, "src/scalar/rotations.rules", SHARED];

fn main() {
    weir_rulegen::write_shared_ops("src/scalar/shared.ops", "shared_ops.rs");
    for &(cpu, shared) in FOLDERS {
        let ops = weir_rulegen::machine_ops(&format!("src/{cpu}/{cpu}.ops"));
        weir_rulegen::write_ops(&ops, &format!("{cpu}_ops.rs"));
        let [select, combine] = ["select", "combine"].map(|name| format!("src/{cpu}/{name}.rules"));
        let files = if shared.is_empty() { vec![COMMON, &select, &combine] } else { [&[&*select], shared].concat() };
        weir_rulegen::write_rules(&files, Some(&ops), &format!("{cpu}_rules.rs"));
    }
}
