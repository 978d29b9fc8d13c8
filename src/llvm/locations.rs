//! Turns LLVM's `DILocation`s into a function's [`Source`].

use std::mem::MaybeUninit;
use std::path::Path;

use rustc_hash::FxHashMap;

use super::facts::{self, Metadata};
use crate::program::{Location, Name, Scope, ScopeIndex, Source};

#[derive(Default)]
pub struct Locations {
    pub source: Source,
    known: FxHashMap<Metadata, Location>,
    /// By subprogram and call site.
    scopes: FxHashMap<(Metadata, Metadata), ScopeIndex>,
}

impl Locations {
    /// # Safety
    /// `node` must be null or a `DILocation` that stays alive as long as `self` is used.
    pub unsafe fn intern(&mut self, mut node: Metadata) -> Option<Location> {
        let mut unknown = Vec::new();
        while !node.is_null() && !self.known.contains_key(&node) {
            let mut facts = MaybeUninit::uninit();
            // SAFETY: `node` is the caller's location or one that it is inlined at, and the shim
            // fills in every field.
            let facts = unsafe {
                facts::blockmark_location(node, facts.as_mut_ptr());
                facts.assume_init()
            };
            unknown.push((std::mem::replace(&mut node, facts.inlined_at), facts));
        }
        let mut location = self.known.get(&node).copied();
        for (node, facts) in unknown.into_iter().rev() {
            let added = self.add(&facts, location);
            self.known.insert(node, added);
            location = Some(added);
        }
        location
    }

    fn add(&mut self, facts: &facts::Location, call_site: Option<Location>) -> Location {
        let Source { files, scopes } = &mut self.source;
        let scope = *self.scopes.entry((facts.subprogram, facts.inlined_at)).or_insert_with(|| {
            scopes.push(Scope {
                function: facts.function.lossy().into(),
                decl_line: facts.decl_line,
                call_site,
            });
            (scopes.len() - 1).into()
        });
        let path: Name = Path::new(&*facts.directory.lossy())
            .join(&*facts.file.lossy())
            .to_string_lossy()
            .into();
        let file = files.iter().position(|known| *known == path).unwrap_or_else(|| {
            files.push(path);
            files.len() - 1
        });
        Location {
            scope,
            file: file.into(),
            line: facts.line,
            column: facts.column,
            discriminator: facts.discriminator,
        }
    }
}
