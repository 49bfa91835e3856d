//! Runs passes over a module without the query graph, and keeps each function as it was after each pass.

use std::collections::BTreeMap;

use weir_ir::{
    Constant, Data, Definition, Error, Facts, Function, Module, Name, Options, Result, Summary, Symbol, SymbolFacts,
    SymbolRef, Target, interpret::Program, text, verify,
};
use weir_passes::{
    opt::summarize,
    pipeline::{PASSES, Pass, Phase, When},
};

pub type Functions = BTreeMap<Name, Function>;

/// Parses a module, which is for the host unless it names a target.
pub fn parse(file_name: &str, text: &str) -> Result<Module> {
    text::parse(file_name, text, target_named)
}

fn target_named(triple: &str) -> Option<&'static Target> {
    if triple.is_empty() { Some(weir_targets::host()) } else { weir_targets::lookup(triple) }
}

pub fn target_of(module: &Module) -> &'static Target {
    target_named(&module.triple).expect("the module was parsed for a known target")
}

pub fn decode(module: &Module) -> Result<Functions> {
    module.bodies().map(|(name, body)| Ok((name.clone(), body.decoder.decode(target_of(module))?))).collect()
}

pub fn program<'a>(module: &'a Module, functions: &Functions) -> Result<Program<'a>> {
    Program::new(module, target_of(module), |name, _| Ok(functions[name].clone()))
}

pub fn pipeline(optimize: bool) -> Vec<&'static Pass> {
    PASSES.iter().filter(|pass| optimize || pass.when == When::Always).collect()
}

/// The verified functions after each of `passes`. A function can inline those that come before it in the module.
pub fn run_passes(module: &Module, passes: &[&Pass], optimize: bool) -> Result<Vec<Functions>> {
    let mut facts = ModuleFacts { module, optimize, simplified: BTreeMap::new() };
    let mut stages = vec![Functions::new(); passes.len()];
    for (name, body) in module.bodies() {
        let mut f = body.decoder.decode(target_of(module))?;
        for (index, pass) in passes.iter().enumerate() {
            let within = |error: Error| error.within(format_args!("`{}` on `{name}`", pass.name));
            (pass.run)(&mut f, &facts).and_then(|()| verify(&f)).map_err(within)?;
            stages[index].insert(name.clone(), f.clone());
            if passes.get(index + 1).is_none_or(|next| next.phase != pass.phase) {
                f = f.compacted();
                if pass.phase == Phase::Simplify {
                    facts.simplified.insert(name.clone(), (summarize(&f, &facts), f.clone()));
                }
            }
        }
    }
    Ok(stages)
}

struct ModuleFacts<'a> {
    module: &'a Module,
    optimize: bool,
    simplified: BTreeMap<Name, (Summary, Function)>,
}

impl ModuleFacts<'_> {
    fn find(&self, wanted: &SymbolRef) -> Option<&Symbol> {
        self.module.symbols.iter().find(|symbol| matches!(wanted, SymbolRef::Named(name) if *name == symbol.name))
    }

    fn data(&self, symbol: &SymbolRef) -> Option<&Data> {
        if let Definition::Data(data) = &self.find(symbol)?.definition { data.as_deref() } else { None }
    }

    fn callee(&self, callee: &SymbolRef) -> Option<&(Summary, Function)> {
        self.simplified.get(&self.find(callee)?.name)
    }
}

impl Facts for ModuleFacts<'_> {
    fn options(&self) -> Options {
        Options { optimize: self.optimize, relocation: self.module.relocation, ..Options::default() }
    }

    fn symbol(&self, symbol: &SymbolRef) -> SymbolFacts {
        let info = self.find(symbol).map(|symbol| symbol.info.clone()).unwrap_or_default();
        SymbolFacts { local: info.linkage.is_local(), tls: info.tls, ..SymbolFacts::default() }
    }

    fn object_size(&self, symbol: &SymbolRef) -> Option<u64> {
        self.data(symbol).map(|data| data.size)
    }

    fn constant(&self, symbol: &SymbolRef, offset: u64, size: u32) -> Option<Constant> {
        let data = self.data(symbol).filter(|data| data.read_only && data.pointers.is_empty())?;
        Some(Constant::Bytes(data.bytes.get(offset as usize..)?.get(..size as usize)?.to_vec()))
    }

    fn summary(&self, callee: &SymbolRef) -> Option<Summary> {
        self.callee(callee).map(|known| known.0)
    }

    fn has_one_use(&self, callee: &SymbolRef) -> bool {
        let references = self.module.bodies().flat_map(|(_, body)| &*body.references);
        let uses: u32 = references.filter(|reference| reference.0 == *callee).map(|reference| reference.1).sum();
        uses == 1 && self.symbol(callee).local
    }

    fn is_defined_here(&self, symbol: &SymbolRef) -> bool {
        self.find(symbol).is_some_and(|symbol| matches!(symbol.definition, Definition::Function(Some(_))))
    }

    fn inline_body(&self, callee: &SymbolRef) -> Result<&Function> {
        self.callee(callee).map(|known| &known.1).ok_or_else(|| Error::new("the callee has no summary"))
    }
}
