//! The front end parses only what changed, and its outputs equal those of a build with an empty store.

mod preambles;
mod random_changes;
mod stored;

use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use weir_tests::sandbox::{Expect, Sandbox};

/// Stands for a large library: enough text for a preamble to pay, which takes no time to parse.
fn bulk() -> String {
    format!("#pragma once\n{}", "// Nothing but a line of comment, of which there are many.\n".repeat(16_000))
}

/// One command that compiles `src/main.cc`.
struct Project {
    sandbox: Sandbox,
    flags: String,
    variables: Vec<(&'static str, String)>,
}

#[derive(PartialEq)]
struct Outputs {
    object: Option<Vec<u8>>,
    dependencies: Option<String>,
    printed: Vec<u8>,
    messages: String,
}

impl Project {
    fn new(flags: &str, files: &[(&str, &str)]) -> Self {
        let sandbox = Sandbox::new(files);
        sandbox.write("system/bulk.h", bulk());
        Self { sandbox, flags: flags.into(), variables: Vec::new() }
    }

    fn command(&self) -> Command {
        let mut command =
            self.sandbox.weir(&format!("c++ -O2 -isystem system {} -c src/main.cc -o main.o", self.flags));
        command.env("WEIR_JOBS", "1").envs(self.variables.iter().cloned());
        command
    }

    fn outputs(&self, command: &mut Command) -> Outputs {
        ["main.o", "main.d"].into_iter().for_each(|name| _ = std::fs::remove_file(self.sandbox.path(name)));
        let ended = command.output().unwrap();
        let object = std::fs::read(self.sandbox.path("main.o")).ok();
        assert_eq!(ended.status.success(), object.is_some());
        let dependencies = std::fs::read_to_string(self.sandbox.path("main.d")).ok();
        Outputs { object, dependencies, printed: ended.stdout, messages: String::from_utf8(ended.stderr).unwrap() }
    }

    /// Builds, compares with a clean build, and returns the way that the file took with the reasons for it.
    #[track_caller]
    fn build(&self) -> String {
        let with_store = self.outputs(&mut self.command());
        let empty = tempfile::tempdir().unwrap();
        let clean = self.outputs(self.command().env("WEIR_CACHE_DIR", empty.path()).env_remove("WEIR_STATS"));
        let way = if with_store.object.is_some() { self.last_way() } else { "failed".into() };
        assert_eq!(with_store.messages, clean.messages, "{way}");
        assert_eq!(with_store.dependencies, clean.dependencies, "{way}");
        assert!(with_store == clean, "the outputs differ from those of a clean build: {way}");
        way
    }

    fn last_way(&self) -> String {
        let report = self.sandbox.stats().pop().unwrap()["front_end"].take();
        ["way", "why_not_stored", "why_no_preamble"]
            .iter()
            .filter_map(|part| report[part].as_str())
            .collect::<Vec<_>>()
            .join(": ")
    }

    /// The way must be the first of `expected`, and its reasons must mention the rest.
    #[track_caller]
    fn takes(&self, expected: &[&str]) {
        let way = self.build();
        assert!(way.split(':').next() == Some(expected[0]) && expected.iter().all(|part| way.contains(part)), "{way}");
    }

    fn append(&self, file: &str, text: &str) {
        self.sandbox.write(file, self.sandbox.read(file) + text + "\n");
    }

    /// Adds a function to the source.
    fn edit(&self) {
        let serial = self.sandbox.read("src/main.cc").len();
        self.append("src/main.cc", &format!("int edit_{serial}(int x) {{ return x + {serial}; }}"));
    }

    fn write_script(&self, name: &str, body: &str) {
        self.sandbox.write(name, format!("#!/bin/sh\n{body}\n"));
        std::fs::set_permissions(self.sandbox.path(name), std::fs::Permissions::from_mode(0o755)).unwrap();
    }

    fn shell(&self, line: &str) {
        self.sandbox.command("sh", "-c").arg(line).succeeds();
    }
}
