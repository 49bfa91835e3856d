//! What a library that is linked as machine code lends to a program: copies of its small functions, for inlining.
//!
//! Its bitcode is large and has been optimized, so it is read once, and the loan is kept as SSA text.

use rustc_hash::FxHashMap;
use weir_ir::{Body, CallTraits, Definition, Inline, Linkage, Module, Name, Result, Symbol, SymbolInfo, Target, op};

use super::outline::places;

/// No larger function would be inlined.
const MAX_VALUES: usize = 100;

/// The text of a module that defines no symbol of `library`, but has copies of some.
pub fn text(library: &Module, target: &'static Target) -> Result<String> {
    let symbols: FxHashMap<&Name, &Symbol> = library.symbols.iter().map(|symbol| (&symbol.name, symbol)).collect();
    let mut taken: FxHashMap<&Name, Symbol> = FxHashMap::default();
    for symbol in &library.symbols {
        let Definition::Function(Some(body)) = &symbol.definition else { continue };
        let is_exported = symbol.info.linkage == Linkage::External && crate::is_of_rust(&symbol.name);
        let Some(needs) = needs(&symbols, body).filter(|_| is_exported && is_small(body, target)) else { continue };
        for need in needs {
            taken.entry(&need.name).or_insert_with(|| stand_in(need));
        }
        let info = SymbolInfo { linkage: Linkage::AvailableExternally, ..stand_in(symbol).info };
        taken.insert(&symbol.name, Symbol { info, ..symbol.clone() });
    }
    let symbols = library.symbols.iter().filter_map(|symbol| taken.remove(&symbol.name)).collect();
    let (source_name, triple) = (library.source_name.clone(), library.triple.clone());
    let loan = Module { source_name, triple, symbols, ..Module::default() };
    weir_ir::text::print_module(&loan, |_, body| body.decoder.decode(target))
}

fn is_small(body: &Body, target: &'static Target) -> bool {
    body.decoder.decode(target).is_ok_and(|f| {
        let is_rare = f.signature.traits.intersects(CallTraits::COLD | CallTraits::NO_RETURN);
        let is_plain = f.attributes.inline != Inline::Never && f.placed_values().all(|value| f[value].op != op::Asm);
        is_plain && !is_rare && f.placed_values().count() <= MAX_VALUES
    })
}

/// The symbols that a copy of `body` needs, unless another object can neither name nor copy one of them.
fn needs<'a>(symbols: &FxHashMap<&Name, &'a Symbol>, body: &'a Body) -> Option<Vec<&'a Symbol>> {
    let names = body.references.iter().map(|(symbol, _)| symbol.name(|_| Some(&body.privates)));
    let (mut work, mut needs) = (names.collect::<Option<Vec<&Name>>>()?, Vec::<&Symbol>::new());
    while let Some(name) = work.pop() {
        let symbol = *symbols.get(name)?;
        match &symbol.definition {
            _ if needs.iter().any(|known| known.name == *name) => continue,
            Definition::Alias { .. } => return None,
            _ if symbol.info.linkage == Linkage::External => {}
            Definition::Data(Some(data)) if symbol.info.linkage.is_local() && data.read_only => {
                symbol.info.unnamed_addr.then_some(())?;
                work.extend(places(data).map(|place| &place.symbol));
            }
            _ => return None,
        }
        needs.push(symbol);
    }
    Some(needs)
}

/// A copy of a local constant, or a declaration of anything else.
fn stand_in(symbol: &Symbol) -> Symbol {
    let definition = match symbol.definition {
        _ if symbol.info.linkage.is_local() => return symbol.clone(),
        Definition::Function(_) => Definition::Function(None),
        _ => Definition::Data(None),
    };
    let SymbolInfo { visibility, tls, .. } = symbol.info;
    Symbol { name: symbol.name.clone(), info: SymbolInfo { visibility, tls, ..SymbolInfo::default() }, definition }
}
