//! The few functions of QEMU and of the C library that the plugin calls.
//!
//! These have kept their signatures from plugin API 1 to 6. API 7 drops the plugin's ID from the
//! front of each callback, and adds a user pointer at the end and to each registration.
//! `qemu_plugin_insn_data` and the inline operations did change, so we do without them.

use std::ffi::{c_char, c_int, c_uint, c_void};
use std::ptr::null;

use super::arena::Block;
use super::{code, syscalls};

/// The start of `qemu_info_t`.
#[repr(C)]
pub struct Info {
    pub target_name: *const c_char,
    oldest_version: c_int,
    version: c_int,
}

/// A translation block, during its translation.
#[repr(C)]
pub struct Tb([u8; 0]);

/// One of its instructions.
#[repr(C)]
pub struct Insn([u8; 0]);

pub const NO_REGISTERS: c_int = 0;
pub const READ_WRITE: c_int = 3;
pub const MAP_SHARED: c_int = 1;
pub const MADV_REMOVE: c_int = 9;
pub const MADV_DONTDUMP: c_int = 16;

unsafe extern "C" {
    fn qemu_plugin_register_vcpu_tb_trans_cb(id: u64, callback: *const (), user: *const ());
    fn qemu_plugin_register_vcpu_syscall_cb(id: u64, callback: *const (), user: *const ());
    fn qemu_plugin_register_vcpu_syscall_ret_cb(id: u64, callback: *const (), user: *const ());
    pub safe fn qemu_plugin_register_vcpu_tb_exec_cb(
        tb: &Tb,
        callback: extern "C" fn(vcpu: c_uint, block: &Block),
        flags: c_int,
        block: &'static Block,
    );
    pub safe fn qemu_plugin_tb_n_insns(tb: &Tb) -> usize;
    pub safe fn qemu_plugin_tb_get_insn(tb: &Tb, index: usize) -> Option<&Insn>;
    pub safe fn qemu_plugin_insn_vaddr(insn: &Insn) -> u64;
    pub safe fn qemu_plugin_insn_haddr(insn: &Insn) -> *const u8;
    pub safe fn qemu_plugin_insn_size(insn: &Insn) -> usize;

    pub fn mmap(
        address: *mut c_void,
        length: usize,
        protection: c_int,
        flags: c_int,
        descriptor: c_int,
        offset: i64,
    ) -> *mut c_void;
    pub fn madvise(address: *mut c_void, length: usize, advice: c_int) -> c_int;
    pub fn close(descriptor: c_int) -> c_int;
    pub safe fn gettid() -> c_int;
    pub safe fn kill(pid: c_int, signal: c_int) -> c_int;
    pub safe fn pthread_sigmask(how: c_int, new: Option<&[u64; 16]>, old: &mut [u64; 16]) -> c_int;
}

pub fn register(id: u64, info: &Info) {
    extern "C" fn translate_1(_: u64, tb: &Tb) {
        code::translate(tb);
    }
    extern "C" fn enter_1(_: u64, vcpu: c_uint, number: i64, first: u64, second: u64) {
        syscalls::enter(vcpu, number, [first, second]);
    }
    extern "C" fn leave_1(_: u64, vcpu: c_uint, number: i64, result: i64) {
        syscalls::leave(vcpu, number, result);
    }
    extern "C" fn translate_7(tb: &Tb) {
        code::translate(tb);
    }
    extern "C" fn enter_7(vcpu: c_uint, number: i64, first: u64, second: u64) {
        syscalls::enter(vcpu, number, [first, second]);
    }
    extern "C" fn leave_7(vcpu: c_uint, number: i64, result: i64) {
        syscalls::leave(vcpu, number, result);
    }
    let [translate, enter, leave] = if info.version < 7 {
        [translate_1 as *const (), enter_1 as _, leave_1 as _]
    } else {
        [translate_7 as *const (), enter_7 as _, leave_7 as _]
    };
    // SAFETY: each callback takes the leading arguments that this version passes, and the C
    // calling conventions of 64-bit Linux let a function ignore trailing ones.
    unsafe {
        qemu_plugin_register_vcpu_tb_trans_cb(id, translate, null());
        qemu_plugin_register_vcpu_syscall_cb(id, enter, null());
        qemu_plugin_register_vcpu_syscall_ret_cb(id, leave, null());
    }
}
