//! Instrumented profiles, by function and value site. Trials are in the indexed format, the only
//! one that compilers read.

use super::Format;
use crate::bisect::decision::{Claim, Decisions};
use crate::bisect::id::Id;
use crate::error::{Error, Result};
use crate::llvm::profile_data::Action;
use crate::llvm::profile_data::instrumented::{self, OLDEST_WRITTEN_VERSION, ValueKind};
use crate::observer::Observer;

/// The oldest indexed version whose front-end hashes are those of the oldest that LLVM writes.
const OLDEST_COMPATIBLE_VERSION: u32 = 6;

pub struct Instrumented(Vec<u8>);

impl Instrumented {
    pub fn read(bytes: &[u8], decisions: &mut Decisions, observer: &dyn Observer) -> Result<Self> {
        let profile = instrumented::read(bytes)?;
        if profile.has_heap_profile {
            return Err(Error::unsupported("the profile also holds a heap profile (MemProf)")
                .advise("merge the counters alone, and pass the rest with -fmemory-profile-use"));
        }
        match profile.indexed_version {
            Some(version @ ..OLDEST_COMPATIBLE_VERSION) if !profile.is_ir_level => {
                let cause = format!("LLVM can no longer write the hashes of version {version}");
                return Err(Error::unsupported(cause).advise("record it again with a newer clang"));
            }
            Some(version @ ..OLDEST_WRITTEN_VERSION) => observer.warn(&format!(
                "the profile has version {version} but is written as version \
                 {OLDEST_WRITTEN_VERSION}, which needs LLVM 18 or later"
            )),
            _ => {}
        }
        for function in profile.functions {
            // The hash tells apart the records of one name, such as the context-sensitive one.
            let position = Id::BASIS.frame(&function.name, function.hash, 0);
            let claim = Claim::Counters {
                function: function.name,
                counters: function.counters.len(),
                largest: function.counters.into_iter().max().unwrap_or(0),
            };
            let parent = decisions.push(None, position, "", None, claim);
            for site in function.sites {
                let kind = match site.kind {
                    ValueKind::CallTarget => "call",
                    ValueKind::MemorySize => "size",
                    ValueKind::VTable => "vtable",
                };
                let detail = format!("{kind} {}", site.index);
                decisions.push(Some(parent), position, &detail, None, Claim::Values(site));
            }
        }
        Ok(Self(bytes.to_vec()))
    }
}

impl Format for Instrumented {
    fn write(&self, actions: &[Action]) -> Result<Vec<u8>> {
        instrumented::rewrite(&self.0, actions)
    }

    fn extension(&self) -> &'static str {
        "profdata"
    }
}
