//! The module that holds all symbols which the roots of a program reach.
//!
//! A local symbol gets the tag of its member after its name, as in `helper.parse_c`, where it could be taken for another.

use std::{fmt, sync::Arc};

use rustc_hash::FxHashMap;
use weir_db::fingerprint;
use weir_ir::{Body, Decoder, Definition, Error, Function, Linkage, Module, Name, Result, Symbol, SymbolRef, Target};
use weir_passes::analysis::reachability::explore;

use super::{
    member::Opened,
    outline::{Index, Kind, Use, with_places},
    resolve::{Home, Resolution},
    sources::Importer,
};

pub struct Merged {
    pub module: Module,
    /// For each symbol of the module. They are in order.
    pub homes: Vec<Home>,
    /// For each member.
    pub sealed: Vec<bool>,
    /// For each member, its constructors and its destructors.
    pub initializers: Vec<[Vec<(u32, Name)>; 2]>,
}

impl Merged {
    /// Only with `has_sources` are the members read, for the module's debug information.
    pub fn new(members: &[Arc<Opened>], resolution: &Resolution, has_sources: bool) -> Result<Self> {
        let _span = tracing::info_span!("merge").entered();
        let starts: Vec<_> = (0..members.len()).map(|member| initializers(resolution, member)).collect();
        let homes = reach(resolution, starts.iter().flatten().flatten().map(|&(_, home)| home));
        let names = Names::new(resolution, &homes);
        let named = |list: &Vec<(u32, Home)>| list.iter().map(|&(priority, home)| (priority, names.of(home))).collect();
        let initializers: Vec<[Vec<(u32, Name)>; 2]> = starts.iter().map(|lists| lists.each_ref().map(named)).collect();
        let [constructors, destructors] =
            [0, 1].map(|kind| initializers.iter().flat_map(|it| it[kind].clone()).collect());
        let symbol = |&home: &Home| Symbol {
            name: names.of(home),
            info: resolution.info(home),
            definition: definition(resolution, &names, home),
        };
        let mut module = Module {
            triple: members.first().map(|member| member.outline.triple.clone()).unwrap_or_default(),
            symbols: homes.iter().map(symbol).collect(),
            constructors,
            destructors,
            ..Module::default()
        };
        if has_sources {
            add_sources(members, &mut module, &homes)?;
        }
        Ok(Self { module, homes, sealed: resolution.sealed.clone(), initializers })
    }
}

/// A member's constructors and its destructors, but for those that belong to a copy of something which is not chosen.
fn initializers(resolution: &Resolution, member: usize) -> [Vec<(u32, Home)>; 2] {
    let outline = &resolution.members[member].outline;
    let is_chosen = |&(_, home): &(u32, Home)| resolution.is_comdat_chosen(home);
    let (header, mut indexes) = (&outline.header, outline.initializers.iter());
    [&header.constructors, &header.destructors].map(|list| {
        let entries = list.iter().zip(&mut indexes).map(|(&(priority, _), &index)| (priority, (member, index)));
        entries.filter(is_chosen).map(|(priority, home)| (priority, resolution.target(home))).collect()
    })
}

/// What the links of `home` mean. An alias stands for its own member's definition, even if the name means another.
fn targets<'a>(resolution: &'a Resolution, home: Home) -> impl Iterator<Item = Home> + 'a {
    let sketch = resolution.sketch(home);
    let is_alias = matches!(sketch.kind, Kind::Alias { .. });
    sketch.links.iter().map(move |&link| if is_alias { (home.0, link) } else { resolution.target((home.0, link)) })
}

fn reach(resolution: &Resolution, initializers: impl Iterator<Item = Home>) -> Vec<Home> {
    let (mut all, mut firsts) = (Vec::new(), Vec::new());
    for (number, member) in resolution.members.iter().enumerate() {
        firsts.push(all.len() as u32);
        all.extend((0..member.outline.symbols.len() as Index).map(|index| (number, index)));
    }
    let number = |(member, index): Home| firsts[member] + index;
    let roots = all.iter().copied().filter(|&home| resolution.is_root(home)).chain(initializers).map(number);
    let successors = |from: u32| {
        let home = all[from as usize];
        let privates =
            if let Kind::Function { privates, .. } = &resolution.sketch(home).kind { &privates[..] } else { &[] };
        targets(resolution, home)
            .chain(privates.iter().map(move |&index| resolution.target((home.0, index))))
            .map(number)
    };
    let mut reached = explore(all.len(), roots, successors);
    reached.sort_unstable();
    reached.into_iter().map(|number| all[number as usize]).collect()
}

/// For each symbol of each member, its name in the merged module if that is a new one.
struct Names<'a> {
    resolution: &'a Resolution<'a>,
    tagged: Vec<Vec<Option<Name>>>,
}

