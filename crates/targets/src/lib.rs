//! The CPUs that Weir generates code for. Each is one folder and one line of [`ALL`].

pub mod aarch64;
pub mod arm;
mod encoding;
mod lowering;
pub mod mips64;
mod passing;
pub mod ppc64;
pub mod s390x;
mod scalar;
pub mod x86_64;
mod zero_bits;

use target_lexicon::{Environment, Triple};
use weir_ir::Target;

/// Every target. The first is the default on a host that is not among them.
pub static ALL: &[&Target] = &[
    &x86_64::TARGET,
    &aarch64::TARGET,
    &ppc64::TARGET,
    &s390x::TARGET,
    &arm::HARD_FLOAT,
    &arm::SOFT_FLOAT,
    &mips64::TARGET,
];

/// The target that `triple` names, whatever its vendor.
pub fn lookup(triple: &str) -> Option<&'static Target> {
    // Each function says which version of Arm it is for. musl follows the same ABI as glibc.
    let (cpu, rest) = triple.split_once('-')?;
    let cpu = if (cpu.starts_with("armv") || cpu.starts_with("thumbv")) && !cpu.ends_with("eb") {
        "arm"
    } else {
        &cpu.replace("ppc", "powerpc")
    };
    find(&format!("{cpu}-{}", rest.replace("musl", "gnu")).parse().ok()?)
}

/// The target of the machine that Weir runs on.
pub fn host() -> &'static Target {
    lookup(&Triple::host().to_string()).unwrap_or(ALL[0])
}

/// Whether the machine that Weir runs on runs the programs of `target`.
pub fn is_host(target: &Target) -> bool {
    lookup(&Triple::host().to_string()) == Some(target)
}

fn find(wanted: &Triple) -> Option<&'static Target> {
    let matches = |known: Triple| {
        let any_libc = wanted.environment == Environment::Unknown && known.environment == Environment::Gnu;
        (known.architecture, known.operating_system) == (wanted.architecture, wanted.operating_system)
            && (known.environment == wanted.environment || any_libc)
    };
    ALL.iter().copied().find(|target| target.triple.parse().is_ok_and(matches))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_triple_matches_by_cpu_system_and_abi() {
        for triple in ["x86_64-linux-gnu", "x86_64-pc-linux-gnu", "x86_64-unknown-linux-musl"] {
            assert_eq!(lookup(triple), Some(&x86_64::TARGET), "{triple}");
        }
        for triple in ["armv7-unknown-linux-gnueabihf", "thumbv7-linux-gnueabihf", "arm-linux-musleabihf"] {
            assert_eq!(lookup(triple), Some(&arm::HARD_FLOAT), "{triple}");
        }
        for triple in [
            "",
            "armebv7-linux-gnueabihf",
            "powerpc64-linux-gnu",
            "z80",
            "x86_64-unknown-linux-gnux32",
            "x86_64-pc-windows-gnu",
            "x86_64-apple-darwin",
        ] {
            assert_eq!(lookup(triple), None, "{triple}");
        }
    }
}
