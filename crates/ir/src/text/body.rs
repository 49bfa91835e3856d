//! Makes a function the definition of a symbol. Its text is its canonical form.

use std::{fmt::Write, hash::Hash, sync::Arc};

use xxhash_rust::xxh3::Xxh3Default;

use crate::{
    Body, Decoder, EntityRef, Error, Function, Result, Stage, SymbolRef, Target, Traits, debug_info::FunctionSource,
    verify,
};

impl Body {
    /// The fingerprint depends on `f` alone. If `f` does not pass [`verify`], decoding the body gives that error.
    pub fn from_function(mut f: Function) -> Self {
        f.forward_copies();
        match verify(&f) {
            Ok(()) => Self::from_verified(&f),
            Err(error) => {
                let fingerprint = xxhash_rust::xxh3::xxh3_128(error.to_string().as_bytes());
                Self {
                    fingerprint,
                    references: [].into(),
                    privates: [].into(),
                    decoder: Arc::new(Stored(Err(error))),
                    source: None,
                }
            }
        }
    }

    /// The same, for a function whose positions and variables `source` describes.
    pub fn with_source(mut f: Function, source: FunctionSource) -> Self {
        f.source.positions = f.source.positions.max(source.positions.len() as u32);
        f.source.variables = f.source.variables.max(source.variables.len() as u32);
        Self { source: Some(source.into()), ..Self::from_function(f) }
    }

    pub(super) fn from_verified(f: &Function) -> Self {
        let f = if f.stage == Stage::Generic { f.compacted() } else { without_unreachable_blocks(f) };
        let (fingerprint, references) = (fingerprint(&f), references(&f));
        Self { fingerprint, references, privates: [].into(), decoder: Arc::new(Stored(Ok(f))), source: None }
    }
}

pub(super) fn without_unreachable_blocks(f: &Function) -> Function {
    let mut order = f.reverse_postorder();
    order.sort();
    f.reordered(&order)
}

fn fingerprint(f: &Function) -> u128 {
    let mut text = String::new();
    _ = write!(text, "{} {f}", f.target.triple);
    let mut hasher = Xxh3Default::new();
    text.hash(&mut hasher);
    // The text leaves out the order of these, which a pass may follow.
    f.symbols.values().as_slice().hash(&mut hasher);
    f.signatures.values().as_slice().hash(&mut hasher);
    f.blocks().flat_map(|block| f.preds(block)).for_each(|pred| (pred.block, pred.index).hash(&mut hasher));
    hasher.digest128()
}

fn references(f: &Function) -> Arc<[(SymbolRef, u32)]> {
    let mut counts = vec![0; f.symbols.len()];
    let mut order = Vec::new();
    for value in f.placed_values() {
        let leaves = f.args(value).iter().copied().filter(|&arg| f.is(arg, Traits::LEAF));
        for id in leaves.chain([value]).filter_map(|user| f[user].reference.symbol()) {
            if counts[id.index()] == 0 {
                order.push(id);
            }
            counts[id.index()] += 1;
        }
    }
    order.retain(|&id| !matches!(f.symbols[id], SymbolRef::Own(_)));
    order.into_iter().map(|id| (f.symbols[id].clone(), counts[id.index()])).collect()
}

#[derive(Debug)]
struct Stored(Result<Function>);

impl Decoder for Stored {
    fn decode(&self, target: &'static Target) -> Result<Function> {
        match &self.0 {
            Ok(f) if f.target != target => {
                Err(Error::new(format!("the function is for {}, not for {}", f.target.triple, target.triple)))
            }
            stored => stored.clone(),
        }
    }
}
