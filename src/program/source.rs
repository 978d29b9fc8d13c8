//! Where code came from: source positions and inline stacks.

use serde::{Deserialize, Serialize};

use super::Name;
use crate::error::{Error, Result};
use crate::index::index;

/// Each site reports its whole stack, so without a limit the cost would be quadratic.
const MAX_INLINE_DEPTH: u32 = 4096;

index!(
    /// A position in [`Source::scopes`].
    ScopeIndex into Scope
);
index!(
    /// A position in [`Source::files`].
    FileIndex
);

/// A source position inside one scope of one function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Location {
    /// The function, or inlined copy of one, that holds the line.
    pub scope: ScopeIndex,
    /// The file that holds the line.
    pub file: FileIndex,
    /// The line, or 0 where the compiler gave none.
    pub line: u32,
    /// The column, or 0 if unknown.
    pub column: u32,
    /// The raw DWARF discriminator.
    pub discriminator: u32,
}

/// A source function, compiled on its own or inlined at one call site.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Scope {
    /// Its linkage name, or else its plain name.
    pub function: Name,
    /// The line that it is declared on.
    pub decl_line: u32,
    /// The call that was inlined. Its scope always comes earlier in [`Source::scopes`].
    pub call_site: Option<Location>,
}

/// The files and scopes that one function's locations refer to.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Source {
    /// Paths, joined to their compilation directory.
    pub files: Vec<Name>,
    /// Callers come before what was inlined into them.
    pub scopes: Vec<Scope>,
}

impl Source {
    /// The path of a location's file.
    pub fn file(&self, location: Location) -> &Name {
        &self.files[usize::from(location.file)]
    }

    /// A location's inline stack, innermost first.
    pub fn stack(&self, location: Location) -> impl Iterator<Item = Location> + '_ {
        std::iter::successors(Some(location), |frame| self.scopes[frame.scope].call_site)
    }

    /// Whether a location's indices are in range.
    pub(crate) fn holds(&self, location: Location) -> bool {
        usize::from(location.scope) < self.scopes.len()
            && usize::from(location.file) < self.files.len()
    }

    /// Whether every inline stack is in range and ends.
    pub(crate) fn is_sound(&self) -> bool {
        self.scopes.iter().enumerate().all(|(position, scope)| {
            scope
                .call_site
                .is_none_or(|site| self.holds(site) && usize::from(site.scope) < position)
        })
    }

    /// Refuses a sound source whose inline stacks are past the limit.
    pub(crate) fn check_depth(&self, function: &str) -> Result<()> {
        let mut depths = Vec::with_capacity(self.scopes.len());
        for scope in &self.scopes {
            let depth = scope.call_site.map_or(0, |site| depths[usize::from(site.scope)] + 1);
            if depth > MAX_INLINE_DEPTH {
                return Err(Error::unsupported(format_args!(
                    "calls are inlined into {function} deeper than the limit of {MAX_INLINE_DEPTH}"
                ))
                .advise("mark one function of the chain noinline"));
            }
            depths.push(depth);
        }
        Ok(())
    }
}
