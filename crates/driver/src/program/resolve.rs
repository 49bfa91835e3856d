//! Binds each name that is not local to one of the members' symbols, and decides what remains of its linkage.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use weir_ir::{Align, Error, Linkage, Name, Result, SymbolInfo, Visibility};

use super::{
    Interest,
    member::Opened,
    outline::{Index, Kind, Sketch},
};

/// A member, and a symbol of its outline.
pub type Home = (usize, Index);

pub struct Resolution<'a> {
    pub members: &'a [Arc<Opened>],
    pub sealed: Vec<bool>,
    numbers: FxHashMap<&'a str, usize>,
    bindings: Vec<Binding>,
    /// For each symbol of each member, its binding unless it is local.
    bound: Vec<Vec<Option<usize>>>,
}

/// What all symbols of one name come to.
struct Binding {
    chosen: Home,
    interest: Interest,
    visibility: Visibility,
    align: Align,
    is_dso_local: bool,
}

/// Of the symbols of one name, the first of the greatest strength is chosen.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Strength {
    WeakDeclaration,
    Declaration,
    Copy,
    /// Nothing is inlined from a sealed member, so another's copy is better.
    SealedDiscardable,
    Discardable,
    Weak,
    Common {
        size: u64,
    },
    Strong,
}

impl<'a> Resolution<'a> {
    pub fn new(members: &'a [Arc<Opened>], interest: &dyn Fn(&str) -> Interest) -> Result<Self> {
        let _span = tracing::info_span!("resolve").entered();
        let sealed = members.iter().map(|member| member.outline.is_sealed()).collect();
        let (numbers, bindings, bound) = Default::default();
        let mut this = Self { members, sealed, numbers, bindings, bound };
        for (number, member) in members.iter().enumerate() {
            let [own, first] = [member, &members[0]].map(|it| weir_targets::lookup(&it.outline.triple));
            if own != first {
                return Err(Error::new(format!(
                    "{} and {} are for different targets",
                    members[0].member.name, member.member.name
                )));
            }
            let bind = |(sketch, index): (&'a Sketch, Index)| {
                (!sketch.info.linkage.is_local()).then(|| this.bind(sketch, (number, index), interest)).transpose()
            };
            let bound = member.outline.symbols.iter().zip(0..).map(bind).collect::<Result<_>>()?;
            this.bound.push(bound);
        }
        for word in members.iter().flat_map(|member| identifiers(&member.outline.header.assembly)) {
            if let Some(&number) = this.numbers.get(word) {
                this.bindings[number].interest = Interest::Needs;
            }
        }
        Ok(this)
    }

    fn bind(&mut self, sketch: &'a Sketch, home: Home, interest: &dyn Fn(&str) -> Interest) -> Result<usize> {
        let SymbolInfo { visibility, align, dso_local: is_dso_local, .. } = sketch.info;
        let number = *self.numbers.entry(&sketch.name).or_insert_with(|| {
            self.bindings.push(Binding {
                chosen: home,
                interest: interest(&sketch.name),
                visibility,
                align,
                is_dso_local,
            });
            self.bindings.len() - 1
        });
        let earlier = self.bindings[number].chosen;
        let (own, other) = (self.strength(home), self.strength(earlier));
        if (own, other) == (Strength::Strong, Strength::Strong) && earlier != home {
            let [first, second] = [earlier, home].map(|(member, _)| &self.members[member].member.name);
            return Err(Error::new(format!("`{}` is defined both in {first} and in {second}", sketch.name)));
        }
        let binding = &mut self.bindings[number];
        if own > other {
            binding.chosen = home;
        }
        if visibility == Visibility::Hidden || binding.visibility == Visibility::Default {
            binding.visibility = visibility;
        }
        binding.align = binding.align.max(align);
        binding.is_dso_local &= is_dso_local;
        // The linker finds the symbols of a named section without their names.
        let is_in_table = sketch.info.section.is_some() && !sketch.info.linkage.is_discardable();
        if sketch.info.used || sketch.info.retain || is_in_table {
            binding.interest = Interest::Needs;
        }
        Ok(number)
    }

