//! `weir serve`: one live module behind JSON-RPC.
//!
//! The main thread reads requests and applies edits. Questions and builds go to a second thread, each with a snapshot
//! of the module, so an edit need not wait for them: it cancels them.

mod rpc;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::mpsc::{Sender, channel};
use std::sync::{Arc, Weak};

use anyhow::Result;
use clap::Parser;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use weir_driver::query::{Answer, Kind, Request};
use weir_driver::sql::{Connection, Interrupter};
use weir_driver::{Session, Snapshot};

use self::rpc::{Call, Code, Failure};
use crate::build::FileOptions;
use crate::compiler::Compiler;
use crate::output;
use crate::project::ProjectOptions;

pub const METHODS: &str = r#"Each line is one JSON-RPC 2.0 message. The methods and their parameters:
  open     {"file": PATH, "options": ["-O0", ...]}
  replace  {"text": SSA}
  remove   {"name": SYMBOL}
  query    {"query": QUERY, "func": NAME, "after": PASS, "format": "json" | "text" | "dot"}
  sql      {"query": SQL}
  cancel   {"id": ID}
  build    {"output": PATH}

Example:
  {"jsonrpc": "2.0", "id": 1, "method": "open", "params": {"file": "parse.c"}}"#;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Open {
    file: String,
    #[serde(default)]
    options: Vec<String>,
}

#[derive(Parser)]
#[command(name = "open", no_binary_name = true)]
struct OpenOptions {
    #[command(flatten)]
    file: FileOptions,
    #[command(flatten)]
    project: ProjectOptions,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Replace {
    text: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Remove {
    name: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Query {
    query: Kind,
    func: Option<String>,
    after: Option<String>,
    #[serde(default)]
    format: Format,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Sql {
    query: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Cancel {
    id: Value,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Format {
    #[default]
    Json,
    Text,
    Dot,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Formatted {
    Json(Answer),
    Text(String),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Build {
    output: Option<PathBuf>,
}

type Job = Box<dyn FnOnce() + Send>;

struct Server {
    compiler: Option<Compiler>,
    /// The file that was last opened with success.
    file: Option<PathBuf>,
    jobs: Sender<Job>,
    /// The requests for SQL by their ids. A job that has ended no longer holds its interrupter.
    statements: Vec<(Option<Value>, Weak<Interrupter>)>,
}

/// Ends when the input does, once every request has its reply.
pub fn run() -> Result<()> {
    let (jobs, queue) = channel::<Job>();
    std::thread::scope(|scope| {
        scope.spawn(|| queue.into_iter().for_each(|job| job()));
        let mut server = Server { compiler: None, file: None, jobs, statements: Vec::new() };
        while let Some(calls) = rpc::read(&mut std::io::stdin().lock())? {
            calls.into_iter().for_each(|call| server.handle(call));
        }
        Ok(())
    })
}

impl Server {
    fn handle(&mut self, call: Call) {
        let outcome = match &*call.method {
            "query" => return self.start(call, query),
            "sql" => return self.start_sql(call),
            "cancel" => call.params().map(|Cancel { id }| json!({ "cancelled": self.cancel(&id) })),
            "build" => {
                let input = self.file.clone().unwrap_or_default();
                return self.start(call, move |session, params| build(session, &input, params));
            }
            "open" => call.params().and_then(|params| self.open(params)),
            "replace" => {
                call.params().and_then(|Replace { text }| Ok(json!({ "symbols": self.session()?.update(&text)? })))
            }
            "remove" => {
                call.params().and_then(|Remove { name }| Ok(json!({ "removed": self.session()?.remove_symbol(&name) })))
            }
            other => Err(Code::UnknownMethod
                .with(format!("there is no method `{other}`; use open, replace, remove, query, sql, cancel or build"))),
        };
        call.reply(outcome);
    }

    fn open(&mut self, Open { file, options }: Open) -> Result<Value, Failure> {
        let path = if file.starts_with('-') { format!("./{file}") } else { file };
        let parsed = OpenOptions::try_parse_from([path].into_iter().chain(options));
        let options = parsed.map_err(|error| Code::InvalidParams.with(error.to_string().trim_end()))?;
        let (mut compiler, source) = options.project.prepare(&options.file, true)?;
        compiler.keep_stages();
        self.compiler.iter_mut().for_each(|earlier| compiler.take_over(earlier));
        let functions = self.compiler.insert(compiler).with_module(&source, |session| Ok(session.functions().len()))?;
        self.file = Some(source.path);
        Ok(json!({ "functions": functions }))
    }

    fn start_sql(&mut self, call: Call) {
        let (name, interrupter) =
            (self.file.clone().unwrap_or_default().display().to_string(), Arc::new(Interrupter::default()));
        self.statements.retain(|(_, interrupter)| interrupter.strong_count() > 0);
        self.statements.push((call.id.clone(), Arc::downgrade(&interrupter)));
        self.start(call, move |session, Sql { query }| {
            Ok(Connection::new([(&*name, session)], Interrupter::clone(&interrupter))?.query(&query)?)
        });
    }

    /// Says whether a request for SQL with this id was still waiting or running.
    fn cancel(&self, id: &Value) -> bool {
        let named = self.statements.iter().filter(|(own, _)| own.as_ref() == Some(id));
        named.filter_map(|(_, interrupter)| interrupter.upgrade()).map(|interrupter| interrupter.interrupt()).count()
            > 0
    }

    fn session(&mut self) -> Result<&mut Session, Failure> {
        let session = self.compiler.as_mut().filter(|_| self.file.is_some()).and_then(Compiler::session);
        session.ok_or_else(|| Code::Failed.with("no file is open"))
    }

    /// Queues `work` on the module as it is now.
    fn start<P, T>(&mut self, call: Call, work: impl FnOnce(&Session, P) -> Result<T, Failure> + Send + 'static)
    where
        P: serde::de::DeserializeOwned + Send + 'static,
        T: Serialize,
    {
        let prepared: Result<(P, Snapshot), _> =
            call.params().and_then(|params| Ok((params, self.session()?.snapshot())));
        let job = move || {
            call.reply(prepared.and_then(|(params, snapshot)| {
                match catch_unwind(AssertUnwindSafe(|| snapshot.run(|session| work(session, params)))) {
                    Ok(Some(outcome)) => outcome,
                    Ok(None) => Err(Code::Outdated.with("the module was edited before the answer was ready")),
                    Err(_) => Err(Code::Internal.with("internal error; the server's standard error has the details")),
                }
            }))
        };
        self.jobs.send(Box::new(job)).expect("the queue outlives the server");
    }
}

fn query(session: &Session, Query { query, func, after, format }: Query) -> Result<Formatted, Failure> {
    let answer = session.ask(&Request { query, func, after })?;
    Ok(match format {
        Format::Json => Formatted::Json(answer),
        Format::Text => Formatted::Text(answer.to_string()),
        Format::Dot => {
            Formatted::Text(answer.dot().ok_or_else(|| Code::InvalidParams.with("that answer is no graph"))?)
        }
    })
}

fn build(session: &Session, input: &std::path::Path, Build { output }: Build) -> Result<Value, Failure> {
    if output.as_ref().is_some_and(|path| path == "-") {
        return Err(Code::InvalidParams.with("the standard output is for replies"));
    }
    let build = session.build()?;
    if let Some(path) = output {
        output::ensure_distinct(input, &path)?;
        output::write(&path, &build.object)?;
    }
    Ok(json!({ "size": build.object.len(), "stats": build.stats, "recompiled": build.recompiled }))
}
