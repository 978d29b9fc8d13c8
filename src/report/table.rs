//! A hash table for people, as LLVM's printer writes it, and as Propeller reads it.

use std::io::{self, Write};

use rayon::prelude::*;

use super::text::{plural, printable, symbol};
use crate::code::table::{LLVM_START, PROPELLER_START, TEXT_START};
use crate::hash::Field;
use crate::program::{Block, BlockOrigin, Function, Program};

pub fn text(out: &mut dyn Write, program: &Program) -> io::Result<()> {
    let llvm = program
        .llvm_version
        .as_deref()
        .map(|version| format!(", LLVM {version}"))
        .unwrap_or_default();
    let header = format!("{TEXT_START}{}{llvm}, {}", program.scheme, program.triple);
    let sizes =
        [plural(program.functions.len(), "function"), plural(program.block_count(), "block")];
    writeln!(out, "{}: {}", printable(&header), sizes.join(", "))?;
    for batch in program.functions.chunks(512) {
        let texts: io::Result<Vec<_>> = batch.par_iter().map(function_text).collect();
        texts?.iter().try_for_each(|text| out.write_all(text))?;
    }
    Ok(())
}

fn function_text(function: &Function) -> io::Result<Vec<u8>> {
    let mut out = Vec::with_capacity(128 * (function.blocks.len() + 2));
    let (origin, place) = match function.origin {
        BlockOrigin::MachineIr => ("machine IR", "number"),
        BlockOrigin::AddressMap => ("address map", "address"),
        BlockOrigin::Recovered => ("recovered", "address"),
    };
    let aliases = function.aliases.iter().map(|alias| format!("alias {alias}"));
    let homes = function.unit.iter().chain(&function.section).map(|name| name.to_string());
    let notes: Vec<_> = homes.chain(aliases).chain([origin.to_owned()]).collect();
    writeln!(out, "\n{} ({})", symbol(&function.name), printable(&notes.join(", ")))?;
    writeln!(
        out,
        "     id {place:>10}  size  hash                offset opcode instr  neighb  successors    location"
    )?;
    let files: Vec<_> = function
        .source
        .files
        .iter()
        .map(|path| printable(path.rsplit('/').next().unwrap_or(path)))
        .collect();
    for block in &function.blocks {
        let [offset, opcodes, instructions, neighbours] =
            Field::ALL.map(|field| block.hash.field(field));
        match block.address {
            Some(address) => write!(out, "{:7} {:#10x}", block.id, address.0)?,
            None => write!(out, "{:7} {:10}", block.id, block.number.unwrap_or_default())?,
        }
        write!(
            out,
            " {:5}  {}  {offset:<6} {opcodes:04x}   {instructions:04x}   {neighbours:04x}    ",
            block.size, block.hash
        )?;
        match block.anchors.first() {
            Some(at) => writeln!(
                out,
                "{:13} {}:{}:{}",
                successors(function, block),
                files[usize::from(at.file)],
                at.line,
                at.column
            )?,
            None => writeln!(out, "{}", successors(function, block))?,
        }
    }
    Ok(out)
}

fn successors(function: &Function, block: &Block) -> String {
    let ids: Vec<_> =
        block.successors.iter().map(|&to| function.blocks[to].id.to_string()).collect();
    if ids.is_empty() { "-".to_owned() } else { ids.join(",") }
}

pub fn llvm(out: &mut dyn Write, program: &Program) -> io::Result<()> {
    for function in &program.functions {
        writeln!(out, "{LLVM_START}{}", printable(&function.name))?;
        for (position, block) in function.blocks.iter().enumerate() {
            writeln!(
                out,
                "  BB#{}: {:#016x}",
                block.number.unwrap_or(position as u32),
                block.hash.0
            )?;
        }
    }
    Ok(())
}

/// Returns how many functions were left out because llc would reject the file with them.
pub fn propeller(out: &mut dyn Write, program: &Program) -> io::Result<usize> {
    writeln!(out, "{PROPELLER_START}")?;
    let mut left_out = 0;
    for (function, key) in program.functions.iter().zip(program.keys()) {
        let names: Vec<&str> =
            [&function.name].into_iter().chain(&function.aliases).map(|name| &**name).collect();
        let is_word = |name: &&str| !name.contains(|c: char| c.is_whitespace() || c.is_control());
        if key.repeat > 0 || !names.iter().all(is_word) {
            left_out += 1;
            continue;
        }
        if let Some(unit) = key.unit {
            writeln!(out, "m {}", printable(&unit))?;
        }
        write!(out, "f {}\nh", names.join(" "))?;
        // A clone has its original's ID, which may be listed only once.
        let mut listed = rustc_hash::FxHashSet::default();
        for block in function.blocks.iter().filter(|block| listed.insert(block.id)) {
            write!(out, " {}:{:x}", block.id, block.hash.0)?;
        }
        writeln!(out)?;
    }
    Ok(left_out)
}
