//! The CPUs that Weir generates code for. Each is one folder and one line of `PLATFORMS`.

#![warn(clippy::wildcard_imports)]

pub mod aarch64;
pub mod arm;
mod encoding;
mod loader;
mod lowering;
pub mod mips64;
mod passing;
mod platform;
pub mod ppc64;
pub mod s390x;
mod scalar;
pub mod x86_64;
mod zero_bits;

use target_lexicon::{Environment, Triple};
use weir_ir::Target;

pub use self::{
    loader::{Loader, Referent},
    platform::{Platform, Tools},
};

/// The first is the default on a host that is not among them.
static PLATFORMS: [&Platform; 7] = [
    &x86_64::PLATFORM,
    &aarch64::PLATFORM,
    &ppc64::PLATFORM,
    &s390x::PLATFORM,
    &arm::HARD_FLOAT_PLATFORM,
    &arm::SOFT_FLOAT_PLATFORM,
    &mips64::PLATFORM,
];

pub fn all() -> impl Iterator<Item = &'static Target> + Clone {
    PLATFORMS.into_iter().map(|platform| platform.target)
}

/// `target` is one of [`all`].
pub fn platform(target: &Target) -> &'static Platform {
    PLATFORMS.into_iter().find(|platform| platform.target == target).expect("each target has a platform")
}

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
    lookup(&Triple::host().to_string()).unwrap_or(PLATFORMS[0].target)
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
    all().find(|target| target.triple.parse().is_ok_and(matches))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_jump_table_is_relocated_as_other_data() {
        for Platform { target, elf, .. } in PLATFORMS {
            assert_eq!((elf.data_relocation)(4, true), Some(target.table_relocation), "{target:?}");
        }
    }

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
