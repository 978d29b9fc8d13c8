//! The structs of shim/codegen.h, and the functions of shim/codegen.cpp and shim/syntax.cpp.

use std::borrow::Cow;
use std::ffi::{c_char, c_int, c_void};

use llvm_sys::prelude::LLVMModuleRef;
use llvm_sys::target_machine::LLVMTargetMachineRef;

/// A string of LLVM's, valid until the callback or the module that it came from ends.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Text {
    data: *const u8,
    size: usize,
}

impl Text {
    pub fn bytes(&self) -> &[u8] {
        // SAFETY: only the shim makes a `Text`, from a live `StringRef`.
        unsafe { array(self.data, self.size) }
    }

    pub fn lossy(&self) -> Cow<'_, str> {
        String::from_utf8_lossy(self.bytes())
    }
}

/// # Safety
/// Unless `count` is 0, `first` must point to that many values that outlive `'a`.
pub unsafe fn array<'a, T>(first: *const T, count: usize) -> &'a [T] {
    // SAFETY: the caller's promise. C++ gives an empty array a null pointer, which Rust forbids.
    if count == 0 { &[] } else { unsafe { std::slice::from_raw_parts(first, count) } }
}

#[repr(u32)]
#[derive(Clone, Copy, PartialEq)]
pub enum OperandHash {
    None,
    Stable,
    Llvm22,
}

#[repr(transparent)]
#[derive(Clone, Copy, PartialEq)]
pub struct OperandKind(pub u32);

impl OperandKind {
    pub const IMMEDIATE: Self = Self(2);
    pub const FUNCTION: Self = Self(3);
    pub const VARIABLE: Self = Self(4);
}

#[repr(C)]
pub struct Operand {
    pub hash: u64,
    pub kind: OperandKind,
    pub name: Text,
    pub number: i64,
}

#[repr(C)]
pub struct Instruction {
    pub opcode: u32,
    pub name: Text,
    pub terminator: bool,
    pub call: bool,
    pub returns: bool,
    pub branch: bool,
    pub barrier: bool,
    pub indirect: bool,
    pub trap: bool,
    pub operands: *const Operand,
    pub operand_count: usize,
    pub location: Metadata,
}

#[repr(C)]
pub struct Block {
    pub id: u32,
    pub number: u32,
    pub size: u32,
    pub landing_pad: bool,
    pub llvm_hash: u64,
    pub successors: *const u32,
    pub predecessors: *const u32,
    pub successor_count: usize,
    pub predecessor_count: usize,
}

/// A metadata node, or null.
pub type Metadata = *const c_void;

#[repr(C)]
pub struct Location {
    pub line: u32,
    pub column: u32,
    pub discriminator: u32,
    pub decl_line: u32,
    pub directory: Text,
    pub file: Text,
    pub function: Text,
    pub subprogram: Metadata,
    pub inlined_at: Metadata,
}

#[repr(C)]
pub struct Sink<'a, Context> {
    pub context: &'a mut Context,
    pub operands: OperandHash,
    pub wants_llvm_hash: bool,
    pub claim: extern "C" fn(&mut Context, usize) -> bool,
    pub on_function: extern "C" fn(&mut Context, Text, bool),
    pub on_block: extern "C" fn(&mut Context, &Block),
    pub on_instruction: extern "C" fn(&mut Context, &Instruction),
    pub on_object: Option<extern "C" fn(&mut Context, Text)>,
}

unsafe extern "C" {
    pub fn blockmark_generate(
        machine: LLVMTargetMachineRef,
        module: LLVMModuleRef,
        sink: *mut c_void,
    ) -> bool;
    pub fn blockmark_syntax_error_line(text: *const c_char, size: usize) -> c_int;
    pub fn blockmark_knows_cpu(machine: LLVMTargetMachineRef) -> bool;
    pub fn blockmark_is_pic(module: LLVMModuleRef) -> bool;
    pub fn blockmark_location(location: Metadata, out: *mut Location);
    pub safe fn blockmark_hash_16_bytes(low: u64, high: u64) -> u64;
}
