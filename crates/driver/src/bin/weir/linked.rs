//! Programs that are optimized as a whole: the objects for their link, and what the store keeps for later questions.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use weir_driver::{
    ManifestId, Scratch, Session,
    ir::Name,
    program::{Interest, Part, Program, ProgramBuild},
};

use crate::{compiler::Compiler, provenance::Provenance, store};

#[derive(Serialize, Deserialize)]
pub struct Linked {
    /// What `weir explain` knows it by.
    pub name: String,
    pub manifest: ManifestId,
    program: Program,
    interests: Vec<(Name, Interest)>,
}

impl Linked {
    /// Compiles `program`, and returns an object for each member. It copies the members that are `fleeting`, so that they
    /// can be read when their files are gone.
    pub fn build(
        compiler: &mut Compiler,
        output: &Path,
        mut program: Program,
        interest: &dyn Fn(&str) -> Interest,
        fleeting: &[usize],
        scratch: &Scratch,
    ) -> Result<(Self, Vec<PathBuf>)> {
        let name = store::key(output);
        let ProgramBuild { parts, interests, manifest, .. } = compiler.build_program(&name, &program, interest)?;
        let _span = tracing::info_span!("write output").entered();
        let copies = fleeting.iter().map(|&member| program.members[member].bitcode()).collect::<Result<Vec<_>, _>>()?;
        let written =
            parts.iter().filter_map(|part| if let Part::Written(bytes) = part { Some(&bytes[..]) } else { None });
        let all: Vec<&[u8]> = copies.iter().map(Vec::as_slice).chain(written).collect();
        let stored = store::folder().and_then(|folder| store::at(folder).files().insert_all(&all).ok());
        let mut stored = stored.into_iter().flatten();
        for ((&member, copy), file) in fleeting.iter().zip(&copies).zip(&mut stored) {
            (program.members[member].file, program.members[member].bytes) = (file, 0..copy.len() as u64);
        }
        let mut objects = Vec::new();
        for (part, member) in parts.iter().zip(&program.members) {
            // The linker's messages name the object, so it is called after its member.
            let own = Path::new(&member.name).file_name().unwrap_or_default().display();
            let object = scratch.path().join(format!("{}-{own}.o", objects.len()));
            let made = match part {
                Part::Stored(file) => link_to(file, &object),
                Part::Written(bytes) => {
                    stored.next().map_or_else(|| std::fs::write(&object, &**bytes), |file| link_to(&file, &object))
                }
            };
            made.with_context(|| format!("cannot write {}", object.display()))?;
            objects.push(object);
        }
        Ok((Self { name, manifest, program, interests }, objects))
    }

    pub fn find(output: &Path) -> Option<Self> {
        if let Provenance::Whole(linked) = Provenance::of(output)? { Some(linked) } else { None }
    }

    pub fn load(&self, session: &mut Session) -> Result<()> {
        let interests: FxHashMap<&str, Interest> = self.interests.iter().map(|(name, it)| (&**name, *it)).collect();
        let interest = |name: &str| interests.get(name).copied().unwrap_or(Interest::None);
        Ok(session.load_program(&self.name, &self.program, &interest)?)
    }
}

fn link_to(file: &Path, link: &Path) -> std::io::Result<()> {
    std::os::unix::fs::symlink(std::path::absolute(file)?, link)
}
