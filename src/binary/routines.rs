//! Finds a file's functions: their names, aliases and cold parts.

use std::collections::BTreeMap;
use std::ops::Range;

use object::elf;
use rustc_hash::FxHashMap;

use super::address_map::FunctionMap;
use super::memory::{Memory, is_plt, names_a_place, preference};
use super::unwind::Frame;
use super::{Elf, Symbol};
use crate::program::{Address, Fragment, Name};

/// A function that has not been decoded.
#[derive(Clone, Debug)]
pub struct Routine {
    pub name: Name,
    pub aliases: Vec<Name>,
    /// For a local symbol, the `STT_FILE` symbol before it.
    pub unit: Option<Name>,
    /// Tells apart units of one name.
    unit_index: Option<usize>,
    /// The entry's first.
    pub fragments: Vec<Fragment>,
    pub(super) map: Option<FunctionMap>,
}

impl Routine {
    pub fn entry(&self) -> Address {
        self.fragments[0].range.start
    }
}

/// One routine for each symbol's stretch of code, and for each frame that no symbol covers, by
/// address. They do not overlap.
pub fn pieces(elf: &Elf, memory: &Memory, frames: &[Frame]) -> Vec<Routine> {
    let mut by_address = BTreeMap::<Address, Vec<(&Symbol, Option<usize>)>>::new();
    let mut unit = None;
    for (index, symbol) in elf.symbols.iter().chain(&elf.dynamic_symbols).enumerate() {
        if symbol.st_type == elf::STT_FILE {
            unit = (!symbol.name.is_empty() && index < elf.symbols.len()).then_some(index);
        }
        let local = symbol.st_bind == elf::STB_LOCAL;
        let is_function = match symbol.st_type {
            elf::STT_NOTYPE => !local || symbol.size > 0,
            kind => kind != elf::STT_OBJECT,
        };
        if is_function && names_a_place(symbol) && holds_code(memory, symbol.address) {
            by_address.entry(symbol.address).or_default().push((symbol, unit.filter(|_| local)));
        }
    }

    let mut pieces = Vec::<Routine>::new();
    for (start, mut symbols) in by_address {
        symbols.sort_by_key(|&(symbol, _)| preference(symbol));
        let (symbol, unit_index) = symbols[0];
        // A label of no size inside a function does not divide it.
        if symbol.size == 0
            && pieces.last().is_some_and(|last| last.fragments[0].range.contains(&start))
        {
            continue;
        }
        let mut aliases: Vec<_> = symbols.iter().map(|(alias, _)| alias.name.clone()).collect();
        aliases.retain(|alias| *alias != symbol.name);
        aliases.sort();
        aliases.dedup();
        let unit = unit_index.map(|index| elf.symbols[index].name.clone());
        pieces.push(Routine {
            aliases,
            unit,
            unit_index,
            ..piece(symbol.name.clone(), start..start + symbol.size)
        });
    }

    let named = pieces.len();
    for frame in frames
        .iter()
        .filter(|frame| !frame.range.is_empty() && holds_code(memory, frame.range.start))
    {
        let start = frame.range.start;
        let before = pieces[..named].partition_point(|piece| piece.entry() <= start).checked_sub(1);
        match before.map(|position| &mut pieces[position].fragments[0].range) {
            Some(range) if range.start == start && range.start == range.end => {
                range.end = frame.range.end
            }
            Some(range) if range.contains(&start) => {}
            _ => pieces.push(piece(format!("sub_{:x}", start.0).into(), frame.range.clone())),
        }
    }
    pieces.sort_by_key(Routine::entry);
    pieces.dedup_by_key(|piece| piece.entry());

    let mut next = Address(u64::MAX);
    for piece in pieces.iter_mut().rev() {
        let range = &mut piece.fragments[0].range;
        let limit = memory
            .section_at(range.start)
            .map_or(range.start, |section| section.range.end)
            .min(next);
        range.end = if range.start < range.end { range.end.min(limit) } else { limit };
        next = range.start;
    }
    pieces
}

fn piece(name: Name, range: Range<Address>) -> Routine {
    let fragments = vec![Fragment { symbol: name.clone(), range }];
    Routine { name, aliases: Vec::new(), unit: None, unit_index: None, fragments, map: None }
}

fn holds_code(memory: &Memory, address: Address) -> bool {
    memory
        .section_at(address)
        .is_some_and(|section| section.executable && !is_plt(section) && !section.raw.is_empty())
}

/// Gives each piece its address map, and joins cold parts to their functions.
pub fn join(
    mut pieces: Vec<Routine>,
    maps: Vec<FunctionMap>,
    is_called: impl Fn(Address) -> bool,
) -> Vec<Routine> {
    let at: FxHashMap<_, _> =
        pieces.iter().enumerate().map(|(index, piece)| (piece.entry(), index)).collect();
    let mut parents = vec![None; pieces.len()];
    // The map of a function that the linker discarded or folded finds no piece, or a taken one.
    for map in maps {
        let Some(&parent) = at.get(&map.bases[0]).filter(|&&parent| pieces[parent].map.is_none())
        else {
            continue;
        };
        for &part in map.bases[1..].iter().filter_map(|base| at.get(base)) {
            parents[part] = Some(parent);
        }
        pieces[parent].map = Some(map);
    }

    let mut named = FxHashMap::default();
    for (index, piece) in pieces.iter().enumerate() {
        for name in piece.aliases.iter().chain([&piece.name]) {
            named.insert((&**name, piece.unit_index), index);
            // A hidden function turns local when linked, but not in its cold part's unit.
            named.entry((&**name, None)).or_insert(index);
        }
    }
    for (index, piece) in pieces.iter().enumerate() {
        // LLVM's hot-cold splitting gives such names to functions that it really calls.
        let Some(parent) = parent_name(&piece.name).filter(|_| !is_called(piece.entry())) else {
            continue;
        };
        let parent = named.get(&(parent, piece.unit_index)).or(named.get(&(parent, None)));
        parents[index] = parents[index].or(parent.copied());
    }

    let is_part: Vec<_> =
        parents.iter().map(|parent| parent.is_some_and(|p: usize| parents[p].is_none())).collect();
    let mut parts: Vec<_> = (0..pieces.len()).filter(|&index| is_part[index]).collect();
    // By name, since their addresses depend on the linker.
    parts.sort_by_key(|&index| pieces[index].name.clone());
    for index in parts {
        let fragment = pieces[index].fragments[0].clone();
        pieces[parents[index].unwrap_or(index)].fragments.push(fragment);
    }
    pieces
        .into_iter()
        .zip(is_part)
        .filter(|(_, is_part)| !is_part)
        .map(|(piece, _)| piece)
        .collect()
}

/// `f` for `f.cold`, `f.cold.1`, `f.eh` and `f.__part.2`.
fn parent_name(name: &str) -> Option<&str> {
    let numbered = name.rsplit_once('.').filter(|(_, number)| number.parse::<u32>().is_ok());
    let (parent, suffix) = numbered.map_or(name, |(stem, _)| stem).rsplit_once('.')?;
    matches!(suffix, "cold" | "eh" | "__part").then_some(parent)
}
