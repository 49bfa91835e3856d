//! All the modules of a link as one, so that inlining, effects, constants and reachability cross files.
//!
//! 1. Each `member` has an `outline`, which comes from the store unless the member has changed.
//! 2. `resolve` binds each name to one definition, and `merge` makes a module of all that the roots reach. What no
//!    other object needs is local in it. A session compiles that module like any other.
//! 3. `parts` gives each member's definitions back as an object, which comes from the store unless they have changed.
//!
//! So a member's bitcode is read only to decode one of its functions, or for the `sources` of a part that is written.

mod loans;
mod member;
mod merge;
mod outline;
mod parts;
mod resolve;
mod sources;

use std::{path::PathBuf, sync::Arc};

use rayon::prelude::*;
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};
use weir_db::{Content, Db, Origin, Query, Stats, Travel, queries};
use weir_ir::{Error, Linkage, Name, RelocationModel, Result};
use weir_object::Contents;

use self::{member::Opened, merge::Merged, parts::Parts, resolve::Resolution};
pub use self::{
    member::{Flags, Member},
    resolve::identifiers,
};
use crate::{Explanation, ManifestId, Session};

/// What the rest of a link has to do with a symbol that the members define.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Interest {
    None,
    /// Another object or a shared library may define it too, or may look for it at run time.
    Shares,
    Needs,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Program {
    /// In the order in which the linker takes them.
    pub members: Vec<Member>,
    pub relocation: RelocationModel,
    /// The objects leave these undefined even if no code that remains names them, so the linker takes the same members
    /// of archives as it would without optimization.
    pub references: Vec<Name>,
}

/// The object of a member.
pub enum Part {
    Stored(PathBuf),
    Written(Arc<Vec<u8>>),
}

pub struct ProgramBuild {
    /// One for each member.
    pub parts: Vec<Part>,
    /// For each member, what was compiled of its functions.
    pub explanations: Vec<Explanation>,
    /// How many members' bitcode was read.
    pub members_read: usize,
    /// What [`Session::load_program`] needs to give the same module.
    pub interests: Vec<(Name, Interest)>,
    pub manifest: ManifestId,
    pub stats: Stats,
}

impl Session {
    /// Compiles `program`, whose builds [`explain`](crate::explain) knows by the name `output`.
    pub fn build_program(
        &mut self,
        output: &str,
        program: &Program,
        interest: &dyn Fn(&str) -> Interest,
    ) -> Result<ProgramBuild> {
        let members = self.open(program)?;
        // Only the code tells which routines it calls for its ops, and which symbols its assembly names.
        let mut late: FxHashSet<Name> = FxHashSet::default();
        loop {
            let interest = |name: &str| if late.contains(name) { Interest::Needs } else { interest(name) };
            let resolution = Resolution::new(&members, &interest)?;
            let merged = self.load_merged(output, program, &members, Merged::new(&members, &resolution, false)?)?;
            let pool = self.compile()?;
            let (db, unit) = (self.db.clone(), self.unit);
            let contents = &queries::object(&db, unit).as_ref().map_err(Error::clone)?.contents;
            let parts = Parts::new(&db, unit, contents, &merged, &members);
            let missed: Vec<Name> = parts.unlisted_names().filter(|name| resolution.hides(name)).collect();
            if !missed.is_empty() {
                late.extend(missed);
                continue;
            }
            let store = db.store();
            let written = pool.install(|| parts.write(&program.references, store));
            let (explanations, stats, manifest) = self.explain_members(output, &members, &merged, contents);
            store.inspect(|store| store.flush());
            let members_read = members.iter().filter(|member| member.was_read()).count();
            return Ok(ProgramBuild {
                parts: written?,
                explanations,
                members_read,
                interests: resolution.interests(),
                manifest,
                stats,
            });
        }
    }

    /// Replaces the module with that of `program`, with all its debug information, for questions.
    pub fn load_program(&mut self, output: &str, program: &Program, interest: &dyn Fn(&str) -> Interest) -> Result<()> {
        let members = self.open(program)?;
        let merged = Merged::new(&members, &Resolution::new(&members, interest)?, true)?;
        self.load_merged(output, program, &members, merged).map(drop)
    }

    /// Records the build, and each member's share of it under the member's name.
    fn explain_members(
        &self,
        output: &str,
        members: &[Arc<Opened>],
        merged: &Merged,
        whole: &Contents,
    ) -> (Vec<Explanation>, Stats, ManifestId) {
        let (stats, ran, recompiled, manifest) = self.record_build();
        let empty = |input: &str| Explanation {
            input: input.into(),
            stats: Stats::default(),
            recompiled: Vec::new(),
            front_end: None,
        };
        let mut shares: Vec<Explanation> = members.iter().map(|it| empty(&it.member.name)).collect();
        let member_of = |name: &Name| merged.homes[whole.numbers[name]].0;
        for (symbol, &(member, _)) in whole.symbols.iter().zip(&merged.homes) {
            shares[member].stats.functions += usize::from(symbol.content == Content::Function);
            shares[member].stats.reused += usize::from(symbol.compiled.is_some());
        }
        let optimized = ran.iter().filter(|(query, _)| *query != Query::Summary).map(|(_, name)| name);
        for name in optimized.collect::<FxHashSet<_>>().into_iter().filter(|name| whole.find(name).is_some()) {
            shares[member_of(name)].stats.optimized += 1;
        }
        for function in &recompiled {
            let Explanation { stats, recompiled, .. } = &mut shares[member_of(&function.function)];
            (stats.compiled, stats.reused) = (stats.compiled + 1, stats.reused.saturating_sub(1));
            recompiled.push(function.clone());
        }
        if let Some(store) = self.db.store() {
            shares
                .iter()
                .chain([&Explanation { stats, recompiled, ..empty(output) }])
                .for_each(|it| it.record(store, manifest));
        }
        (shares, stats, manifest)
    }

    fn open(&self, program: &Program) -> Result<Vec<Arc<Opened>>> {
        let _span = tracing::info_span!("open members", waits = true).entered();
        let store = self.db.store();
        let opened: Vec<_> = self.threads.pool()?.install(|| {
            program.members.par_iter().with_max_len(1).map(|member| Opened::new(member, store).map(Arc::new)).collect()
        });
        opened.into_iter().collect()
    }

    fn load_merged(
        &mut self,
        output: &str,
        program: &Program,
        members: &[Arc<Opened>],
        mut merged: Merged,
    ) -> Result<Merged> {
        let module = std::mem::take(&mut merged.module);
        self.configure(crate::Config { relocation: Some(program.relocation), ..self.config.clone() })?;
        self.load_module(output, module)?;
        let usual = self.unit.settings(&self.db).options;
        let unusual = |member: &Member| Some(member.flags.options(program.relocation)).filter(|it| *it != usual);
        let options: Vec<_> = program.members.iter().map(unusual).collect();
        for (global, &(member, index)) in self.unit.symbols(&self.db).clone().into_iter().zip(&merged.homes) {
            let original = &members[member].outline.symbols[index as usize];
            let suffix = global.name(&self.db).len() - original.name.len();
            let travel = match original.info.linkage {
                _ if merged.sealed[member] => Travel::Never,
                // Each caller had a copy of its own.
                Linkage::LinkOnceOdr | Linkage::WeakOdr | Linkage::AvailableExternally => Travel::Free,
                _ => Travel::WithoutAssembly,
            };
            self.db.set_origin(global, Origin { options: options[member], module: member, travel, suffix });
        }
        Ok(merged)
    }
}
