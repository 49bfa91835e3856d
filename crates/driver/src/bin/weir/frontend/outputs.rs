//! What a run of clang writes, and the temporary folder that it writes to.

use std::ffi::OsString;
use std::fs;
use std::io::Write;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};

use anyhow::{Context, Result, ensure};
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};
use weir_driver::Scratch;
use weir_ir::debug_info::path_text;

use super::instrumentation::OBJECT_STEM;
use super::request::{Request, path_of};
use crate::{output, toolchain};

/// Begins the names of the files that only Weir reads.
pub const OWN: &str = ".weir-";

const TUNABLES: &str = "GLIBC_TUNABLES";
/// Clang only ever allocates. A heap that grows by 8 MiB at a time, in huge pages, saves it a tenth of its time.
const FEW_PAGE_FAULTS: &str = "glibc.malloc.hugetlb=1:glibc.malloc.top_pad=8388608";

/// Clang's bitcode has the object's name in this folder, so that other files get their right names too.
pub struct Outputs {
    folder: Scratch,
    object: PathBuf,
}

pub struct Translation {
    pub bitcode: Vec<u8>,
    pub request: Request,
    pub said: Said,
}

/// What clang wrote to its standard output and its standard error.
#[derive(Clone, Serialize, Deserialize)]
pub struct Said {
    pub printed: Vec<u8>,
    pub messages: Vec<u8>,
}

/// The ways in which clang lists the files that it reads. None serves every need.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum List {
    /// A rule for make, with system headers and with each name under which a file was asked for. There can be only one.
    Rule,
    /// A graph of includes, which has the system headers even if the user's rule leaves them out.
    Graph,
    /// The headers as clang enters them, spelled as in its messages. It is written even if a header is missing.
    Entered,
}

impl Said {
    pub fn show(&self) -> Result<()> {
        output::write(Path::new("-"), &self.printed)?;
        Ok(std::io::stderr().write_all(&self.messages)?)
    }

    pub fn is_coloured(&self) -> bool {
        self.messages.contains(&b'\x1b')
    }

    pub fn is_empty(&self) -> bool {
        self.printed.is_empty() && self.messages.is_empty()
    }
}

impl Outputs {
    /// `object` is what clang would have been told to write.
    pub fn new(object: &Path) -> Result<Self> {
        Ok(Self { folder: Scratch::new().context("cannot make a temporary folder")?, object: object.into() })
    }

    pub fn bitcode(&self) -> PathBuf {
        self.folder.path().join(self.object.file_name().unwrap_or("out.o".as_ref()))
    }

    /// The driver writes this just before the first source file is read.
    pub fn jobs(&self) -> PathBuf {
        self.own("jobs")
    }

    pub fn own(&self, name: &str) -> PathBuf {
        self.folder.path().join(format!("{OWN}{name}"))
    }

    pub fn is_named_in(&self, word: &str) -> bool {
        self.folder.path().file_name().is_some_and(|folder| word.contains(&*folder.to_string_lossy()))
    }

    /// Clang names the files of gcov after its output. The temporary folder must not show in what is made of them.
    pub fn forget_folder(&self, request: &mut Request, bitcode: &mut [u8]) {
        let stem = self.bitcode().with_extension("");
        request.substitute("-coverage-", &path_text(stem.as_os_str().as_encoded_bytes()), OBJECT_STEM);
        let folder = self.folder.path().as_os_str().as_encoded_bytes();
        for start in memchr::memmem::find_iter(bitcode, folder).collect::<Vec<_>>() {
            bitcode[start..][..folder.len()].fill(b'/');
        }
    }

    /// Runs `clang` to its end, and `meanwhile` once it has started.
    pub fn run(&self, clang: &mut Command, meanwhile: &mut dyn FnMut()) -> Result<(ExitStatus, Said)> {
        let (printed, messages) = (self.own("printed"), self.own("messages"));
        clang.stdout(fs::File::create(&printed)?).stderr(fs::File::create(&messages)?);
        if crate::variable(TUNABLES).is_none() {
            clang.env(TUNABLES, FEW_PAGE_FAULTS);
        }
        let mut child = clang.spawn().with_context(|| toolchain::cannot_run(clang))?;
        meanwhile();
        Ok((child.wait()?, Said { printed: fs::read(printed)?, messages: fs::read(messages)? }))
    }

