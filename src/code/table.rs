//! The hash table in JSON, which reads back as CODE. docs/hash.md specifies it.
//!
//! These types are the stored format. They are apart from the model so that it can change.

use std::io::{self, Write};

use rayon::prelude::*;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::files::without_bom;
use crate::hash::{BlendedHash, Field};
use crate::program::{
    self, Address, BlockId, BlockIndex, BlockOrigin, Condition, Exit, FileIndex, Name, Program,
    Scheme, ScopeIndex, Source,
};

const FORMAT: &str = "blockmark-hash-table";
const VERSION: u32 = 1;

/// How the formats that cannot be read back begin.
pub const TEXT_START: &str = "Scheme ";
pub const LLVM_START: &str = "Machine Block Hash Info for function: ";
pub const PROPELLER_START: &str = "v1";

pub fn is_other_format(text: &[u8]) -> bool {
    [TEXT_START, LLVM_START, PROPELLER_START].iter().any(|start| text.starts_with(start.as_bytes()))
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Envelope {
    format: String,
    version: u32,
}

#[derive(Serialize, Deserialize)]
struct Table {
    format: String,
    version: u32,
    scheme: Scheme,
    llvm_version: Option<String>,
    triple: String,
    #[serde(default, skip_serializing_if = "is_default")]
    build_id: Option<String>,
    functions: Vec<Function>,
}

#[derive(Serialize, Deserialize)]
struct Function {
    name: Name,
    #[serde(default, skip_serializing_if = "is_default")]
    aliases: Vec<Name>,
    #[serde(default, skip_serializing_if = "is_default")]
    unit: Option<Name>,
    #[serde(default, skip_serializing_if = "is_default")]
    section: Option<Name>,
    origin: BlockOrigin,
    #[serde(default, skip_serializing_if = "is_default")]
    files: Vec<Name>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    scopes: Vec<Scope>,
    blocks: Vec<Block>,
}

#[derive(Serialize, Deserialize)]
struct Scope {
    function: Name,
    decl_line: u32,
    #[serde(default, skip_serializing_if = "is_default")]
    call_site: Option<Location>,
}

#[derive(Serialize, Deserialize)]
struct Block {
    id: BlockId,
    #[serde(default, skip_serializing_if = "is_default")]
    number: Option<u32>,
    #[serde(default, skip_serializing_if = "is_default")]
    address: Option<Hex<0>>,
    size: u32,
    hash: Hex<16>,
    #[serde(skip_deserializing)]
    fields: Fields,
    successors: Vec<BlockId>,
    /// Only where clones make IDs ambiguous.
    #[serde(default, skip_serializing_if = "is_default")]
    successor_positions: Option<Vec<BlockIndex>>,
    #[serde(skip_deserializing, skip_serializing_if = "Option::is_none")]
    location: Option<Position>,
    #[serde(default, skip_serializing_if = "is_default")]
    embedded_hash: Option<Hex<16>>,
    instruction_count: u32,
    exit: Exit,
    #[serde(default, skip_serializing_if = "is_default")]
    condition: Option<Condition>,
    #[serde(default, skip_serializing_if = "is_default")]
    case_positions: Vec<BlockIndex>,
    #[serde(default, skip_serializing_if = "is_default")]
    landing_pad: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    calls: Vec<Call>,
    #[serde(default, skip_serializing_if = "is_default")]
    literals: Vec<u32>,
    #[serde(default, skip_serializing_if = "is_default")]
    anchors: Vec<Location>,
    #[serde(default, skip_serializing_if = "is_default")]
    branch: Option<Location>,
}

#[derive(Default, Serialize)]
struct Fields {
    offset: u16,
    opcodes: u16,
    instructions: u16,
    neighbours: u16,
}

#[derive(Serialize)]
struct Position {
    file: Name,
    line: u32,
    column: u32,
}

#[derive(Serialize, Deserialize)]
struct Call {
    offset: u32,
    callee: Option<Name>,
    #[serde(default, skip_serializing_if = "is_default")]
    tail: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    at: Option<Location>,
}

/// Scope, file, line, column and discriminator.
type Location = (ScopeIndex, FileIndex, u32, u32, u32);

/// A number as `"0x…"`, since JSON readers round large ones.
#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(try_from = "String")]
struct Hex<const DIGITS: usize>(u64);

impl<const DIGITS: usize> Serialize for Hex<DIGITS> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&format_args!("0x{:0DIGITS$x}", self.0))
    }
}

