//! Describes each block as QEMU translates it, and finds the file that it came from.

use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use super::api::{self, Tb};
use super::arena::{Block, Id, Mapping};
use super::{decode, plugin, thread};

/// A host address minus the guest address that it holds.
pub static GUEST_BASE: AtomicU64 = AtomicU64::new(0);
/// Set when the guest may have replaced a mapping.
pub static REMAPPED: AtomicBool = AtomicBool::new(false);
/// Guest addresses whose mapping is known. QEMU never forks while it translates, so no child
/// inherits this locked.
static KNOWN: Mutex<Vec<(Range<u64>, Id)>> = Mutex::new(Vec::new());

pub fn translate(tb: &Tb) {
    let final_index = api::qemu_plugin_tb_n_insns(tb).saturating_sub(1);
    let [Some(first), Some(last)] = [0, final_index].map(|n| api::qemu_plugin_tb_get_insn(tb, n))
    else {
        return;
    };
    let (start, address) = (api::qemu_plugin_insn_vaddr(first), api::qemu_plugin_insn_vaddr(last));
    let (host, size) = (api::qemu_plugin_insn_haddr(last), api::qemu_plugin_insn_size(last));
    let (mapping, (ending, target)) = if host.is_null() || size == 0 && final_index == 0 {
        // The vsyscall page, which QEMU only pretends to have.
        (0, (decode::RETURN, 0))
    } else {
        GUEST_BASE.store((host as u64).wrapping_sub(address), Relaxed);
        // SAFETY: QEMU has just read these bytes, and holds the lock that guards unmapping.
        let bytes = unsafe { std::slice::from_raw_parts(host, size) };
        (mapping_at(start), decode::ending(plugin().guest, address, bytes))
    };
    let falls_through = matches!(ending, decode::PLAIN | decode::CONDITIONAL);
    let next = if falls_through { address.wrapping_add(size as u64) } else { 0 };
    let again = if target == address || ending == decode::RETURN { 0 } else { address };
    let is_indirect = matches!(ending, decode::INDIRECT | decode::RETURN);
    let target = if is_indirect { Block::ANYWHERE } else { target };
    let block = Block { start, last: address, next, again, target, mapping, ending };

    let arena = plugin().arena;
    let header = arena.header();
    let bucket = &header.blocks[(start ^ start >> 16) as usize % header.blocks.len()];
    let known = arena.items(bucket).find(|(_, known)| **known == block);
    let Some(id) = known.map(|(id, _)| id).or_else(|| arena.push(bucket, block)) else { return };
    header.newest_block.store(id, Relaxed);
    let callback = match header.period.load(Relaxed) {
        0 => thread::on_block::<false>,
        _ => thread::on_block::<true>,
    };
    api::qemu_plugin_register_vcpu_tb_exec_cb(tb, callback, api::NO_REGISTERS, arena.get(id));
}

fn mapping_at(address: u64) -> Id {
    let mut known = KNOWN.lock().expect("a panic aborts");
    if REMAPPED.swap(false, Relaxed) {
        known.clear();
    }
    if let Some((_, id)) = known.iter().find(|(range, _)| range.contains(&address)) {
        return *id;
    }
    let arena = plugin().arena;
    let base = GUEST_BASE.load(Relaxed);
    // Not `self`, whose maps are empty once the main thread has ended.
    let maps = std::fs::read("/proc/thread-self/maps").unwrap_or_default();
    let mut lines = maps.split(|&byte| byte == b'\n').filter_map(parse_line);
    let Some((host, offset, path)) =
        lines.find(|line| line.0.contains(&address.wrapping_add(base)))
    else {
        arena.header().maps_unreadable.store(1, Relaxed);
        return 0;
    };
    let (start, end) = (host.start.wrapping_sub(base), host.end.wrapping_sub(base));
    let bias = start.wrapping_sub(offset);
    let mappings = &arena.header().mappings;
    let intern = || {
        let same = |known: &Mapping| known.bias == bias && arena.array::<u8>(known.path) == path;
        arena.items(mappings).find(|(_, known)| same(known)).map(|(id, _)| id).or_else(|| {
            let path = arena.store(path)?;
            arena.push(mappings, Mapping { path, start, end, bias, pid: std::process::id() })
        })
    };
    let id = path.starts_with(b"/").then(intern).flatten().unwrap_or(0);
    known.push((start..end, id));
    id
}

/// The addresses, file offset and path on a line of the kernel's list of mappings.
fn parse_line(line: &[u8]) -> Option<(Range<u64>, u64, &[u8])> {
    let hex = |text| u64::from_str_radix(text, 16).ok();
    let mut fields = line.splitn(6, |&byte| byte == b' ');
    let (start, end) = str::from_utf8(fields.next()?).ok()?.split_once('-')?;
    let offset = hex(str::from_utf8(fields.nth(1)?).ok()?)?;
    Some((hex(start)?..hex(end)?, offset, fields.nth(2).unwrap_or_default().trim_ascii_start()))
}
