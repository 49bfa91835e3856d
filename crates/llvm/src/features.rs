//! The features that a function may use. Clang lists them all, and rustc only those beyond its CPU's.

use std::sync::Arc;

use crate::error::{Result, unsupported};

const X86_CPUS: &str = include_str!("tables/x86_cpus.txt");
const X86_BASELINE: [&str; 7] = ["cmov", "cx8", "fxsr", "mmx", "sse", "sse2", "x87"];

/// Each feature of x86-64 with one that it cannot be without.
#[rustfmt::skip]
const X86_NEEDS: &[(&str, &str)] = &[
    ("sse2", "sse"), ("sse3", "sse2"), ("ssse3", "sse3"), ("sse4.1", "ssse3"), ("sse4.2", "sse4.1"), ("avx", "sse4.2"),
    ("avx2", "avx"), ("fma", "avx"), ("f16c", "avx"), ("vaes", "avx2"), ("vaes", "aes"), ("vpclmulqdq", "avx"),
    ("vpclmulqdq", "pclmul"), ("avx512f", "avx2"), ("avx512f", "fma"), ("avx512f", "f16c"), ("avx512bw", "avx512f"),
    ("avx512cd", "avx512f"), ("avx512dq", "avx512f"), ("avx512vl", "avx512f"), ("avx512vbmi", "avx512bw"),
    ("avx512vbmi2", "avx512bw"), ("avx512bitalg", "avx512bw"), ("avx512bf16", "avx512bw"), ("avx512fp16", "avx512bw"),
    ("avx512ifma", "avx512f"), ("avx512vnni", "avx512f"), ("avx512vpopcntdq", "avx512f"), ("avx512vp2intersect", "avx512f"),
    ("avxvnni", "avx2"), ("avxifma", "avx2"), ("avx10.2-256", "avx10.2"), ("avx10.2-512", "avx10.2"),
];

/// The features of `cpu`, as the signed names of `listed` change them in turn. No name is in the result twice.
pub fn complete(triple: &str, cpu: &str, listed: &str) -> Result<Arc<str>> {
    let architecture = triple.split('-').next().unwrap_or_default();
    let needs = if architecture == "x86_64" { X86_NEEDS } else { &[] };
    let mut features = Features { needs, states: Vec::new() };
    implied(architecture, cpu)?.into_iter().for_each(|name| features.set(name, true));
    for feature in listed.split(',').filter(|feature| !feature.is_empty()) {
        features.set(feature.trim_start_matches(['+', '-']), !feature.starts_with('-'));
    }
    let signed = features.states.iter().map(|&(name, is_on)| format!("{}{name}", if is_on { '+' } else { '-' }));
    Ok(signed.collect::<Vec<_>>().join(",").into())
}

fn implied(architecture: &str, cpu: &str) -> Result<Vec<&'static str>> {
    let is_old_power = || cpu.starts_with("pwr") && cpu.get(3..4) > Some("2") && cpu < "pwr8";
    Ok(match (architecture, cpu) {
        (_, "") => Vec::new(),
        ("x86_64", _) => {
            let mut lines = X86_CPUS.lines().filter(|line| !line.starts_with('#'));
            let is_listed = |line: &str| !line.starts_with(' ') && line.split(' ').any(|name| name == cpu);
            let own = lines.by_ref().find(|line| is_listed(line)).and_then(|_| lines.next());
            let own = own.ok_or_else(|| unsupported(format!("the CPU `{cpu}`")))?;
            let has_crc32 = own.contains("sse4.2").then_some("crc32");
            X86_BASELINE.into_iter().chain(own.split_whitespace()).chain(has_crc32).collect()
        }
        // No feature of these CPUs changes how arguments are passed, but for the vectors of s390x, which rustc lists.
        ("aarch64", _) => vec!["fp-armv8", "neon"],
        ("s390x", "z10" | "arch8") => vec!["before-z196"],
        ("powerpc64le", _) if is_old_power() => vec!["before-power8"],
        _ => Vec::new(),
    })
}

struct Features<'a> {
    needs: &'static [(&'static str, &'static str)],
    states: Vec<(&'a str, bool)>,
}

impl<'a> Features<'a> {
    /// Turning one on turns on what it needs, and turning one off turns off what needs it.
    fn set(&mut self, name: &'a str, is_on: bool) {
        match self.states.iter_mut().find(|state| state.0 == name) {
            Some(state) if state.1 == is_on => return,
            Some(state) => state.1 = is_on,
            None => self.states.push((name, is_on)),
        }
        for &(dependent, needed) in self.needs {
            if is_on && dependent == name {
                self.set(needed, true);
            } else if !is_on && needed == name && self.states.contains(&(dependent, true)) {
                self.set(dependent, false);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::complete;

    #[test]
    fn a_feature_brings_what_it_needs_and_takes_what_needs_it() {
        let has =
            |cpu, listed, feature| complete("x86_64-linux", cpu, listed).unwrap().split(',').any(|it| it == feature);
        assert!(has("haswell", "", "+avx2") && has("x86-64", "+avx2", "+sse4.1") && !has("nehalem", "", "+avx"));
        assert!(
            has("haswell", "-avx", "-avx2") && has("haswell", "-avx", "+bmi2") && has("x86-64", "-avx,+fma", "+avx")
        );
        assert!(complete("x86_64-linux", "abacus", "").is_err());
    }
}
