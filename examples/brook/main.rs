//! Brook, a small safe language on Weir's public API. `README.md` describes it.

mod calls;
mod debug;
mod expressions;
mod parse;
mod places;
mod program;
mod statements;
mod syntax;
mod types;

use std::{
    ffi::{CString, c_char},
    path::PathBuf,
};

use anyhow::{Context, Result};
use clap::Parser;
use weir_driver::{
    Config, Jit, Session,
    ir::Module,
    query::{Kind, Request},
};

/// Runs a Brook program in this process, or compiles it
#[derive(Parser)]
struct Options {
    file: PathBuf,
    /// What the program's `argument` returns
    number: Option<i64>,
    /// Write an object, for a C compiler to link
    #[arg(short, value_name = "OBJECT")]
    output: Option<PathBuf>,
    /// Print what `weir query` would
    #[arg(long, conflicts_with = "output")]
    query: Option<Kind>,
    /// The function to ask about, such as brook.main
    #[arg(long, requires = "query")]
    func: Option<String>,
    /// The machine to write the object for
    #[arg(long, value_name = "TRIPLE", requires = "output")]
    target: Option<String>,
    #[arg(long)]
    no_optimize: bool,
    /// Verify the IR after each pass
    #[arg(long)]
    verify: bool,
}

fn main() -> Result<()> {
    let Options { file, number, output, query, func, target, no_optimize, verify } = Options::parse();
    let text = std::fs::read_to_string(&file).with_context(|| format!("cannot read {}", file.display()))?;
    let config = Config { optimize: !no_optimize, verify, target, ..Config::default() };
    let mut session = Session::new(config.clone())?;
    let module = program::compile(&file, &text, session.target())?;
    if let Some(query) = query {
        session.load_module("brook", module)?;
        print!("{}", session.ask(&Request { query, func, after: None })?);
    } else if let Some(output) = output {
        session.load_module("brook", module)?;
        std::fs::write(&output, &*session.build()?.object)
            .with_context(|| format!("cannot write {}", output.display()))?;
    } else {
        run(config, module, number)?;
    }
    Ok(())
}

#[allow(unsafe_code)]
fn run(config: Config, module: Module, number: Option<i64>) -> Result<()> {
    let mut jit = Jit::new(config)?;
    jit.edit(|session| session.load_module("brook", module))?;
    let number = number.map(|number| CString::new(number.to_string())).transpose()?;
    let words = [c"brook".as_ptr(), number.as_ref().map_or(std::ptr::null(), |it| it.as_ptr()), std::ptr::null()];
    // SAFETY: the runtime's `main` is C's, and what the type checker accepts is sound.
    let main: extern "C" fn(i32, *const *const c_char) -> i32 = unsafe { jit.function("main")? };
    main(1 + i32::from(number.is_some()), words.as_ptr());
    Ok(())
}