impl<const DIGITS: usize> TryFrom<String> for Hex<DIGITS> {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let digits = text.strip_prefix("0x").or(text.strip_prefix("0X"));
        digits
            .and_then(|digits| u64::from_str_radix(digits, 16).ok())
            .map(Self)
            .ok_or(format!("{text:?} is not a number such as \"0x1f\""))
    }
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// Writes one line for each block, so that a checked-in table diffs well.
pub fn write(out: &mut dyn Write, program: &Program) -> io::Result<()> {
    /// An object up to the `[` of its last field, which is an empty list.
    fn opened(value: &impl Serialize) -> io::Result<Vec<u8>> {
        let mut text = serde_json::to_vec(value)?;
        text.truncate(text.len() - "]}".len());
        Ok(text)
    }
    let render = |function: &program::Function| {
        let mut stored = Function::from(function);
        let blocks = std::mem::take(&mut stored.blocks);
        let mut text = opened(&stored)?;
        for (position, block) in blocks.iter().enumerate() {
            text.extend(if position == 0 { "\n  " } else { ",\n  " }.as_bytes());
            serde_json::to_writer(&mut text, block)?;
        }
        text.extend(b"]}");
        Ok(text)
    };
    out.write_all(&opened(&Table {
        format: FORMAT.to_owned(),
        version: VERSION,
        scheme: program.scheme,
        llvm_version: program.llvm_version.clone(),
        triple: program.triple.clone(),
        build_id: program.build_id.clone(),
        functions: Vec::new(),
    })?)?;
    let mut separator = "\n ";
    for batch in program.functions.chunks(512) {
        for text in batch.par_iter().map(render).collect::<io::Result<Vec<_>>>()? {
            out.write_all(std::mem::replace(&mut separator, ",\n ").as_bytes())?;
            out.write_all(&text)?;
        }
    }
    out.write_all(b"\n]}\n")
}

pub fn read(text: &[u8]) -> Result<Program> {
    const REMEDY: &str = "write it again with `hash --format json`";
    let text = without_bom(text);
    let malformed = |cause: &dyn std::fmt::Display| {
        Error::malformed(format_args!("not a whole hash table ({cause})")).advise(REMEDY)
    };
    let Envelope { format, version } =
        serde_json::from_slice(text).map_err(|error| malformed(&error))?;
    if format != FORMAT {
        return Err(malformed(&format_args!("its format is {format:?}")));
    }
    if version != VERSION {
        return Err(Error::unsupported(format_args!(
            "it is a hash table of version {version}, and this blockmark reads version {VERSION}"
        ))
        .advise("use a newer blockmark"));
    }
    let table: Table = serde_json::from_slice(text).map_err(|error| malformed(&error))?;
    let functions: Vec<_> = table.functions.into_iter().map(program::Function::from).collect();
    functions
        .iter()
        .try_for_each(program::Function::validate)
        .map_err(|error| error.advise(REMEDY))?;
    Ok(Program {
        scheme: table.scheme,
        triple: table.triple,
        llvm_version: table.llvm_version,
        build_id: table.build_id.map(|digits| digits.to_ascii_lowercase()),
        functions,
    })
}

fn stored(at: program::Location) -> Location {
    (at.scope, at.file, at.line, at.column, at.discriminator)
}

fn loaded((scope, file, line, column, discriminator): Location) -> program::Location {
    program::Location { scope, file, line, column, discriminator }
}

