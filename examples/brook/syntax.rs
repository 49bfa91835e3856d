//! The tree that the parser makes.

use crate::types::Ty;

#[derive(Default)]
pub struct File {
    pub structs: Vec<(String, Vec<(String, Ty)>)>,
    /// Each method has a function type, without the receiver.
    pub interfaces: Vec<(String, Vec<(String, Ty)>)>,
    pub globals: Vec<Global>,
    pub functions: Vec<Function>,
}

pub struct Global {
    pub name: String,
    pub ty: Ty,
    pub is_extern: bool,
}

#[derive(Default)]
pub struct Function {
    /// A method's is `Type.name`.
    pub name: String,
    pub line: u32,
    /// The word before `fn`, if there is one: `extern`, `pub`, `inline`, `noinline` or `cold`.
    pub modifier: String,
    pub params: Vec<(String, Ty)>,
    pub is_variadic: bool,
    pub result: Ty,
    pub body: Option<Block>,
    /// The names in the body's expressions, but for those of the parameters.
    pub names: std::collections::BTreeSet<String>,
}

/// Statements, each with its line.
pub type Block = Vec<(u32, Statement)>;

pub enum Statement {
    /// Several names take a tuple apart.
    Let(Vec<String>, Option<Ty>, Option<Expr>),
    /// With the operator of `+=` and the like.
    Assign(Expr, Option<&'static str>, Expr),
    Evaluate(Expr),
    If(Expr, Block, Block),
    While(Expr, Block),
    For(String, Expr, Expr, Block),
    Break,
    Return(Expr),
}

pub enum Expr {
    Int(i64),
    Float(f64),
    String(String),
    Name(String),
    Tuple(Vec<Expr>),
    Array(Vec<Expr>),
    Unary(&'static str, Box<Expr>),
    Binary(&'static str, Box<Expr>, Box<Expr>),
    Convert(Box<Expr>, Ty),
    Field(Box<Expr>, String),
    Index(Box<Expr>, Box<Expr>),
    Slice(Box<Expr>, Box<Expr>, Box<Expr>),
    Call(Box<Expr>, Vec<Expr>),
    Make(Ty, Box<Expr>),
    Closure(Box<Function>),
}
