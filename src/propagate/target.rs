//! The build that a profile is carried to.

use std::path::Path;

use rayon::iter::ParallelIterator;
use rustc_hash::FxHashMap;

use crate::code::{self, Binary, Input, LoadOptions};
use crate::error::Result;
use crate::observer::Observer;
use crate::profile::{Build, Confidence, Counts, Description, Origins, Profile, Record};
use crate::program::{FunctionIndex, FunctionKey, Program, Scheme};

/// The code that a profile is carried to.
pub struct Target {
    /// Its functions.
    pub program: Program,
    pub(crate) build: Build,
    /// As `attribute` would list them, even those that cannot be decoded.
    roster: Vec<FunctionKey>,
    ordinals: Vec<u32>,
}

impl Target {
    /// Loads a binary, objects, IR or a hash table. The scheme is `portable` unless a table or the
    /// options have another.
    pub fn load(
        paths: &[impl AsRef<Path>],
        options: &LoadOptions,
        observer: &dyn Observer,
    ) -> Result<Self> {
        let inputs = code::open_all(paths, options, observer)?;
        let has_table = inputs.iter().any(|input| matches!(input, Input::Table { .. }));
        let options = LoadOptions {
            scheme: options.scheme.or((!has_table).then_some(Scheme::Portable)),
            ..options.clone()
        };
        match &inputs[..] {
            [Input::Elf(elf)]
                if !elf.is_relocatable() && options.scheme == Some(Scheme::Portable) =>
            {
                Ok(Self::of_binary(
                    &Binary::new(elf.clone(), options.debug_file.as_deref(), observer)?,
                    observer,
                ))
            }
            _ => Ok(code::load_inputs(inputs, &options, observer)?.into()),
        }
    }

    /// An executable or shared library that is already open.
    pub fn of_binary(binary: &Binary, observer: &dyn Observer) -> Self {
        let program = binary.program(observer);
        let routines = binary.image.routines();
        let by_entry: FxHashMap<_, _> =
            routines.iter().map(|routine| routine.entry()).zip(0..).collect();
        let mut ordinals: Vec<u32> = Vec::new();
        for function in &program.functions {
            let next = ordinals.last().map_or(0, |last| last + 1);
            ordinals.push(
                function.blocks[0]
                    .address
                    .and_then(|entry| by_entry.get(&entry).copied())
                    .unwrap_or(next),
            );
        }
        Self {
            build: Build::of_binary(&binary.image.elf),
            roster: binary.roster(),
            ordinals,
            program,
        }
    }

    /// A position in the program, given one in the roster.
    pub(super) fn function(&self, ordinal: u32) -> Option<FunctionIndex> {
        self.ordinals.binary_search(&ordinal).ok().map(Into::into)
    }

    pub(super) fn is_build_of(&self, profile: &Profile) -> bool {
        self.build == profile.build && self.roster == profile.roster
    }

    /// A profile of this build.
    pub(super) fn profile(
        &self,
        counts: impl ParallelIterator<Item = (FunctionIndex, Confidence, Counts)>,
    ) -> Profile {
        let describe = |(index, confidence, counts): (FunctionIndex, _, _)| {
            let record = Record { ordinal: self.ordinals[usize::from(index)], confidence, counts };
            (Description::of(self.program.functions[index].clone()), record)
        };
        let origins = Origins { propagated: true, ..Origins::default() };
        Profile::new(
            self.build.clone(),
            self.roster.clone(),
            origins,
            counts.map(describe).collect::<Vec<_>>(),
        )
    }
}

impl From<Program> for Target {
    fn from(program: Program) -> Self {
        let ordinals = (0..program.functions.len() as u32).collect();
        Self { build: Build::of_program(&program), roster: program.keys(), ordinals, program }
    }
}
