//! Audits an ELF file by its DWARF.

use std::sync::atomic::{AtomicU64, Ordering};

use object::Object;
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::examine::{Examiner, Part};
use super::subject::{Compiler, Dialect, Subject};
use super::{Rule, checks};
use crate::binary::{Elf, Image, Routine};
use crate::code;
use crate::dwarf::{DebugInfo, Discriminators, UnitIndex, UnitSummary};
use crate::error::{Error, Result};
use crate::program::{Address, Name, Scheme};

pub fn examine(elf: Elf, examiner: &Examiner) -> Result<Part> {
    let Examiner { options, observer, .. } = *examiner;
    // A debug file belongs to one build, but a folder of them can serve both.
    let hint = options.load.debug_file.as_deref().filter(|p| !examiner.is_second || p.is_dir());
    let (debug, image) =
        rayon::join(|| DebugInfo::load(&elf, hint, observer), || code::image(elf.clone(), hint));
    let (debug, image) = (debug?, image?);
    let (input, routines) = (Name::from(&*image.elf.name), image.routines());
    let debug = match debug {
        _ if routines.is_empty() => return Ok(Part::default()),
        None => return Ok(Part::bare(input, routines.len())),
        Some(debug) => debug,
    };
    let selected = |&(index, _): &(usize, _)| examiner.selects(&routines[index].name);
    let owners: Vec<_> = owners(&image, &debug)?.into_iter().enumerate().filter(selected).collect();
    let audited: Vec<_> = owners.iter().filter_map(|&(index, unit)| Some((index, unit?))).collect();
    let units: FxHashSet<_> = audited.iter().map(|&(_, unit)| unit).collect();
    let summaries: FxHashMap<_, _> =
        units.into_par_iter().map(|unit| (unit, debug.summary(unit))).collect();

    let discriminators = Discriminators::of(&image.elf);
    let (done, total) = (AtomicU64::new(0), audited.len() as u64);
    let examine_function = |&(index, unit): &(usize, UnitIndex)| {
        let done = done.fetch_add(1, Ordering::Relaxed) + 1;
        if done % 256 == 0 || done == total {
            observer.progress("auditing", done, total);
        }
        let unit = summaries[&unit].as_ref().map_err(Error::clone)?;
        let mut body = match image.decode(index.into()) {
            Ok(body) => body,
            Err(undecodable) => return Ok(Err(undecodable)),
        };
        debug.annotate(&mut body)?;
        let dialect = dialect(unit, discriminators);
        // GCC has no such flag.
        let suspect =
            dialect.has_scopes && !unit.has_discriminators && dialect.compiler != Compiler::Gcc;
        let unit_fault = |subject: &Subject| {
            let spot = suspect.then(|| checks::want_of_discriminators(subject))??;
            Some((unit.name.clone(), spot))
        };
        Ok(Ok(examiner.examine(&input, &body, (dialect, Scheme::Portable), unit_fault)))
    };
    let results: Vec<Result<_>> = audited.par_iter().map(examine_function).collect();

    let without_debug_info = owners.len() - audited.len();
    let mut part = Part { without_debug_info, inputs_with_code: 1, ..Part::default() };
    let mut blamed = FxHashSet::default();
    for (result, (index, unit)) in results.into_iter().zip(audited) {
        match result? {
            Ok(mut function) => {
                function
                    .findings
                    .retain(|f| f.rule != Rule::NoDiscriminators || blamed.insert(unit));
                part.functions.push(function);
            }
            Err(error) => {
                observer.warn(&format!("{error}; it is left out"));
                part.undecodable.push(routines[index].name.clone());
            }
        }
    }
    Ok(part)
}

fn dialect(unit: &UnitSummary, llvm: Discriminators) -> Dialect {
    let compiler = Compiler::of(&unit.producer);
    Dialect {
        compiler,
        discriminators: if compiler == Compiler::Gcc { Discriminators::Plain } else { llvm },
        has_discriminators: unit.has_discriminators,
        has_scopes: !unit.is_assembly && !unit.lacks_split_file,
    }
}

/// The unit that each function was compiled in.
///
/// A unit does not list its functions that have no debug info. Such a function is taken to be in
/// the only unit of an object, in the unit that its file symbol names, or in the unit on both
/// sides of it, unless that stretch has code from another file.
fn owners(image: &Image, debug: &DebugInfo) -> Result<Vec<Option<UnitIndex>>> {
    let routines = image.routines();
    let claimed: Vec<_> = routines.iter().map(|routine| debug.unit_at(routine.entry())).collect();
    if image.elf.is_relocatable() && debug.units().len() == 1 {
        return Ok(vec![debug.units().next(); routines.len()]);
    }
    let mut files = FxHashMap::default();
    for (routine, &unit) in routines.iter().zip(&claimed) {
        if let (Some(file), Some(unit)) = (&routine.unit, unit) {
            let owner = files.entry(file).or_insert(Some(unit));
            *owner = owner.filter(|&owner| owner == unit);
        }
    }
    let by_file = |routine: &Routine| files.get(routine.unit.as_ref()?).copied().flatten();
    let program_entry = Address(image.elf.object()?.entry());
    let mut owners = claimed.clone();
    let mut start = 0;
    for run in claimed.chunk_by(|a, b| a.is_some() == b.is_some()) {
        let stretch = start..start + run.len();
        start = stretch.end;
        if run[0].is_some() {
            continue;
        }
        let before = stretch.start.checked_sub(1).and_then(|index| claimed[index]);
        let fits = |routine: &Routine| {
            routine.entry() != program_entry
                && (routine.unit.is_none() || by_file(routine) == before)
        };
        let is_enclosed =
            claimed.get(stretch.end) == Some(&before) && routines[stretch.clone()].iter().all(fits);
        for index in stretch {
            owners[index] = by_file(&routines[index]).or(before.filter(|_| is_enclosed));
        }
    }
    Ok(owners)
}
