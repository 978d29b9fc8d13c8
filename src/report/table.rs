//! A hash table for people, as LLVM's printer writes it, and as Propeller reads it.

use std::io::{self, Write};

use rayon::prelude::*;

use super::text::{plural, printable, symbol};
use crate::code::table::{LLVM_START, PROPELLER_START, TEXT_START};
use crate::hash::Field;
use crate::program::{BlockOrigin, Function, Program};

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
        let mut row = Row { start: out.len(), out: &mut out };
        row.number::<10>("", block.id.0.into(), 1, 7);
        match block.address {
            Some(address) => row.number::<16>("0x", address.0, 1, 11),
            None => row.number::<10>("", block.number.unwrap_or_default().into(), 1, 11),
        }
        row.number::<10>("", block.size.into(), 1, 6);
        row.number::<16>("  0x", block.hash.0, 16, 0);
        let [offset, opcodes, instructions, neighbours] =
            Field::ALL.map(|field| block.hash.field(field).into());
        row.number::<10>("  ", offset, 1, 0);
        for (column, field) in [(53, opcodes), (60, instructions), (67, neighbours)] {
            row.tab(column);
            row.number::<16>("", field, 4, 0);
        }
        row.tab(75);
        for (position, &to) in block.successors.iter().enumerate() {
            let separator = if position == 0 { "" } else { "," };
            row.number::<10>(separator, function.blocks[to].id.0.into(), 1, 0);
        }
        if block.successors.is_empty() {
            row.out.push(b'-');
        }
        if let Some(at) = block.anchors.first() {
            row.tab(89);
            row.out.extend_from_slice(files[usize::from(at.file)].as_bytes());
            row.number::<10>(":", at.line.into(), 1, 0);
            row.number::<10>(":", at.column.into(), 1, 0);
        }
        out.push(b'\n');
    }
    Ok(out)
}

/// One block's line. With `write!`, formatting would cost as much as decoding.
struct Row<'a> {
    out: &'a mut Vec<u8>,
    start: usize,
}

impl Row<'_> {
    /// Writes at least `digits` digits. With a `width`, it is right-aligned after a space.
    #[inline]
    fn number<const RADIX: u64>(
        &mut self,
        prefix: &str,
        mut value: u64,
        digits: usize,
        width: usize,
    ) {
        let mut text = [b'0'; 20];
        let mut length = 0;
        while value != 0 {
            length += 1;
            text[20 - length] = b"0123456789abcdef"[(value % RADIX) as usize];
            value /= RADIX;
        }
        length = length.max(digits);
        if width > 0 {
            self.spaces(width.saturating_sub(prefix.len() + length));
        }
        self.out.extend_from_slice(prefix.as_bytes());
        self.out.extend_from_slice(&text[20 - length..]);
    }

    /// Moves on to a column.
    fn tab(&mut self, column: usize) {
        self.spaces((self.start + column).saturating_sub(self.out.len()));
    }

    fn spaces(&mut self, count: usize) {
        self.out.resize(self.out.len() + count.max(1), b' ');
    }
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
