//! The features that a function may use. Clang lists them all, and rustc only those beyond its CPU's.

use std::sync::Arc;

const X86_LEVELS: [&str; 4] = [
    "cmov,cx8,fxsr,mmx,sse,sse2,x87",
    "crc32,cx16,popcnt,sahf,sse3,sse4.1,sse4.2,ssse3",
    "avx,avx2,bmi,bmi2,f16c,fma,lzcnt,movbe,xsave",
    "avx512bw,avx512cd,avx512dq,avx512f,avx512vl",
];

/// `listed`, after the features of `cpu` that it does not mention. Of a CPU that is not a level of x86-64, only what
/// the architecture demands is known.
pub fn complete(triple: &str, cpu: &str, listed: &str) -> Arc<str> {
    let implied = match (triple.split('-').next(), cpu) {
        (_, "") => &[][..],
        (Some("x86_64"), "x86-64-v2") => &X86_LEVELS[..2],
        (Some("x86_64"), "x86-64-v3") => &X86_LEVELS[..3],
        (Some("x86_64"), "x86-64-v4") => &X86_LEVELS[..],
        (Some("x86_64"), _) => &X86_LEVELS[..1],
        (Some("aarch64"), _) => &["fp-armv8,neon"],
        (Some("s390x"), "z10" | "arch8") => &["before-z196"],
        (Some("powerpc64le"), _) if cpu.starts_with("pwr") && cpu.get(3..4) > Some("2") && cpu < "pwr8" => {
            &["before-power8"]
        }
        _ => &[],
    };
    // A feature that is turned off takes others with it, so then nothing is implied.
    let listed: Vec<_> = listed.split(',').filter(|feature| !feature.is_empty()).collect();
    let levels =
        if listed.iter().any(|feature| feature.starts_with('-')) { implied.len().min(1) } else { implied.len() };
    let is_new = |name: &&str| !listed.iter().any(|feature| feature.get(1..) == Some(name));
    let added =
        implied[..levels].iter().flat_map(|names| names.split(',')).filter(is_new).map(|name| format!("+{name}"));
    added.chain(listed.iter().map(|&feature| feature.into())).collect::<Vec<String>>().join(",").into()
}
