//! One unit's line table.

use std::ops::Range;
use std::path::PathBuf;
use std::sync::OnceLock;

use gimli::ColumnType;

use super::file::UnitRef;
use super::intervals::Intervals;
use super::search::path_of;
use crate::program::{Address, Name};

#[derive(Clone, Copy)]
pub struct Row {
    pub address: Address,
    pub file: u32,
    pub line: u32,
    pub column: u32,
    pub discriminator: u32,
}

#[derive(Default)]
pub struct Lines {
    /// Of rows that share an address only the last is here, since it describes the instruction.
    rows: Vec<Row>,
    sequences: Intervals<Sequence>,
    paths: Vec<OnceLock<Name>>,
    pub has_discriminators: bool,
}

struct Sequence {
    rows: Range<usize>,
    /// The line of its very first row, which is where its first function opens.
    opening_line: u32,
}

impl Lines {
    pub fn read(unit: UnitRef, is_live: impl Fn(&Range<Address>) -> bool) -> gimli::Result<Self> {
        let Some(program) = unit.line_program.clone() else { return Ok(Self::default()) };
        let paths = vec![OnceLock::new(); program.header().file_names().len() + 1];
        let mut rows = Vec::<Row>::with_capacity(program.header().raw_program_buf().len() / 6);
        let mut sequences = Vec::new();
        let (mut first, mut opening_line) = (0, 0);
        let mut machine = program.rows();
        while let Some((_, row)) = machine.next_row()? {
            let address = Address(row.address());
            if row.end_sequence() {
                match rows.get(first).map(|row| row.address..address).filter(&is_live) {
                    Some(range) => {
                        sequences.push((range, Sequence { rows: first..rows.len(), opening_line }));
                    }
                    None => rows.truncate(first),
                }
                first = rows.len();
                continue;
            }
            let row = Row {
                address,
                file: row.file_index() as u32,
                line: row.line().map_or(0, |line| line.get() as u32),
                column: match row.column() {
                    ColumnType::LeftEdge => 0,
                    ColumnType::Column(column) => column.get() as u32,
                },
                discriminator: row.discriminator() as u32,
            };
            match rows[first..].last_mut() {
                Some(last) if last.address == address => *last = row,
                Some(_) => rows.push(row),
                None => {
                    opening_line = row.line;
                    rows.push(row);
                }
            }
        }
        rows.shrink_to_fit();
        let has_discriminators = rows.iter().any(|row| row.discriminator != 0);
        Ok(Self { rows, sequences: sequences.into_iter().collect(), paths, has_discriminators })
    }

    pub fn ranges(&self) -> impl Iterator<Item = Range<Address>> {
        self.sequences.ranges()
    }

    /// The rows from the one that covers `address` to the end of its sequence, and that end.
    ///
    /// Functions that the linker folded into one each keep a sequence at its address. The one
    /// that opens soonest after `decl_line` is that of the function declared there.
    pub fn from(&self, address: Address, decl_line: u32) -> Option<(&[Row], Address)> {
        let (range, sequence) = self.sequences.holding(address).min_by_key(|(_, sequence)| {
            (sequence.opening_line.wrapping_sub(decl_line), sequence.rows.start)
        })?;
        let rows = &self.rows[sequence.rows.clone()];
        let following = rows.partition_point(|row| row.address <= address);
        Some((&rows[following.saturating_sub(1)..], range.end))
    }

    /// The path of file number `file`, or an empty one if the table has no such file.
    pub fn path(&self, unit: UnitRef, file: u32) -> Name {
        let join = || {
            let header = unit.line_program.as_ref()?.header();
            let entry = header.file(file.into())?;
            let mut path = PathBuf::from(path_of(unit.comp_dir.unwrap_or_default().slice()));
            // Directory 0 is the compilation directory again, which may be relative.
            if entry.directory_index() != 0 || path.as_os_str().is_empty() {
                let directory = entry.directory(header).and_then(|d| unit.attr_string(d).ok());
                path.push(path_of(directory.unwrap_or_default().slice()));
            }
            path.push(path_of(unit.attr_string(entry.path_name()).ok()?.slice()));
            Some(Name::from(path.to_string_lossy()))
        };
        let known = self.paths.get(file as usize);
        known
            .map(|path| path.get_or_init(|| join().unwrap_or_default()).clone())
            .unwrap_or_default()
    }
}
