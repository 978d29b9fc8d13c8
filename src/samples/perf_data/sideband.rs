//! The records of mappings, names and forks.

use super::batches::Record;
use super::fields::Fields;
use crate::samples::processes::Event;
use crate::samples::subject::Module;

const PERF_RECORD_MMAP: u32 = 1;
const PERF_RECORD_COMM: u32 = 3;
const PERF_RECORD_FORK: u32 = 7;
const PERF_RECORD_MMAP2: u32 = 10;

const PERF_RECORD_MISC_MMAP_DATA: u16 = 1 << 13;
const PERF_RECORD_MISC_COMM_EXEC: u16 = 1 << 13;
const PERF_RECORD_MISC_MMAP_BUILD_ID: u16 = 1 << 14;

pub fn is_event(kind: u32) -> bool {
    matches!(kind, PERF_RECORD_MMAP | PERF_RECORD_COMM | PERF_RECORD_FORK | PERF_RECORD_MMAP2)
}

/// `None` if the record is corrupt, and `Some(None)` if it maps data.
pub fn parse(record: Record) -> Option<Option<Event>> {
    let mut fields = Fields(record.body);
    let (pid, second) = (fields.u32()?, fields.u32()?);
    Some(Some(match record.kind {
        PERF_RECORD_COMM => Event::Comm {
            pid,
            tid: second,
            name: fields.string()?.to_vec(),
            exec: record.misc & PERF_RECORD_MISC_COMM_EXEC != 0,
        },
        PERF_RECORD_FORK => {
            Event::Fork { pid, parent_pid: second, tid: fields.u32()?, parent_tid: fields.u32()? }
        }
        _ if record.misc & PERF_RECORD_MISC_MMAP_DATA != 0 => return Some(None),
        _ => {
            let (start, size, offset) = (fields.u64()?, fields.u64()?, fields.u64()?);
            let mut module = Module::default();
            if record.kind == PERF_RECORD_MMAP2 {
                let identity = fields.bytes(24)?;
                if record.misc & PERF_RECORD_MISC_MMAP_BUILD_ID != 0 {
                    module.build_id = identity[4..].get(..identity[0].into())?.to_vec();
                } else {
                    let mut file = Fields(identity);
                    module.inode = Some((libc::makedev(file.u32()?, file.u32()?), file.u64()?));
                }
                let (protection, _flags) = (fields.u32()?, fields.u32()?);
                // Some kernels leave the protection 0.
                if protection != 0 && protection & libc::PROT_EXEC as u32 == 0 {
                    return Some(None);
                }
            }
            module.path = fields.string()?.to_vec();
            Event::Map { pid, addresses: start..start.saturating_add(size), offset, module }
        }
    }))
}
