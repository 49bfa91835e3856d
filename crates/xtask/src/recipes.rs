//! Where each program of the corpus comes from, and which of its files make its library.

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Name {
    Sqlite,
    Lua,
    Zlib,
    Bzip2,
    Zstd,
    Expat,
    Mbedtls,
    Gsl,
    Webp,
    Cpython,
}

#[derive(Clone, Copy)]
pub enum Origin {
    /// A folder in a published crate.
    Crate {
        package: &'static str,
        version: &'static str,
        folder: &'static str,
    },
    Debian {
        package: &'static str,
    },
}

pub struct Recipe {
    /// Also the stem of the workload's file.
    pub name: &'static str,
    pub origin: Origin,
    /// A shell command that does in the folder what the program's own configuration would.
    pub prepare: &'static str,
    /// Shell patterns for the C files.
    pub sources: &'static str,
    /// Stems of those that are not part of the library.
    pub left_out: &'static [&'static str],
    /// Where its headers are, besides the folder itself.
    pub include: &'static [&'static str],
    pub flags: &'static [&'static str],
    pub script: Option<&'static str>,
}

impl Name {
    pub fn recipe(self) -> Recipe {
        let plain = |name, origin| Recipe {
            name,
            origin,
            prepare: "",
            sources: "*.c",
            left_out: &[],
            include: &[],
            flags: &[],
            script: None,
        };
        let from_crate = |name, package, version, folder| plain(name, Origin::Crate { package, version, folder });
        let from_debian = |name, package| plain(name, Origin::Debian { package });
        match self {
            Self::Sqlite => {
                Recipe { sources: "sqlite3.c", ..from_crate("sqlite", "libsqlite3-sys", "0.41.0", "sqlite3") }
            }
            Self::Lua => Recipe {
                flags: &["-DLUA_USE_POSIX"],
                script: Some("workload.lua"),
                ..from_crate("lua", "lua-src", "551.1.1", "lua-5.4.9")
            },
            Self::Zlib => {
                Recipe { flags: &["-DHAVE_UNISTD_H"], ..from_crate("zlib", "libz-sys", "1.1.33", "src/zlib") }
            }
            Self::Bzip2 => Recipe {
                left_out: &["bzip2", "bzip2recover", "dlltest", "mk251", "spewG", "unzcrash"],
                ..from_crate("bzip2", "bzip2-sys", "0.1.13", "bzip2-1.0.8")
            },
            Self::Zstd => Recipe {
                sources: "common/*.c compress/*.c decompress/*.c",
                flags: &["-DZSTD_DISABLE_ASM"],
                ..from_crate("zstd", "zstd-sys", "2.2.1", "zstd/lib")
            },
            Self::Expat => Recipe {
                prepare: "touch expat_config.h",
                sources: "expat/lib/xmlparse.c expat/lib/xmlrole.c expat/lib/xmltok.c",
                include: &["expat/lib"],
                flags: &["-DBYTEORDER=1234", "-DXML_NS", "-DXML_DTD", "-DXML_CONTEXT_BYTES=1024", "-DXML_DEV_URANDOM"],
                ..from_debian("expat", "expat")
            },
            // Its configuration would choose assembly, which measures no compiler.
            Self::Mbedtls => Recipe {
                prepare: "for part in BIGNUM GENPRIME MD5 SHA1 SHA256 SHA512 AES CHACHA20 POLY1305; do \
                          case $part in GENPRIME) echo \"#define MBEDTLS_$part\";; *) echo \"#define MBEDTLS_${part}_C\";; esac; \
                          done > include/mbedtls/config.h",
                sources: "library/bignum.c library/constant_time.c library/md5.c library/sha*.c library/aes.c \
                          library/chacha20.c library/poly1305.c library/platform_util.c",
                include: &["include"],
                ..from_debian("mbedtls", "mbedtls")
            },
            Self::Gsl => Recipe {
                prepare: "cp gsl_*.h [!g]*/gsl_*.h gsl/ && echo '#include <stdlib.h>' > config.h",
                sources: "fft/fft.c blas/blas.c block/init.c vector/init.c vector/view.c vector/swap.c vector/oper.c \
                          vector/copy.c vector/subvector.c vector/vector.c matrix/init.c matrix/view.c matrix/swap.c \
                          matrix/copy.c matrix/rowcol.c matrix/submatrix.c linalg/lu.c linalg/cholesky.c linalg/qr.c \
                          linalg/householder.c permutation/init.c permutation/permute.c permutation/permutation.c \
                          err/error.c err/stream.c cblas/d*.c cblas/idamax.c cblas/xerbla.c",
                flags: &["-DHAVE_INLINE", "-DRETURN_IF_NULL(x)=if(!x)return;", "-ffunction-sections"],
                ..from_debian("gsl", "gsl")
            },
            Self::Webp => Recipe {
                sources: "src/dec/*.c src/enc/*.c src/dsp/*.c src/utils/*.c sharpyuv/*.c",
                ..from_debian("webp", "libwebp")
            },
            // The interpreter and the modules that are built into it. Some of its sources are made by a first build.
            Self::Cpython => Recipe {
                prepare: "./configure CC=clang-22 OPT=-O0 && make Python/deepfreeze/deepfreeze.c",
                sources: "Parser/*.c Objects/*.c Python/*.c Python/deepfreeze/deepfreeze.c \
                          Modules/config.c Modules/gcmodule.c Modules/getbuildinfo.c Modules/getpath.c Modules/main.c \
                          Modules/xxsubtype.c \
                          $(grep -o '[^ ]*[.]c\\b' Modules/Setup.bootstrap | sed 's|^|Modules/|')",
                left_out: &["dup2", "dynload_hpux", "dynload_stub", "dynload_win", "emscripten_signal"],
                include: &["Include", "Include/internal", "Modules/_io"],
                flags: &[
                    "-DNDEBUG",
                    "-fwrapv",
                    "-fvisibility=hidden",
                    "-DPy_BUILD_CORE=",
                    r#"-DABIFLAGS="""#,
                    r#"-DSOABI="""#,
                    r#"-DPREFIX="""#,
                    r#"-DEXEC_PREFIX="""#,
                    r#"-DVPATH="""#,
                    r#"-DVERSION="3.11""#,
                    r#"-DPLATLIBDIR="lib""#,
                ],
                script: Some("workload.py"),
                ..from_debian("cpython", "python3.11")
            },
        }
    }
}
