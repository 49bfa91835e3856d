//! `weir sql`.

mod print;

use std::ffi::OsString;
use std::io::{BufRead, IsTerminal};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use clap::error::ErrorKind;
use weir_driver::sql::{Connection, Interrupter, Needs, Sql, is_complete};

use self::print::{Format, Printer};
use crate::build::CompileOptions;
use crate::output::{self, Draft};
use crate::project::{ProjectOptions, Wants};
use crate::{signals, toolchain::Reported};

pub const EXAMPLES: &str = "\
Examples:
  weir sql 'SELECT name, size FROM functions ORDER BY size DESC LIMIT 10' parse.c
  weir sql \"SELECT caller, file, line FROM calls WHERE callee = 'malloc'\" compile_commands.json
  weir sql 'PRAGMA table_info(calls)' parse.c
  weir sql --export program.db ./program";

#[derive(clap::Args)]
#[command(override_usage = "weir sql [OPTIONS] [QUERY] <INPUT>... [-- <FLAGS>...]")]
pub struct Options {
    /// The SQL, unless it comes from the standard input. Then files, a compile_commands.json or a program
    #[arg(required = true, value_name = "QUERY and INPUT")]
    words: Vec<OsString>,
    /// Print a list of row objects
    #[arg(long)]
    json: bool,
    /// Print comma-separated values, with a header
    #[arg(long, conflicts_with = "json")]
    csv: bool,
    /// Write all relations to a SQLite database
    #[arg(long, value_name = "FILE")]
    export: Option<PathBuf>,
    #[command(flatten)]
    compile: CompileOptions,
    #[command(flatten)]
    project: ProjectOptions,
}

pub fn run(options: &Options) -> Result<()> {
    let (query, inputs) = options.query_and_inputs()?;
    // This also finds a mistake in the query before anything is parsed.
    let asked = query.map(Sql::needs).transpose()?;
    let needs = asked.filter(|_| options.export.is_none()).unwrap_or(Needs::ALL);
    if let Some(file) = &options.export {
        inputs.iter().try_for_each(|input| output::ensure_distinct(input, file))?;
    }
    let wants = Wants { source: needs.source, stages: needs.stages };
    options.project.with_modules(&options.compile, &inputs, wants, |modules| {
        let interrupter = Interrupter::default();
        let sql = Connection::new(modules.iter().copied(), interrupter.clone())?;
        options.export.iter().try_for_each(|file| export(&sql, file))?;
        match query {
            Some(query) => output::ignoring_early_end(sql.run(query, &mut Printer::new(options.format()))),
            None if options.export.is_some() => Ok(()),
            None => converse(&sql, options.format(), interrupter),
        }
    })
}

impl Options {
    fn query_and_inputs(&self) -> Result<(Option<&str>, Vec<PathBuf>)> {
        let first = Path::new(&self.words[0]);
        // A statement has a blank in it. So a file that is missing is not taken for one.
        let is_query = !first.exists() && first.as_os_str().as_encoded_bytes().iter().any(u8::is_ascii_whitespace);
        let inputs: Vec<PathBuf> = self.words[usize::from(is_query)..].iter().map(Into::into).collect();
        if inputs.is_empty() {
            let message = "name a file, a compile_commands.json or a program after the query\n";
            clap::Error::raw(ErrorKind::MissingRequiredArgument, message).exit();
        }
        Ok((is_query.then(|| first.to_str().context("the query is not UTF-8")).transpose()?, inputs))
    }

    fn format(&self) -> Format {
        match (self.json, self.csv) {
            (true, _) => Format::Json,
            (_, true) => Format::Csv,
            _ => Format::Table,
        }
    }
}

fn export(sql: &Sql, file: &Path) -> Result<()> {
    anyhow::ensure!(!output::is_special(file), "cannot export to {}, which is no plain file", file.display());
    let draft = Draft::new(file)?;
    sql.export(draft.path()).with_context(|| format!("cannot export to {}", file.display()))?;
    draft.publish()
}

/// Runs the statements of the standard input. At a terminal, Ctrl-C stops only the statement that runs.
fn converse(sql: &Sql, format: Format, interrupter: Interrupter) -> Result<()> {
    let mut input = std::io::stdin().lock();
    let is_terminal = input.is_terminal();
    let (mut statement, mut has_failed) = (String::new(), false);
    loop {
        if is_terminal {
            eprint!("{}", if statement.is_empty() { "weir> " } else { " ...> " });
        }
        let is_at_end = input.read_line(&mut statement).context("cannot read the standard input")? == 0;
        if is_at_end || is_complete(&statement) {
            signals::divert_interrupts(is_terminal.then(|| interrupter.clone()));
            interrupter.clear();
            let outcome = sql.run(statement.trim_start_matches('\u{feff}'), &mut Printer::new(format));
            signals::divert_interrupts(None);
            has_failed |= output::ignoring_early_end(outcome).inspect_err(crate::report).is_err();
            statement.clear();
        }
        match is_at_end {
            true if has_failed && !is_terminal => bail!(Reported),
            true => return Ok(()),
            false => {}
        }
    }
}
