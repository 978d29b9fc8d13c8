//! A profile's counts as JSON.

use std::io::{self, Write};

use serde::{Serialize, Serializer};

use super::{Ranked, Traffic};
use crate::profile::{Origins, Profile};
use crate::program::{Block, BlockId, BlockIndex, Function, Name, Scheme};
use crate::report::text;

#[derive(Serialize)]
struct Document<'a> {
    triple: &'a str,
    build_id: &'a Option<String>,
    scheme: Scheme,
    origins: Origins,
    samples: u64,
    weight: u64,
    #[serde(serialize_with = "one_at_a_time")]
    functions: &'a [Ranked<'a>],
}

#[derive(Serialize)]
struct FunctionCounts<'a> {
    name: &'a Name,
    unit: &'a Option<Name>,
    entry: u64,
    weight: u64,
    confidence: f64,
    blocks: Vec<BlockCount<'a>>,
    edges: Vec<EdgeCount>,
    calls: Vec<CallCount<'a>>,
}

#[derive(Serialize)]
struct BlockCount<'a> {
    id: BlockId,
    address: Option<String>,
    count: u64,
    file: Option<&'a Name>,
    line: Option<u32>,
}

/// Edges and calls name blocks by position, since clones share an ID.
#[derive(Serialize)]
struct EdgeCount {
    from: BlockIndex,
    to: BlockIndex,
    count: u64,
    probability: Option<f64>,
    mispredicted: u64,
}

#[derive(Serialize)]
struct CallCount<'a> {
    block: BlockIndex,
    offset: u32,
    callee: Option<&'a Name>,
    count: u64,
}

pub fn json(out: &mut dyn Write, profile: &Profile, functions: &[Ranked]) -> io::Result<()> {
    let document = Document {
        triple: &profile.build.triple,
        build_id: &profile.build.build_id,
        scheme: profile.build.scheme,
        origins: profile.origins,
        samples: profile.samples,
        weight: profile.weight(),
        functions,
    };
    text::json(out, "blockmark-show", 1, &document)
}

fn one_at_a_time<S: Serializer>(functions: &[Ranked], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(functions.iter().map(function_counts))
}

fn function_counts<'a>(ranked: &Ranked<'a>) -> FunctionCounts<'a> {
    let Ranked { function, record, weight, .. } = *ranked;
    let traffic = ranked.traffic();
    let edges = traffic.iter().enumerate().flat_map(|(from, block)| {
        block.arms.iter().map(move |arm| EdgeCount {
            from: from.into(),
            to: arm.to,
            count: arm.count,
            probability: arm.probability,
            mispredicted: arm.mispredicted,
        })
    });
    let calls = record.counts.calls().map(|call| CallCount {
        block: call.block,
        offset: call.offset,
        callee: call.callee,
        count: call.count,
    });
    let blocks = function.blocks.iter().zip(&traffic);
    FunctionCounts {
        name: &function.name,
        unit: &function.unit,
        entry: record.counts.entry(),
        weight,
        confidence: record.confidence.share(),
        blocks: blocks.map(|(block, traffic)| block_count(function, block, traffic)).collect(),
        edges: edges.collect(),
        calls: calls.collect(),
    }
}

fn block_count<'a>(function: &'a Function, block: &Block, traffic: &Traffic) -> BlockCount<'a> {
    let anchor = block.anchors.first();
    BlockCount {
        id: block.id,
        address: block.address.map(|address| address.to_string()),
        count: traffic.count,
        file: anchor.map(|&anchor| function.source.file(anchor)),
        line: anchor.map(|anchor| anchor.line),
    }
}
