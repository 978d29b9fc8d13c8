//! Says what escaped a recording under QEMU, and what to do about it.

use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::ExitStatus;
use std::sync::atomic::Ordering::Relaxed;

use iced_x86::{Decoder, DecoderOptions, FlowControl};

use super::arena::{Arena, Block};
use super::guest::Guest;
use super::mapped::Mappings;
use crate::binary::Machine;
use crate::files::Bytes;
use crate::observer::Observer;

/// How many programs a warning names.
const MAX_NAMES: usize = 5;

pub fn report(
    arena: Arena<'_>,
    guest: &Guest,
    mappings: &Mappings,
    status: ExitStatus,
    observer: &dyn Observer,
) {
    let header = arena.header();
    let execs = arena.items(&header.execs).filter(|(_, exec)| exec.count.load(Relaxed) != 0);
    let mut names: Vec<_> =
        execs.map(|(_, exec)| String::from_utf8_lossy(arena.array(exec.path))).collect();
    names.sort();
    names.dedup();
    if names.len() > MAX_NAMES {
        let more = format!("and {} more", names.len() - MAX_NAMES);
        names.splice(MAX_NAMES.., [more.into()]);
    }
    if !names.is_empty() {
        observer.warn(&format!(
            "not recorded, because QEMU does not follow exec: {}; to record such a program, put \
             `blockmark record` directly before it, inside the script or launcher that starts it",
            names.join(", ")
        ));
    }
    let running = arena.items(&header.lanes).map(|(_, lane)| lane.owner.load(Relaxed));
    if let Some(pid) = running.filter(|&pid| pid != 0).find(|&pid| is_emulating(pid)) {
        observer.warn(&format!(
            "process {pid} outlived the command, and the rest of its run is not recorded; \
             keep the program in the foreground, or make it wait for its children"
        ));
    }
    if arena.is_full() {
        observer.warn(
            "the recorder's limit of 4 GiB was reached, and the recording is incomplete; \
             record a run with fewer threads or less generated code",
        );
    }
    if header.maps_unreadable.load(Relaxed) != 0 {
        observer.warn(
            "some code is not tied to its file, as the command could not read /proc; \
             keep /proc mounted, and a file descriptor free",
        );
    }
    if status.signal() == Some(libc::SIGILL)
        && let Some(instruction) = refused_instruction(arena, guest.machine, mappings)
    {
        let baseline = match guest.machine {
            Machine::X86_64 => "-march=x86-64-v3",
            Machine::AArch64 => "-march=armv8.2-a",
        };
        observer.warn(&format!(
            "the command died of {instruction}, which this QEMU seems to lack; build without it \
             (such as with {baseline}), try a newer QEMU, or use --engine perf on real hardware"
        ));
    }
}

/// Whether a process still has the arena; a zombie, or one that has exec'd, does not.
fn is_emulating(pid: u32) -> bool {
    let maps = std::fs::read(Path::new("/proc").join(pid.to_string()).join("maps"));
    let name = super::qemu::ARENA_NAME.to_bytes();
    maps.is_ok_and(|maps| memchr::memmem::find(&maps, name).is_some())
}

/// Describes the instruction behind a `SIGILL`, unless the program meant to trap. QEMU ends a
/// block at an instruction that it does not know, and its first run is fatal.
fn refused_instruction(arena: Arena<'_>, machine: Machine, mappings: &Mappings) -> Option<String> {
    let block = arena.get::<Block>(arena.header().newest_block.load(Relaxed));
    let Some(mapped) = mappings.position(block.mapping).map(|n| &mappings.all[n]) else {
        return Some("an instruction in generated code".to_owned());
    };
    let offset = block.last.wrapping_sub(mapped.bias);
    let file = Bytes::open(&mapped.module.path).ok()?;
    let bytes = file.get(offset as usize..)?;
    let what = match machine {
        Machine::X86_64 => {
            let decoded = Decoder::new(64, bytes, DecoderOptions::NONE).decode();
            if !decoded.is_invalid() && decoded.flow_control() != FlowControl::Next {
                return None;
            }
            match decoded.cpuid_features().last().filter(|_| !decoded.is_invalid()) {
                Some(feature) => format!("an instruction of {feature:?}"),
                None => "an unknown instruction".to_owned(),
            }
        }
        Machine::AArch64 => match u32::from_le_bytes(*bytes.first_chunk()?) {
            // UDF.
            ..=0xffff => return None,
            word => format!("the instruction {word:#010x}"),
        },
    };
    Some(format!("{what} at offset {offset:#x} of {}", mapped.module.path.display()))
}
