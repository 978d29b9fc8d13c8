//! The TCG plugin that runs inside qemu-user.
//!
//! `build/plugin.rs` compiles this folder as a shared library of its own, with only `std`. It is
//! also a module of the crate's test build, which is how rustfmt, clippy and unit tests reach it.
//!
//! QEMU tells us each time that a translation block starts. `code` describes each block once,
//! `thread` turns the sequence of blocks into counts and samples, and `syscalls` watches for what
//! breaks that sequence.

#[cfg(not(test))]
#[allow(dead_code, reason = "parts are for the recorder")]
#[path = "../arena.rs"]
mod arena;
#[cfg(test)]
use super::arena;

mod api;
mod code;
mod decode;
mod signals;
mod syscalls;
mod table;
mod thread;

use std::ffi::{CStr, c_char, c_int, c_void};
use std::ptr::NonNull;
use std::sync::OnceLock;

use arena::{ARENA_BYTES, Arena};
use decode::Guest;

struct Plugin {
    arena: Arena<'static>,
    guest: Guest,
}

/// Where we ask for the arena. Left to the kernel, it would come between this library and QEMU's
/// generated code, whose every call to us would then have to be an indirect one.
const FAR_AWAY: *mut c_void = std::ptr::without_provenance_mut(0x3000_0000_0000);

static PLUGIN: OnceLock<Plugin> = OnceLock::new();

fn plugin() -> &'static Plugin {
    PLUGIN.get().expect("callbacks are registered after this is set")
}

/// The API version that we claim. The recorder patches it to one that the QEMU at hand accepts.
#[cfg_attr(not(test), unsafe(export_name = "qemu_plugin_version"))]
static API_VERSION: c_int = 1;

/// QEMU's entry point. The arguments are `arena=FD` and `library=FD`, in that order.
#[cfg_attr(not(test), unsafe(export_name = "qemu_plugin_install"))]
extern "C" fn install(id: u64, info: &api::Info, argc: c_int, argv: *const *const c_char) -> c_int {
    // SAFETY: QEMU passes `argc` strings, and a target name.
    let (arguments, target) = unsafe {
        let arguments = (0..argc as usize).map(|n| CStr::from_ptr(*argv.add(n)));
        (arguments, CStr::from_ptr(info.target_name))
    };
    let descriptor = |argument: &CStr| argument.to_str().ok()?.split_once('=')?.1.parse().ok();
    let [Some(arena), Some(library)] = arguments.map(descriptor).collect::<Vec<_>>()[..] else {
        return 1;
    };
    let guest = match target.to_bytes() {
        b"x86_64" => Guest::X86_64,
        b"aarch64" => Guest::AArch64,
        _ => return 1,
    };
    // SAFETY: the recorder made both descriptors for us alone, and the first is an arena. The
    // mapping is never removed.
    let arena = unsafe {
        let base = api::mmap(FAR_AWAY, ARENA_BYTES, api::READ_WRITE, api::MAP_SHARED, arena, 0);
        if base as isize == -1 {
            return 1;
        }
        // A core dump would otherwise fill in every untouched page.
        api::madvise(base, ARENA_BYTES, api::MADV_DONTDUMP);
        api::close(arena);
        api::close(library);
        Arena::new(NonNull::new_unchecked(base.cast()))
    };
    PLUGIN.get_or_init(|| Plugin { arena, guest });
    api::register(id, info);
    0
}