    fn strength(&self, home: Home) -> Strength {
        let sketch = self.sketch(home);
        match (sketch.info.linkage, &sketch.kind) {
            (Linkage::Weak, Kind::Declaration { .. }) => Strength::WeakDeclaration,
            (_, Kind::Declaration { .. }) => Strength::Declaration,
            (Linkage::AvailableExternally, _) => Strength::Copy,
            (Linkage::LinkOnceOdr, _) if self.sealed[home.0] => Strength::SealedDiscardable,
            (Linkage::LinkOnceOdr, _) => Strength::Discardable,
            (Linkage::Weak | Linkage::WeakOdr | Linkage::LinkOnce, _) => Strength::Weak,
            (Linkage::Common, Kind::Data(data)) => Strength::Common { size: data.size },
            // The linker keeps the first of the comdats of one name.
            _ if sketch.info.comdat.is_some() => Strength::Weak,
            _ => Strength::Strong,
        }
    }

    pub fn sketch(&self, (member, index): Home) -> &'a Sketch {
        &self.members[member].outline.symbols[index as usize]
    }

    /// The symbol that the name of `home` means.
    pub fn target(&self, home: Home) -> Home {
        self.binding(home).map_or(home, |binding| binding.chosen)
    }

    /// The symbol of that name, unless it is local.
    pub fn find(&self, name: &str) -> Option<Home> {
        self.numbers.get(name).map(|&number| self.bindings[number].chosen)
    }

    fn binding(&self, (member, index): Home) -> Option<&Binding> {
        self.bound[member][index as usize].map(|number| &self.bindings[number])
    }

    /// Whether the name is that of a definition which becomes local.
    pub fn hides(&self, name: &str) -> bool {
        self.numbers.get(name).is_some_and(|&number| self.is_hidden(&self.bindings[number]))
    }

    fn is_hidden(&self, binding: &Binding) -> bool {
        binding.interest == Interest::None && self.strength(binding.chosen) > Strength::Copy
    }

    pub fn interests(&self) -> Vec<(Name, Interest)> {
        let of_others = self.bindings.iter().filter(|binding| binding.interest != Interest::None);
        of_others.map(|binding| (self.sketch(binding.chosen).name.clone(), binding.interest)).collect()
    }

    /// What the merged module says of a symbol.
    pub fn info(&self, home: Home) -> SymbolInfo {
        let mut info = self.sketch(home).info.clone();
        // The module has one copy of everything. But another object's would clash with one that is not weak, and a
        // runtime would find both in a named section.
        let may_be_doubled = info.section.is_none() && info.linkage != Linkage::External;
        info.comdat.take_if(|comdat| may_be_doubled || self.hides(comdat));
        let Some(binding) = self.binding(home) else { return info };
        if info.linkage == Linkage::Common {
            info.align = binding.align;
        }
        if self.is_hidden(binding) || binding.chosen != home {
            info.make_local();
            return info;
        }
        info.visibility = binding.visibility;
        info.dso_local &= binding.is_dso_local || self.strength(home) > Strength::Copy;
        info.linkage = match (info.linkage, binding.interest) {
            (Linkage::LinkOnceOdr, Interest::Needs) => Linkage::WeakOdr,
            (Linkage::LinkOnce, Interest::Needs) => Linkage::Weak,
            (linkage, _) => linkage,
        };
        info
    }

    /// Whether `home` is in the program even if nothing refers to it.
    pub fn is_root(&self, home: Home) -> bool {
        let sketch = self.sketch(home);
        let is_kept = |binding: &Binding| match binding.interest {
            _ if binding.chosen != home || self.strength(home) <= Strength::Copy => false,
            Interest::None => false,
            Interest::Shares => !sketch.info.linkage.is_discardable(),
            Interest::Needs => true,
        };
        self.binding(home)
            .map_or_else(|| (sketch.info.used || sketch.info.retain) && self.is_comdat_chosen(home), is_kept)
    }

    /// Whether `home` is in no comdat of which another member's copy is used.
    pub fn is_comdat_chosen(&self, home: Home) -> bool {
        let owner = self.sketch(home).info.comdat.as_ref().and_then(|comdat| self.find(comdat));
        owner.is_none_or(|(chosen, _)| chosen == home.0)
    }
}

/// The words of `text` that may be names of symbols.
pub fn identifiers(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|letter: char| !(letter.is_alphanumeric() || "_.$".contains(letter)));
    // On x86 a dollar sign also marks an immediate operand.
    words.flat_map(|word| [Some(word), word.strip_prefix('$')]).flatten().filter(|word| !word.is_empty())
}
