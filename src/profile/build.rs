//! Which build a profile belongs to.

use serde::{Deserialize, Serialize};

use crate::binary::{Elf, hex};
use crate::hash::{mix, mix_bytes};
use crate::program::{Program, Scheme};

/// The identity of a build. Counts may be added by position only where these are equal.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Build {
    pub scheme: Scheme,
    pub triple: String,
    pub llvm_version: Option<String>,
    /// The GNU build ID, in lower-case hex.
    pub build_id: Option<String>,
    /// A hash of the code, which tells builds apart when they have no build ID.
    pub fingerprint: u64,
}

impl Build {
    /// The build of a linked binary.
    pub fn of_binary(elf: &Elf) -> Self {
        let code = elf.sections.iter().filter(|section| section.executable);
        Self {
            scheme: Scheme::Portable,
            triple: elf.triple().to_owned(),
            llvm_version: None,
            build_id: elf.build_id.as_deref().map(hex),
            fingerprint: code.fold(0, |hash, section| {
                mix(mix(hash, section.range.start.0), mix_bytes(&section.raw))
            }),
        }
    }

    /// The build of IR, objects or a hash table, given all of its functions.
    pub fn of_program(program: &Program) -> Self {
        let fingerprint = program.functions.iter().fold(0, |hash, function| {
            let hash = mix(hash, mix_bytes(function.name.as_bytes()));
            let hash = function.blocks.iter().map(|block| block.hash.0).fold(hash, mix);
            function
                .edges()
                .fold(hash, |hash, (from, to)| mix(mix(hash, from.0.into()), to.0.into()))
        });
        Self {
            scheme: program.scheme,
            triple: program.triple.clone(),
            llvm_version: program.llvm_version.clone(),
            build_id: program.build_id.clone(),
            fingerprint,
        }
    }
}

impl std::fmt::Display for Build {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.build_id {
            Some(id) => write!(f, "build ID {id}, code {:016x}", self.fingerprint),
            None => write!(f, "no build ID, code {:016x}", self.fingerprint),
        }
    }
}