impl From<&program::Function> for Function {
    fn from(function: &program::Function) -> Self {
        let has_clones = program::distinct(function.blocks.iter().map(|block| block.id)).len()
            < function.blocks.len();
        let call = |call: &program::Call| Call {
            offset: call.offset,
            callee: call.callee.clone(),
            tail: call.tail,
            at: call.location.map(stored),
        };
        let block = |block: &program::Block| {
            let [offset, opcodes, instructions, neighbours] =
                Field::ALL.map(|field| block.hash.field(field));
            let position = |&at: &program::Location| Position {
                file: function.source.file(at).clone(),
                line: at.line,
                column: at.column,
            };
            Block {
                id: block.id,
                number: block.number,
                address: block.address.map(|address| Hex(address.0)),
                size: block.size,
                hash: Hex(block.hash.0),
                fields: Fields { offset, opcodes, instructions, neighbours },
                successors: block.successors.iter().map(|&to| function.blocks[to].id).collect(),
                successor_positions: has_clones.then(|| block.successors.clone()),
                location: block.anchors.first().map(position),
                embedded_hash: block.embedded_hash.map(|hash| Hex(hash.0)),
                instruction_count: block.instructions,
                exit: block.exit,
                condition: block.condition,
                case_positions: block.cases.clone(),
                landing_pad: block.landing_pad,
                calls: block.calls.iter().map(call).collect(),
                literals: block.literals.clone(),
                anchors: block.anchors.iter().copied().map(stored).collect(),
                branch: block.branch.map(stored),
            }
        };
        let scope = |scope: &program::Scope| Scope {
            function: scope.function.clone(),
            decl_line: scope.decl_line,
            call_site: scope.call_site.map(stored),
        };
        Self {
            name: function.name.clone(),
            aliases: function.aliases.clone(),
            unit: function.unit.clone(),
            section: function.section.clone(),
            origin: function.origin,
            files: function.source.files.clone(),
            scopes: function.source.scopes.iter().map(scope).collect(),
            blocks: function.blocks.iter().map(block).collect(),
        }
    }
}

impl From<Function> for program::Function {
    fn from(function: Function) -> Self {
        let positions: FxHashMap<_, _> = function
            .blocks
            .iter()
            .enumerate()
            .map(|(at, block)| (block.id, BlockIndex::from(at)))
            .collect();
        // An unknown ID becomes an index that validation refuses.
        let position = |id: &BlockId| positions.get(id).copied().unwrap_or(BlockIndex(u32::MAX));
        let call = |call: Call| program::Call {
            offset: call.offset,
            callee: call.callee,
            tail: call.tail,
            location: call.at.map(loaded),
        };
        let block = |block: Block| program::Block {
            id: block.id,
            number: block.number,
            address: block.address.map(|address| Address(address.0)),
            size: block.size,
            instructions: block.instruction_count,
            hash: BlendedHash(block.hash.0),
            embedded_hash: block.embedded_hash.map(|hash| BlendedHash(hash.0)),
            successors: program::distinct(
                block
                    .successor_positions
                    .unwrap_or_else(|| block.successors.iter().map(position).collect()),
            ),
            exit: block.exit,
            condition: block.condition,
            cases: block.case_positions,
            landing_pad: block.landing_pad,
            calls: block.calls.into_iter().map(call).collect(),
            literals: block.literals,
            anchors: block.anchors.into_iter().map(loaded).collect(),
            branch: block.branch.map(loaded),
        };
        let scope = |scope: Scope| program::Scope {
            function: scope.function,
            decl_line: scope.decl_line,
            call_site: scope.call_site.map(loaded),
        };
        Self {
            name: function.name,
            aliases: function.aliases,
            unit: function.unit,
            section: function.section,
            origin: function.origin,
            blocks: function.blocks.into_iter().map(block).collect(),
            source: Source {
                files: function.files,
                scopes: function.scopes.into_iter().map(scope).collect(),
            },
        }
    }
}
