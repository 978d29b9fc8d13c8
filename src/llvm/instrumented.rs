//! The function hashes that clang's instrumentation leaves in IR.

use inkwell::context::Context;
use inkwell::module::Module;
use inkwell::values::{AnyValueEnum, BasicValue, BasicValueEnum, InstructionValue};
use serde::{Deserialize, Serialize};

use super::worker::Job;
use super::{CodegenOptions, module};
use crate::error::Result;
use crate::observer::Observer;

/// The variable whose flags say how the code was instrumented.
pub const VERSION_VARIABLE: &str = "__llvm_profile_raw_version";
/// Its flag for `-fprofile-generate`.
pub const IR_LEVEL: u64 = 1 << 56;

unsafe extern "C" {
    fn blockmark_md5_prefix(data: *const u8, size: usize) -> u64;
}

/// The first 8 bytes of the MD5 of a function's name in the profile.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct NameRef(pub u64);

impl NameRef {
    pub fn of(name: &[u8]) -> Self {
        // SAFETY: the shim reads just these bytes.
        Self(unsafe { blockmark_md5_prefix(name.as_ptr(), name.len()) })
    }
}

/// What instrumented code says of one function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct DataRecord {
    pub name: NameRef,
    pub hash: u64,
    pub counters: u32,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Instrumentation {
    pub records: Vec<DataRecord>,
    /// Whether it came from `-fprofile-generate`. A stripped binary does not say.
    pub is_ir_level: Option<bool>,
}

/// Reads the instrumentation of a module, whether or not it has been lowered.
#[derive(Serialize, Deserialize)]
pub struct ReadInstrumentation {
    pub ir: Vec<u8>,
}

impl Job for ReadInstrumentation {
    const NAME: &'static str = "instrumentation";
    type Output = Instrumentation;

    fn run(self, _: &dyn Observer) -> Result<Instrumentation> {
        let context = Context::create();
        let (module, _) = module::load(&context, &self.ir, &CodegenOptions::default())?;
        let version =
            module.get_global(VERSION_VARIABLE).and_then(|v| integer(v.get_initializer()?));
        let mut records = lowered(&module);
        records.extend(intrinsics(&module));
        Ok(Instrumentation { records, is_ir_level: Some(version.unwrap_or(0) & IR_LEVEL != 0) })
    }
}

fn integer(value: BasicValueEnum) -> Option<u64> {
    value.is_int_value().then(|| value.into_int_value().get_zero_extended_constant())?
}

/// Each `@__profd_NAME` starts with the name and the hash. Its first `i32` counts the counters.
fn lowered(module: &Module) -> Vec<DataRecord> {
    let record = |value: BasicValueEnum| {
        let value = value.is_struct_value().then(|| value.into_struct_value())?;
        let mut fields = value.get_fields();
        let (name, hash) = (integer(fields.next()?)?, integer(fields.next()?)?);
        let is_i32 =
            |field: &BasicValueEnum| field.get_type() == module.get_context().i32_type().into();
        let counters = integer(fields.filter(is_i32).find(|&field| integer(field).is_some())?)?;
        Some(DataRecord { name: NameRef(name), hash, counters: counters as u32 })
    };
    let data =
        module.get_globals().filter(|global| global.get_name().to_bytes().starts_with(b"__profd_"));
    data.filter_map(|global| record(global.get_initializer()?)).collect()
}

/// Before lowering, each increment has the name, the hash and the number of counters as arguments.
fn intrinsics(module: &Module) -> Vec<DataRecord> {
    let record = |call: InstructionValue| {
        let argument = |position| call.get_operand(position)?.value();
        let variable = argument(0).filter(|value| value.is_pointer_value())?.into_pointer_value();
        let text = module.get_global(variable.get_name().to_str().ok()?)?.get_initializer()?;
        let text = text.is_array_value().then(|| text.into_array_value())?;
        let name = NameRef::of(text.is_const_string().then(|| text.as_const_string())??);
        Some(DataRecord {
            name,
            hash: integer(argument(1)?)?,
            counters: integer(argument(2)?)? as u32,
        })
    };
    let names =
        ["llvm.instrprof.increment", "llvm.instrprof.increment.step", "llvm.instrprof.cover"];
    let uses = names.iter().filter_map(|name| module.get_function(name)).flat_map(|intrinsic| {
        let first = intrinsic.as_global_value().as_pointer_value().get_first_use();
        std::iter::successors(first, |previous| previous.get_next_use())
    });
    let calls = uses.filter_map(|found| match found.get_user() {
        AnyValueEnum::InstructionValue(call) => Some(call),
        _ => None,
    });
    crate::program::distinct(calls.filter_map(record))
}
