//! Rewrites the functions of `examples.ssa`, runs them before and after, and compares them with `examples.expected`.

use weir_ir::{interpret::*, *};

use super::{Fired, apply_rules, compare::edge_value, seeded};

const RUNS: usize = 40;

/// The expected text is that for the first target.
pub fn check(targets: &[&'static Target]) -> Fired {
    let mut all_fired = Fired::new();
    for (index, &target) in targets.iter().enumerate() {
        let (fired, printed) = rewrite_and_compare(include_str!("examples.ssa"), target, RUNS);
        all_fired.extend(fired);
        if index == 0 {
            expect_test::expect_file!["examples.expected"].assert_eq(&printed);
        }
    }
    all_fired
}

/// Gives the rules that fired on the module `source`, and the text of its new functions.
pub fn rewrite_and_compare(source: &str, target: &'static Target, runs: usize) -> (Fired, String) {
    let (mut fired, mut printed, mut rng) = (Fired::new(), String::new(), seeded());
    let module = text::parse("examples.ssa", source, |_| Some(target)).unwrap_or_else(|error| panic!("{error}"));
    let before = Program::new(&module, target, |_, body| body.decoder.decode(target)).unwrap();
    let after = Program::new(&module, target, |name, body| {
        let (f, rules) = apply_rules(&body.decoder.decode(target)?, &ModuleFacts(&module));
        fired.extend(rules);
        printed += &format!("{}\n", f.compacted().display_named(name));
        Ok(f)
    });
    let after = after.unwrap();
    for (name, body) in module.bodies() {
        let params = body.decoder.decode(target).unwrap().signature.params.clone();
        // Those that take pointers stand in for the C library.
        for _ in 0..if params.iter().any(|param| param.ty.is_ptr()) { 0 } else { runs } {
            let args: Vec<_> = params.iter().map(|it| Datum::new(it.ty, edge_value(it.ty, &[], &mut rng))).collect();
            let [old, new] = [&before, &after].map(|it| it.run(name, &args, 100_000, &mut |_, _, _| Err(Stop::Trap)));
            assert!(old.results.is_ok(), "{name}{args:?}: {:?}", old.results);
            new.check_refines(&old).unwrap_or_else(|error| panic!("{name}{args:?}: {error}"));
        }
    }
    (fired, printed)
}

struct ModuleFacts<'a>(&'a Module);

impl ModuleFacts<'_> {
    fn find(&self, symbol: &SymbolRef) -> Option<&Symbol> {
        self.0.symbols.iter().find(|known| matches!(symbol, SymbolRef::Named(name) if *name == known.name))
    }

    fn data(&self, symbol: &SymbolRef) -> Option<&Data> {
        if let Definition::Data(data) = &self.find(symbol)?.definition { data.as_deref() } else { None }
    }
}

impl Facts for ModuleFacts<'_> {
    fn options(&self) -> Options {
        Options::default()
    }

    fn symbol(&self, symbol: &SymbolRef) -> SymbolFacts {
        let may_be_null = self.find(symbol).is_some_and(|symbol| symbol.info.linkage == Linkage::Weak);
        SymbolFacts { may_be_null, ..SymbolFacts::default() }
    }

    fn object_size(&self, symbol: &SymbolRef) -> Option<u64> {
        self.data(symbol).map(|data| data.size)
    }

    fn constant(&self, symbol: &SymbolRef, offset: u64, size: u32) -> Option<Constant> {
        let end = offset + u64::from(size);
        let data = self.data(symbol).filter(|data| data.read_only && end <= data.size)?;
        Some(match data.pointers.iter().find(|pointer| pointer.offset == offset) {
            Some(pointer) => Constant::Pointer(pointer.target.symbol.clone(), pointer.addend),
            None => Constant::Bytes((offset..end).map(|at| data.bytes.get(at as usize).map_or(0, |&it| it)).collect()),
        })
    }

    fn summary(&self, _: &SymbolRef) -> Option<Summary> {
        None
    }

    fn has_one_use(&self, _: &SymbolRef) -> bool {
        false
    }

    fn is_defined_here(&self, _: &SymbolRef) -> bool {
        false
    }

    fn inline_body(&self, _: &SymbolRef) -> Result<&Function> {
        Err(Error::new("rules never inline"))
    }
}