impl<'a> Names<'a> {
    fn new(resolution: &'a Resolution, homes: &[Home]) -> Self {
        let (tags, mut taken) = (tags(resolution.members), rustc_hash::FxHashSet::default());
        let mut tagged: Vec<_> = resolution.members.iter().map(|it| vec![None; it.outline.symbols.len()]).collect();
        for &home in homes {
            let sketch = resolution.sketch(home);
            let is_local = sketch.info.linkage.is_local();
            // A pass may call a routine of the C library by name, and other objects may have any name that is not mangled.
            let is_mangled = sketch.name.starts_with("_Z") || sketch.name.starts_with("_R");
            let may_keep = is_mangled && sketch.info.linkage != Linkage::Private;
            let mut is_unique = || may_keep && resolution.find(&sketch.name).is_none() && taken.insert(&sketch.name);
            if is_local && !is_unique() || resolution.target(home) != home {
                tagged[home.0][home.1 as usize] = Some([&*sketch.name, &tags[home.0]].join(".").into());
            }
        }
        Self { resolution, tagged }
    }

    fn new_name(&self, (member, index): Home) -> Option<&Name> {
        self.tagged[member][index as usize].as_ref()
    }

    fn of(&self, home: Home) -> Name {
        self.new_name(home).unwrap_or(&self.resolution.sketch(home).name).clone()
    }
}

/// A word for each member, which stays the same through edits and in another folder.
fn tags(members: &[Arc<Opened>]) -> Vec<String> {
    let mut counts: FxHashMap<String, u32> = FxHashMap::default();
    let tag = |member: &Arc<Opened>| {
        let file = member.outline.header.file_name().replace(|letter: char| !letter.is_ascii_alphanumeric(), "_");
        let earlier = counts.entry(file.clone()).and_modify(|count| *count += 1).or_default();
        if *earlier == 0 && !file.is_empty() { file } else { format!("{file}_.{earlier}") }
    };
    members.iter().map(tag).collect()
}

fn definition(resolution: &Resolution, names: &Names, home: Home) -> Definition {
    let mut targets = targets(resolution, home);
    let mut next_name = || names.of(targets.next().expect("each place has a link"));
    match &resolution.sketch(home).kind {
        Kind::Declaration { is_function: true } => Definition::Function(None),
        Kind::Declaration { is_function: false } => Definition::Data(None),
        Kind::Alias { offset } => Definition::Alias { target: next_name(), offset: *offset },
        Kind::Data(data) => Definition::Data(Some(with_places(data, |_| next_name()))),
        Kind::Function { fingerprint: own, uses, privates } => {
            let mut renames = Vec::new();
            let reference = |(&Use { slot, count }, target): (&Use, Home)| {
                let Some(index) = slot else {
                    let old = &resolution.sketch(target).name;
                    renames.extend(names.new_name(target).map(|new| (old.clone(), new.clone())));
                    return (SymbolRef::Named(names.of(target)), count);
                };
                (SymbolRef::Private { owner: None, index }, count)
            };
            let references = uses.iter().zip(targets).map(reference).collect();
            let privates = privates.iter().map(|&index| names.of(resolution.target((home.0, index)))).collect();
            let fingerprint = if renames.is_empty() { *own } else { fingerprint(&(own, &renames)) };
            renames.sort_unstable();
            let decoder = Arc::new(Renamer { member: resolution.members[home.0].clone(), index: home.1, renames });
            Definition::Function(Some(Body { fingerprint, references, privates, decoder, source: None }))
        }
    }
}

/// Decodes a function of a member, with the names of the merged module.
struct Renamer {
    member: Arc<Opened>,
    index: Index,
    /// Sorted by the old name.
    renames: Vec<(Name, Name)>,
}

impl Decoder for Renamer {
    fn decode(&self, target: &'static Target) -> Result<Function> {
        let Definition::Function(Some(body)) = &self.member.module()?.symbols[self.index as usize].definition else {
            return Err(Error::new("it has no body"));
        };
        let mut f = body.decoder.decode(target)?;
        for symbol in f.symbols.values_mut() {
            if let SymbolRef::Named(name) = symbol
                && let Ok(at) = self.renames.binary_search_by(|(old, _)| old.cmp(name))
            {
                *name = self.renames[at].1.clone();
            }
        }
        Ok(f)
    }
}

impl fmt::Debug for Renamer {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "symbol {} of {}", self.index, self.member.member.name)
    }
}

fn add_sources(members: &[Arc<Opened>], module: &mut Module, homes: &[Home]) -> Result<()> {
    let Some(first) = members.iter().find(|member| member.outline.has_debug_info) else { return Ok(()) };
    let unit = first.module()?.debug_info.as_deref().expect("the outline says so");
    let mut importer = Importer::new(members, weir_ir::debug_info::DebugInfo::default());
    for (symbol, &home) in module.symbols.iter_mut().zip(homes) {
        if let Definition::Function(Some(body)) = &mut symbol.definition {
            body.source = importer.function(home)?;
        }
    }
    let mut info = importer.finish(|_, _| None);
    info.unit = weir_ir::debug_info::CompileUnit {
        file: info.files.push(unit.files[unit.unit.file].clone()),
        ..unit.unit.clone()
    };
    module.debug_info = Some(info.into());
    Ok(())
}
