//! Flags that act in a compiler's back end, and that Weir cannot honour.
//!
//! Any other flag either acts in clang's front end, reaches Weir in the bitcode, or only tunes an optimizer.

use anyhow::{Result, bail};

struct Feature {
    name: &'static str,
    /// The flags that ask for it. A final `*` matches any rest.
    on: &'static [&'static str],
    /// The flags that withdraw an earlier request.
    off: &'static [&'static str],
}

const fn feature(name: &'static str, on: &'static [&'static str], off: &'static [&'static str]) -> Feature {
    Feature { name, on, off }
}

#[rustfmt::skip]
const UNSUPPORTED: &[Feature] = &[
    feature("LLVM's own outputs and options", &["-emit-llvm", "-emit-ast", "-mllvm*", "-fpass-plugin=*", "-fembed-bitcode*"], &["-fembed-bitcode=off"]),
    feature("side outputs", &["-save-temps*", "--save-temps*", "-###", "-MJ*", "-fstack-usage", "-fstack-size-section", "-fsave-optimization-record*", "-foptimization-record-file=*"], &[]),
    feature("link-time optimization", &["-flto", "-flto=*"], &["-fno-lto"]),
    feature("sanitizers", &["-fsanitize=*", "-fsanitize-coverage=*"], &["-fno-sanitize=all"]),
    feature("coverage", &["--coverage", "-coverage", "-ftest-coverage", "-fprofile-arcs", "-fcoverage-mapping"], &[]),
    feature("profile instrumentation", &["-p", "-pg", "-fprofile-generate*", "-fprofile-instr-generate*", "-fcs-profile-generate*", "-fmemory-profile*", "-finstrument-function*", "-fxray-instrument", "-mfentry"], &[]),
    feature("profile-guided optimization", &["-fprofile-use*", "-fprofile-instr-use*", "-fprofile-sample-use*", "-fauto-profile*"], &[]),
    feature("split stacks", &["-fsplit-stack"], &["-fno-split-stack"]),
    feature("branch protection for Arm", &["-mbranch-protection=*"], &["-mbranch-protection=none"]),
    feature("other places for the stack guard", &["-mstack-protector-guard*"], &[]),
    feature("clearing registers on return", &["-fzero-call-used-regs=*"], &["-fzero-call-used-regs=skip"]),
    feature("speculation hardening", &["-mretpoline*", "-mindirect-branch*", "-mfunction-return=thunk*", "-mspeculative-load-hardening", "-mlvi-*", "-mseses", "-mharden-sls=*"], &[]),
    feature("patchable functions", &["-fpatchable-function-entry=*", "-fms-hotpatch"], &["-fpatchable-function-entry=0"]),
    feature("emulated thread-local storage", &["-femulated-tls"], &["-fno-emulated-tls"]),
    feature("TLS descriptors", &["-mtls-dialect=*"], &["-mtls-dialect=gnu"]),
    feature("`.ctors` sections", &["-fno-use-init-array"], &["-fuse-init-array"]),
    feature("zeroed data outside `.bss`", &["-fno-zero-initialized-in-bss"], &["-fzero-initialized-in-bss"]),
    feature("other section layouts", &["-fbasic-block-*", "-fno-unique-section-names", "-fsplit-machine-functions", "-fseparate-named-sections"], &[]),
    feature("trap handlers", &["-ftrap-function=*"], &[]),
    feature("reserving registers", &["-ffixed-r*", "-ffixed-x*", "-fcall-saved-*"], &[]),
    feature("other exception models", &["-fsjlj-exceptions", "-fseh-exceptions", "-fwasm-exceptions"], &["-fdwarf-exceptions"]),
    feature("split debug information", &["-gsplit-dwarf*"], &["-gno-split-dwarf"]),
    feature("compressed debug information", &["-gz", "-gz=*"], &["-gz=none"]),
    feature("a narrower mode of this CPU", &["-m16", "-m31", "-m32", "-mx32"], &["-m64"]),
    feature("other ABIs", &["-mabi=elfv1", "-mabi=apcs-gnu", "-mabi=atpcs"], &["-mabi=elfv2", "-mabi=aapcs*"]),
    feature("other code models", &["-mcmodel=*"], &["-mcmodel=small"]),
    feature("code without vector registers", &["-mno-sse", "-mno-sse2", "-mgeneral-regs-only", "-mno-implicit-float", "-mfpmath=387"], &[]),
    feature("other stack alignments", &["-mstackrealign", "-mstack-alignment=*"], &[]),
    feature("assembler options for compiled code", &["-Wa,*", "-Xassembler"], &[]),
];

/// What Weir's objects satisfy anyway, though a pattern above matches.
const ALWAYS_TRUE: [&str; 2] = ["-Wa,--noexecstack", "-mtls-dialect=desc"];

/// Fails if `flags`, read in order, leave an unsupported feature turned on.
pub fn check(flags: &[&str]) -> Result<()> {
    for feature in UNSUPPORTED {
        let since_withdrawn = flags.iter().rev().take_while(|flag| !matches(feature.off, flag));
        let mut requests = since_withdrawn.filter(|flag| matches(feature.on, flag) && !ALWAYS_TRUE.contains(flag));
        if let Some(flag) = requests.next() {
            bail!("cannot honour `{flag}`: Weir does not support {}", feature.name);
        }
    }
    Ok(())
}

pub fn matches(patterns: &[&str], flag: &str) -> bool {
    patterns.iter().any(|pattern| pattern.strip_suffix('*').map_or(flag == *pattern, |prefix| flag.starts_with(prefix)))
}

#[cfg(test)]
mod tests {
    use super::check;

    #[test]
    fn the_last_word_on_a_feature_counts() {
        assert!(check(&["-fsplit-stack", "-O2", "-fno-split-stack"]).is_ok());
        assert!(check(&["-mcmodel=large", "-mcmodel=small", "-Wa,--noexecstack"]).is_ok());
        let error = check(&["-fno-lto", "-flto=thin"]).unwrap_err();
        assert_eq!(error.to_string(), "cannot honour `-flto=thin`: Weir does not support link-time optimization");
    }
}
