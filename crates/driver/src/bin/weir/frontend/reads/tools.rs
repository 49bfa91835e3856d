//! The files that decide which clang runs, and what its driver makes of the flags.

use std::ffi::OsString;
use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};

use crate::frontend::request::{Request, path_of};

/// Those of clang's libraries that hold the front end.
const LIBRARIES: [&str; 2] = ["libclang-cpp.so", "libLLVM.so"];

/// The program that Weir starts as clang.
pub struct Clang {
    path: PathBuf,
    /// If it is a script, its words. They may name programs and variables.
    words: Vec<String>,
}

impl Clang {
    pub fn at(path: PathBuf) -> Self {
        let mut start = [0; 2];
        let is_script =
            fs::File::open(&path).and_then(|mut file| file.read_exact(&mut start)).is_ok() && &start == b"#!";
        let text = if is_script { fs::read(&path).unwrap_or_default() } else { Vec::new() };
        let text = String::from_utf8_lossy(&text);
        let words = text.split(|c: char| !c.is_alphanumeric() && !"/_.+-".contains(c));
        Self { path, words: words.filter(|word| !word.is_empty()).map(Into::into).collect() }
    }

    /// Its path, and the variables that a script reads.
    pub fn identity(&self) -> (OsString, Vec<Option<OsString>>) {
        (self.path.clone().into(), self.words.iter().map(std::env::var_os).collect())
    }

    /// The files and folders whose change may give another result for `request`. Some may not exist.
    pub fn files(&self, request: &Request) -> Vec<PathBuf> {
        let mut files = vec![self.path.clone()];
        files.extend(self.words.iter().filter_map(|word| which::which(word).ok()));
        if let Some((program, _)) = request.single_job() {
            // The folder changes when a configuration file is put beside the program.
            let (program, folder) = (path_of(program), path_of(program).with_file_name(""));
            files.extend(entries(&folder, |name| name.ends_with(".cfg")));
            files.extend(entries(&folder.join("../lib"), |name| LIBRARIES.iter().any(|start| name.starts_with(start))));
            files.extend([program, folder]);
        }
        files.extend(request.system_folders().find_map(versions_of_gcc));
        // The driver prefers a precompiled form of a forced header.
        let precompiled = |header| ["pch", "gch"].map(|kind| path_of(header).with_added_extension(kind));
        files.extend(request.forced_headers().flat_map(precompiled));
        files
    }
}

fn entries(folder: &Path, is_wanted: impl Fn(&str) -> bool) -> impl Iterator<Item = PathBuf> {
    let all = folder.read_dir().into_iter().flatten().flatten();
    all.filter(move |entry| is_wanted(&entry.file_name().to_string_lossy())).map(|entry| entry.path())
}

/// The driver takes the C++ library of the newest GCC in a folder such as `/usr/lib/gcc/x86_64-linux-gnu`.
fn versions_of_gcc(headers: &str) -> Option<PathBuf> {
    let headers = path_of(headers);
    let is_of_versions =
        |folder: &&Path| folder.parent().is_some_and(|up| up.ends_with("gcc") || up.ends_with("gcc-cross"));
    headers.ancestors().find(is_of_versions).map(Into::into)
}
