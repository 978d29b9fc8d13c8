//! Gives one function's instructions their lines and inline stacks.

use gimli::UnitOffset;
use rustc_hash::FxHashMap;

use super::entries::Declaration;
use super::unit::OpenUnit;
use super::{DebugInfo, UnitIndex};
use crate::error::Result;
use crate::program::{Address, Body, FileIndex, Location, Scope, ScopeIndex, Source};

/// The part of the debug info that describes some code.
struct Owner<'a> {
    index: UnitIndex,
    unit: OpenUnit<'a>,
    /// Assembly has none, and with `-gline-tables-only` nor has a function that inlines nothing.
    subprogram: Option<UnitOffset>,
    declaration: Declaration,
}

#[derive(Default)]
struct SourceBuilder {
    source: Source,
    files: FxHashMap<(UnitIndex, u32), FileIndex>,
}

impl SourceBuilder {
    fn file(&mut self, owner: &Owner, number: u32) -> FileIndex {
        *self.files.entry((owner.index, number)).or_insert_with(|| {
            // One file can have several numbers.
            let path = owner.unit.lines.path(owner.unit.skeleton, number);
            let files = &mut self.source.files;
            FileIndex::from(files.iter().position(|known| *known == path).unwrap_or_else(|| {
                files.push(path);
                files.len() - 1
            }))
        })
    }

    fn scope(&mut self, function: Declaration, call_site: Option<Location>) -> ScopeIndex {
        let scope = Scope { function: function.name, decl_line: function.line, call_site };
        self.source.scopes.push(scope);
        ScopeIndex::from(self.source.scopes.len() - 1)
    }
}

pub fn annotate(info: &DebugInfo, body: &mut Body) -> Result<()> {
    let mut builder = SourceBuilder::default();
    let mut owners = Vec::<(Owner, ScopeIndex)>::new();
    let mut next = 0;
    while let Some(instruction) = body.instructions.get(next) {
        let start = instruction.address;
        let found = owner_of(info, start, &body.name)?
            .and_then(|owner| Some((owner.unit.lines.from(start, owner.declaration.line)?, owner)));
        let Some(((mut rows, end), owner)) = found else {
            body.instructions[next].location = None;
            next += 1;
            continue;
        };
        let key = |owner: &Owner| (owner.index, owner.subprogram);
        let known = owners.iter().position(|(known, _)| key(known) == key(&owner));
        let (owner, scope) = match known {
            Some(position) => &owners[position],
            None => {
                let mut declaration = owner.declaration.clone();
                if declaration.name.is_empty() {
                    declaration.name = body.name.clone();
                }
                owners.push((owner, builder.scope(declaration, None)));
                &owners[owners.len() - 1]
            }
        };
        let mut file = (rows[0].file, builder.file(owner, rows[0].file));
        let mut previous = start;
        for instruction in &mut body.instructions[next..] {
            if !(previous..end).contains(&instruction.address) {
                break;
            }
            previous = instruction.address;
            while rows.get(1).is_some_and(|row| row.address <= instruction.address) {
                rows = &rows[1..];
            }
            let row = rows[0];
            if row.file != file.0 {
                file = (row.file, builder.file(owner, row.file));
            }
            instruction.location = Some(Location {
                scope: *scope,
                file: file.1,
                line: row.line,
                column: row.column,
                discriminator: row.discriminator,
            });
            next += 1;
        }
    }
    for (owner, scope) in &owners {
        add_inlined_calls(owner, *scope, &mut builder, body)?;
    }
    builder.source.check_depth(&body.name).map_err(|error| error.in_file(&info.main.name))?;
    body.source = builder.source;
    Ok(())
}

/// Several units and subprograms can claim code that the linker folded. The one that bears the
/// function's name wins, or else the first.
fn owner_of<'a>(info: &'a DebugInfo, address: Address, name: &str) -> Result<Option<Owner<'a>>> {
    let mut claimants: Vec<_> = info.by_address.holding(address).map(|(_, &unit)| unit).collect();
    claimants.sort_unstable();
    let mut first: Option<Owner> = None;
    for index in claimants {
        let unit = info.units[index].open(info)?;
        let mut subprograms: Vec<_> = unit.subprograms.holding(address).map(|s| *s.1).collect();
        subprograms.sort_unstable();
        for subprogram in subprograms {
            let declaration = unit.entries.declaration(subprogram);
            let declaration = declaration.map_err(|error| unit.entries.file.corrupt(error))?;
            let owner = Owner { index, unit, subprogram: Some(subprogram), declaration };
            if *owner.declaration.name == *name {
                return Ok(Some(owner));
            }
            if first.as_ref().is_none_or(|first| first.subprogram.is_none()) {
                first = Some(owner);
            }
        }
        first.get_or_insert_with(|| Owner {
            index,
            unit,
            subprogram: None,
            declaration: Declaration::default(),
        });
    }
    Ok(first)
}

/// Moves instructions from the scope `root` into the innermost inlined call that holds them.
fn add_inlined_calls(
    owner: &Owner,
    root: ScopeIndex,
    builder: &mut SourceBuilder,
    body: &mut Body,
) -> Result<()> {
    let Some(subprogram) = owner.subprogram else { return Ok(()) };
    let entries = owner.unit.entries;
    let tree = entries.inline_tree(subprogram).map_err(|error| entries.file.corrupt(error))?;
    if tree.calls.is_empty() {
        return Ok(());
    }
    let first = builder.source.scopes.len();
    for call in tree.calls {
        let site = Location {
            scope: call.parent.map_or(root, |parent| (first + parent).into()),
            file: builder.file(owner, call.file),
            line: call.line,
            column: call.column,
            discriminator: call.discriminator,
        };
        builder.scope(call.callee, Some(site));
    }
    let mut placed: Vec<_> = (body.instructions.iter_mut())
        .filter_map(|i| Some((i.address, i.location.as_mut().filter(|l| l.scope == root)?)))
        .collect();
    placed.sort_by_key(|&(address, _)| address);
    for (range, call) in tree.ranges {
        let start = placed.partition_point(|&(address, _)| address < range.start);
        let inside = placed[start..].iter_mut().take_while(|(address, _)| *address < range.end);
        inside.for_each(|(_, location)| location.scope = (first + call).into());
    }
    Ok(())
}
