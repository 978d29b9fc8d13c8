//! A lock file is a hash table without whatever changes while the hashes stay.

use crate::program::{Program, Source};

/// Drops addresses, source locations and the build ID, and sorts the functions.
pub fn lockable(mut program: Program) -> Program {
    program.build_id = None;
    program.functions.sort_by(|a, b| (&a.name, &a.unit).cmp(&(&b.name, &b.unit)));
    for function in &mut program.functions {
        function.source = Source::default();
        for block in &mut function.blocks {
            block.address = None;
            block.embedded_hash = None;
            block.branch = None;
            block.anchors.clear();
            block.calls.iter_mut().for_each(|call| call.location = None);
        }
    }
    program
}
