//! Questions about a module, and their answers.
//!
//! Each question is a method of [`Session`]. Each answer is a plain type that serializes as the JSON of `weir query`
//! and displays as its text. A question about one function runs only the passes that its answer depends on.
//!
//! ```
//! # use weir_driver::{Config, Session};
//! let mut session = Session::new(Config::default())?;
//! let text = "func @next(x: i32) -> i32 {\n y = Add x 1\n Return y\n}\n\
//!             func @main() -> i32 {\n r = Call @next 41\n Return r\n}\n";
//! session.load("example.ssa", text.into())?;
//!
//! assert!(session.ssa("main", None)?.text.contains("Return 42"));
//! assert_eq!(session.remarks("main")?.remarks[0].reason, "it is no larger than a call");
//! assert_eq!(session.call_graph(None)?.functions[1].calls[0].callee.as_ref(), "next");
//! # Ok::<(), weir_driver::ir::Error>(())
//! ```
//!
//! [`Session::ask`] takes the question as data, for programs that pass questions on.

use weir_ir::{Function, Result};
pub use weir_tools::answers::*;
pub use weir_tools::explorer::{Overview, overview_page};

use crate::Session;

/// Makes each of these methods of the inspector a method of [`Session`].
macro_rules! questions {
    ($($(#[$doc:meta])* $name:ident($($parameter:ident: $ty:ty),*) -> $answer:ty;)+) => {
        impl Session {$(
            $(#[$doc])*
            pub fn $name(&self, $($parameter: $ty),*) -> Result<$answer> {
                self.inspector()?.$name($($parameter),*)
            }
        )+}
    };
}

questions! {
    /// The disassembly of a function.
    asm(function: &str) -> Assembly;
    /// The control-flow graph after a pass, or else once the function is optimized.
    cfg(function: &str, after: Option<&str>) -> Cfg;
    /// The dominator tree after a pass, or else once the function is optimized.
    dominators(function: &str, after: Option<&str>) -> DominatorTree;
    /// The loops after a pass, or else once the function is optimized.
    loops(function: &str, after: Option<&str>) -> LoopTree;
    /// What is live after a pass, or else just before register allocation.
    liveness(function: &str, after: Option<&str>) -> LiveValues;
    /// Answers any question. One about all functions uses all threads.
    ask(request: &Request) -> Answer;
    /// The name in the source, the linkage and the place of a function.
    function_info(function: &str) -> FunctionInfo;
    /// The calls in the input, before any is inlined: all of them, or those from and to the function `around`.
    call_graph(around: Option<&str>) -> CallGraph;
    /// What the object holds and why: all of it, or the path from a root to the function `target`.
    reachable(target: Option<&str>) -> Reachable;
    /// The live ranges of a function's values, with their registers and spill slots.
    allocation(function: &str) -> Allocation;
    /// The fate of each direct call in a function, then the checks that remain, then its spills in loops.
    remarks(function: &str) -> Remarks;
    /// The text of a function after one of [`pass_names`](crate::pass_names), or else once it is optimized.
    ssa(function: &str, after: Option<&str>) -> Ssa;
    /// The IR that [`ssa`](Self::ssa) prints. It can be edited and given to [`set_function`](Self::set_function).
    function(function: &str, after: Option<&str>) -> Function;
    /// The text of the module, with each function as [`ssa`](Self::ssa) prints it.
    module_text(after: Option<&str>) -> ModuleText;
    /// The stack maps of a function. One that is not `collected` has none.
    stack_maps(function: &str) -> FrameMaps;
    /// The locations of a function's variables. A module without debug information has none.
    variables(function: &str) -> Variables;
    /// Puts the module's code in the store for a [`Comparison`](crate::diff::Comparison), without recording a build.
    store_code() -> crate::ManifestId;
    /// An HTML page that shows a function's source, its passes, its graphs and its machine code. It needs no network.
    /// The source is read from the files that the module's debug information names.
    explore(function: &str) -> String;
    /// Makes the page of each function, with a link back to `overview`. `keep` gets the symbol and the page, and returns
    /// the link to it. The answer is for [`overview_page`].
    explore_all(overview: &str, keep: &(dyn Fn(&str, String) -> Result<String> + Sync)) -> Vec<Overview>;
}