    /// For `clang -cc1`.
    pub fn options_for(&self, list: List) -> Vec<OsString> {
        let path = self.path_of(list).into();
        match list {
            List::Rule => vec!["-dependency-file".into(), path, "-MT".into(), "-".into(), "-sys-header-deps".into()],
            List::Graph => vec!["-dependency-dot".into(), path],
            List::Entered => vec!["-header-include-file".into(), path],
        }
    }

    pub fn path_of(&self, list: List) -> PathBuf {
        self.own(match list {
            List::Rule => "rule",
            List::Graph => "graph",
            List::Entered => "entered",
        })
    }

    /// The files of [`List::Entered`]: one a line, with backslashes before quotes and backslashes.
    pub fn entered(&self) -> Vec<PathBuf> {
        lines(&self.path_of(List::Entered)).iter().filter(|line| !line.is_empty()).map(|line| unescaped(line)).collect()
    }

    /// The files of [`List::Graph`], each on a line as `header_1 [ shape="box", label="usr/include/a.h"];`.
    pub fn graphed(&self, request: &Request) -> Result<Vec<PathBuf>> {
        let root = request.values("-isysroot").next_back().unwrap_or("/");
        let mut files = Vec::new();
        for line in lines(&self.path_of(List::Graph)) {
            let Some(start) = memchr::memmem::find(&line, b"label=\"") else { continue };
            let label = line[start + "label=\"".len()..].strip_suffix(b"\"];").context("clang's graph is cut short")?;
            let label = unescaped(label);
            if is_own(&label) {
                continue;
            }
            // Clang takes the root off, so the label may stand for either.
            let rooted = PathBuf::from(OsString::from_iter([path_of(root).as_os_str(), label.as_os_str()]));
            let count = files.len();
            files.extend([label.clone(), rooted].into_iter().filter(|file| file.is_file()));
            ensure!(files.len() > count, "clang names `{}`, which cannot be found", label.display());
        }
        Ok(files)
    }

    /// The files besides `main` that clang has read, about in that order, given those of its rule for make.
    pub fn headers(&self, request: &Request, main: &Path, in_rule: &[PathBuf]) -> Result<Vec<PathBuf>> {
        let is_listed = request.has("-sys-header-deps") || self.path_of(List::Graph).exists();
        ensure!(is_listed, "clang did not list the system headers");
        let graphed = self.graphed(request)?;
        let mut seen = FxHashSet::from_iter([without_dot(main).as_os_str()]);
        let all = graphed.iter().chain(in_rule).map(|file| without_dot(file));
        Ok(all.filter(|file| seen.insert(file.as_os_str())).map(Into::into).collect())
    }

    /// What clang wrote besides bitcode, such as a module's interface or a trace.
    pub fn side_files(&self) -> Result<Vec<PathBuf>> {
        let mut names = self.folder.path().read_dir()?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
        names.retain(|path| *path != self.bitcode() && !is_own(path));
        Ok(names)
    }

    /// Puts the side files beside the object.
    pub fn publish(&self) -> Result<()> {
        for path in self.side_files()?.into_iter().filter(|_| !output::is_special(&self.object)) {
            output::write(&self.object.with_file_name(path.file_name().unwrap_or_default()), &fs::read(path)?)?;
        }
        Ok(())
    }
}

pub fn is_own(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(OWN.as_bytes()))
}

/// A list that was not written has none.
fn lines(list: &Path) -> Vec<Vec<u8>> {
    fs::read(list).unwrap_or_default().split(|&byte| byte == b'\n').map(Into::into).collect()
}

fn unescaped(text: &[u8]) -> PathBuf {
    let mut bytes = text.iter().copied();
    let plain =
        std::iter::from_fn(|| bytes.next().and_then(|byte| if byte == b'\\' { bytes.next() } else { Some(byte) }));
    OsString::from_vec(plain.collect()).into()
}

/// Clang lists `./a.h` as `a.h`, so the working folder is the empty path.
pub fn without_dot(path: &Path) -> &Path {
    if path.is_absolute() { path } else { path.strip_prefix(".").unwrap_or(path) }
}
