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
    Standard,
    Re2,
    Jsoncpp,
    Fmt,
    Pugixml,
    Snappy,
    Leveldb,
    Yaml,
    Tinyxml2,
    Doubles,
    Cryptopp,
    Stb,
    Opus,
    Lame,
    Flac,
    Speex,
    Gsm,
    Loops,
    OtherLoops,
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
    /// The workload is all there is. It lists its cases, and runs the one that its argument names.
    Cases,
}

pub struct Recipe {
    /// Also the stem of the workload's file.
    pub name: &'static str,
    pub origin: Origin,
    /// A shell command that does in the folder what the program's own configuration would.
    pub prepare: &'static str,
    /// Shell patterns for the source files.
    pub sources: &'static str,
    /// Stems of those that are not part of the library.
    pub left_out: &'static [&'static str],
    /// Where its headers are, besides the folder itself.
    pub include: &'static [&'static str],
    pub flags: &'static [&'static str],
    pub script: Option<&'static str>,
    pub is_cxx: bool,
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
            is_cxx: false,
        };
        let from_crate = |name, package, version, folder| plain(name, Origin::Crate { package, version, folder });
        let from_debian = |name, package| plain(name, Origin::Debian { package });
        let cxx = |name, package, sources| Recipe { sources, is_cxx: true, ..from_debian(name, package) };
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
                          matrix/copy.c matrix/rowcol.c matrix/submatrix.c matrix/matrix.c linalg/lu.c linalg/cholesky.c \
                          linalg/qr.c linalg/householder.c permutation/init.c permutation/permute.c \
                          permutation/permutation.c err/error.c err/stream.c cblas/d*.c cblas/idamax.c cblas/xerbla.c",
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
            Self::Standard => Recipe { flags: &["-std=c++20"], is_cxx: true, ..plain("standard", Origin::Cases) },
            Self::Re2 => Recipe {
                // Debian leaves out the generated tables.
                prepare: "cd re2 && perl make_perl_groups.pl > perl_groups.cc && \
                          sed -i 's|^_UNICODE_DIR = .*|_UNICODE_DIR = \"/usr/share/unicode\"|' unicode.py && \
                          for table in casefold groups; do python3 make_unicode_$table.py > unicode_$table.cc || exit; done",
                flags: &["-DNDEBUG"],
                ..cxx("re2", "re2", "re2/*.cc util/rune.cc util/strutil.cc")
            },
            Self::Jsoncpp => Recipe { include: &["include"], ..cxx("jsoncpp", "libjsoncpp", "src/lib_json/*.cpp") },
            Self::Fmt => {
                Recipe { include: &["include"], flags: &["-DNDEBUG"], ..cxx("fmt", "fmtlib", "src/format.cc") }
            }
            Self::Pugixml => {
                Recipe { include: &["src"], flags: &["-DNDEBUG"], ..cxx("pugixml", "pugixml", "src/*.cpp") }
            }
            Self::Snappy => Recipe {
                prepare: "sed 's/[$]{[^}]*}/1/' snappy-stubs-public.h.in > snappy-stubs-public.h",
                flags: &["-DNDEBUG", "-DHAVE_BUILTIN_EXPECT", "-DHAVE_BUILTIN_CTZ", "-DHAVE_ATTRIBUTE_ALWAYS_INLINE"],
                ..cxx("snappy", "snappy", "snappy.cc snappy-sinksource.cc snappy-stubs-internal.cc")
            },
            Self::Leveldb => Recipe {
                prepare: "rm */*test*.cc helpers/*/*test*.cc",
                left_out: &["env_windows", "leveldbutil"],
                include: &["include"],
                flags: &["-DNDEBUG", "-DLEVELDB_PLATFORM_POSIX"],
                ..cxx("leveldb", "leveldb", "db/*.cc table/*.cc util/*.cc helpers/memenv/*.cc")
            },
            Self::Yaml => {
                Recipe { include: &["include"], flags: &["-DNDEBUG"], ..cxx("yaml", "yaml-cpp", "src/*.cpp") }
            }
            Self::Tinyxml2 => cxx("tinyxml2", "tinyxml2", "tinyxml2.cpp"),
            Self::Doubles => {
                Recipe { flags: &["-DNDEBUG"], ..cxx("doubles", "double-conversion", "double-conversion/*.cc") }
            }
            Self::Cryptopp => Recipe {
                flags: &["-DNDEBUG", "-DCRYPTOPP_DISABLE_ASM", "-Dmain=cryptest"],
                ..cxx("cryptopp", "libcrypto++", "*.cpp")
            },
            Self::Stb => Recipe {
                prepare: "for part in image image_resize image_write; do \
                          echo \"#define STB_$(echo $part | tr a-z A-Z)_IMPLEMENTATION\" > $part.c; \
                          echo \"#include <stb_$part.h>\" >> $part.c; done",
                sources: "image*.c",
                flags: &["-DNDEBUG", "-DSTBI_NO_SIMD"],
                ..from_debian("stb", "libstb")
            },
            Self::Opus => Recipe {
                sources: "celt/*.c silk/*.c silk/float/*.c src/*.c",
                left_out: &["opus_custom_demo", "opus_demo", "opus_compare", "repacketizer_demo"],
                include: &["include", "celt", "silk", "silk/float"],
                flags: &["-DOPUS_BUILD", "-DVAR_ARRAYS", "-DHAVE_LRINTF"],
                ..from_debian("opus", "opus")
            },
            Self::Lame => Recipe {
                sources: "libmp3lame/*.c",
                left_out: &["mpglib_interface"],
                include: &["include"],
                flags: &[
                    "-DNDEBUG",
                    "-DSTDC_HEADERS",
                    "-Dieee754_float32_t=float",
                    "-DUSE_FAST_LOG",
                    "-includestdint.h",
                ],
                ..from_debian("lame", "lame")
            },
            Self::Flac => Recipe {
                prepare: "rm src/libFLAC/ogg_*.c",
                sources: "src/libFLAC/*.c",
                include: &["include", "src/libFLAC/include"],
                flags: &[
                    "-DNDEBUG",
                    "-DFLAC__NO_ASM",
                    "-DFLAC__HAS_OGG=0",
                    "-DHAVE_LROUND",
                    "-DHAVE_STDINT_H",
                    r#"-DPACKAGE_VERSION="1""#,
                ],
                ..from_debian("flac", "flac")
            },
            Self::Speex => Recipe {
                prepare: "rm libspeex/test*.c libspeex/kiss_*.c; \
                          sed -E 's/@INCLUDE_STDINT@/#include <stdint.h>/; s/@USIZE(..)@/uint\\1_t/; s/@SIZE(..)@/int\\1_t/' \
                          include/speex/speex_config_types.h.in > include/speex/speex_config_types.h",
                sources: "libspeex/*.c",
                include: &["include"],
                flags: &["-DFLOATING_POINT", "-DVAR_ARRAYS", "-DEXPORT="],
                ..from_debian("speex", "speex")
            },
            Self::Gsm => Recipe {
                prepare: "rm src/toast*.c",
                sources: "src/*.c",
                include: &["inc"],
                flags: &["-DNDEBUG", "-DSASR", "-DNeedFunctionPrototypes=1", "-std=gnu89"],
                ..from_debian("gsm", "libgsm")
            },
            Self::Loops => plain("loops", Origin::Cases),
            Self::OtherLoops => plain("other_loops", Origin::Cases),
        }
    }
}
