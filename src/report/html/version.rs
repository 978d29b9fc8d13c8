//! Packs one function of one build: its blocks, instructions and findings.

use rustc_hash::FxHashMap;

use super::model::{self, Arm, Call, Graph, Mark, Place, PlaceIndex, Site, Version};
use super::tables::Tables;
use crate::audit::Finding;
use crate::binary::{Disassembler, Disassembly};
use crate::program::{Address, BlockIndex, Body, Exit, Location, Name, Source, distinct};
use crate::report::profile::{Ranked, lines_of};
use crate::report::text::{printable, symbol};

/// What the binary adds to a function's profile.
pub struct Code<'a, 'b> {
    pub body: Body,
    pub disassembler: &'a mut Disassembler<'b>,
    pub findings: &'a [&'a Finding],
}

struct Packer<'a> {
    tables: &'a mut Tables,
    side: usize,
    places: Vec<Place>,
    indices: FxHashMap<Place, PlaceIndex>,
}

pub fn pack(
    ranked: &Ranked,
    mut code: Option<Code>,
    marks: Vec<Mark>,
    side: usize,
    tables: &mut Tables,
) -> Version {
    let Ranked { function, record, share, weight, key, .. } = *ranked;
    let mut packer = Packer { tables, side, places: Vec::new(), indices: FxHashMap::default() };
    // A profile that was carried to objects does not have the binary's addresses.
    let addresses: Vec<_> = match &code {
        Some(code) => code.body.blocks.iter().map(|block| Some(block.address)).collect(),
        None => function.blocks.iter().map(|block| block.address).collect(),
    };
    let starts = addresses.iter().enumerate().filter_map(|(at, &start)| Some((start?, at.into())));
    let mut starts: Vec<(Address, BlockIndex)> = starts.collect();
    starts.sort_unstable();

    let (mut blocks, mut calls) = (Vec::new(), Vec::new());
    for (index, (block, traffic)) in function.blocks.iter().zip(ranked.traffic()).enumerate() {
        let lines = lines_of(&block.anchors).into_iter();
        let arms = traffic.arms.iter();
        blocks.push(model::Block {
            id: block.id,
            offset: addresses[index].zip(addresses[0]).map_or(0, |(at, base)| (at - base) as i64),
            count: traffic.count,
            size: block.instructions.saturating_add(1),
            exit: packer.tables.text(exit_name(block.exit)),
            places: lines.map(|line| packer.location(&function.source, line)).collect(),
            arms: arms
                .map(|arm| Arm { to: arm.to, count: arm.count, mispredicted: arm.mispredicted })
                .collect(),
            instructions: code
                .as_mut()
                .map_or(Vec::new(), |code| packer.instructions(code, index, &starts)),
        });
        for call in traffic.calls {
            calls.push(Call {
                block: call.block,
                offset: call.offset,
                symbol: call.callee.map(|name| packer.tables.text(&printable(name))),
                name: call.callee.map(|name| packer.tables.text(&symbol(name))),
                count: call.count,
            });
        }
    }
    let findings = code.iter().flat_map(|code| code.findings);
    let findings: Vec<_> = findings.map(|finding| packer.finding(finding, &starts)).collect();
    let declaration = ranked.declaration();
    Version {
        symbol: printable(&function.name).into(),
        name: symbol(&function.name),
        unit: key.unit.as_deref().map(|unit| printable(unit).into()),
        declaration: declaration.map(|(file, line)| (packer.tables.line(file, line, side), line)),
        share,
        weight,
        entry: record.counts.entry(),
        confidence: record.confidence.share(),
        base: addresses[0].map(|address| address.to_string()),
        findings: findings.len(),
        calls,
        graph: Graph { places: packer.places, blocks, marks, findings },
    }
}

impl Packer<'_> {
    fn place(&mut self, at: (&Name, u32), scope: &str, caller: Option<PlaceIndex>) -> PlaceIndex {
        let file = self.tables.line(at.0, at.1, self.side);
        let place = Place { file, line: at.1, scope: self.tables.text(&symbol(scope)), caller };
        *self.indices.entry(place).or_insert_with(|| {
            self.places.push(place);
            (self.places.len() - 1).into()
        })
    }

    fn location(&mut self, source: &Source, location: Location) -> PlaceIndex {
        let stack: Vec<_> = source.stack(location).collect();
        let innermost = stack.into_iter().rfold(None, |caller, at| {
            let scope = &source.scopes[at.scope].function;
            Some(self.place((source.file(at), at.line), scope, caller))
        });
        innermost.expect("a stack starts with its location")
    }

    fn instructions(
        &mut self,
        code: &mut Code,
        block: usize,
        starts: &[(Address, BlockIndex)],
    ) -> Vec<model::Instruction> {
        let Code { body, disassembler, .. } = code;
        let mut packed = Vec::new();
        for instruction in body.instructions_of(&body.blocks[block]) {
            let Disassembly { mnemonic, mut operands, symbol: referred } =
                disassembler.disassemble(instruction);
            let inside = instruction.target.filter(|_| !instruction.is_call());
            let target = inside.map(|to| locate(starts, to)).filter(|site| site.offset == 0);
            if let Some(address) = instruction.target {
                operands += if operands.is_empty() { "" } else { ", " };
                match &instruction.callee {
                    _ if target.is_some() => {}
                    Some(callee) => operands += &symbol(callee),
                    None => operands += &address.to_string(),
                }
            } else if let Some(callee) = &instruction.callee {
                operands += &format!("  # {}", symbol(callee));
            } else if let Some((name, offset)) = referred {
                let offset = if offset == 0 { String::new() } else { format!("{offset:+}") };
                operands += &format!("  # {}{offset}", symbol(&name));
            }
            packed.push(model::Instruction {
                size: instruction.size.into(),
                text: self.tables.text(&format!("{mnemonic}\t{operands}")),
                place: instruction.location.map(|at| self.location(&body.source, at)),
                target: target.map(|site| site.block),
            });
        }
        packed
    }

    fn finding(&mut self, finding: &Finding, starts: &[(Address, BlockIndex)]) -> model::Finding {
        let sites = [&finding.site].into_iter().chain(&finding.members);
        let frame = finding.site.location.first().filter(|frame| frame.line != 0);
        model::Finding {
            rule: self.tables.text(finding.rule.explanation().name),
            message: self.tables.text(&printable(&finding.message)),
            count: finding.site.count.unwrap_or(0),
            place: frame.map(|frame| self.place((&frame.file, frame.line), &frame.function, None)),
            sites: distinct(sites.map(|site| locate(starts, site.address))),
        }
    }
}

/// Where an address of the function is among its blocks.
fn locate(starts: &[(Address, BlockIndex)], address: Address) -> Site {
    let after = starts.partition_point(|&(start, _)| start <= address);
    let (start, block) = starts[after.saturating_sub(1)];
    Site { block, offset: address.0.saturating_sub(start.0) as u32 }
}

fn exit_name(exit: Exit) -> &'static str {
    match exit {
        Exit::FallThrough => "falls through",
        Exit::Jump => "jumps",
        Exit::Branch => "branches",
        Exit::Switch => "switches",
        Exit::Return => "returns",
        Exit::TailCall => "tail-calls",
        Exit::Unreachable => "does not return",
    }
}
