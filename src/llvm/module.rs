//! Loads IR and makes the target machine that `llc` would make for it.

use std::ffi::CString;
use std::sync::Once;

use inkwell::OptimizationLevel;
use inkwell::attributes::AttributeLoc;
use inkwell::context::Context;
use inkwell::memory_buffer::MemoryBuffer;
use inkwell::module::Module;
use inkwell::targets::{
    CodeModel, InitializationConfig, RelocMode, Target, TargetMachine, TargetTriple,
};
use serde::{Deserialize, Serialize};

use super::facts;
use crate::error::{Error, Result};

/// How IR becomes machine code. The default is `llc -O2` with the module's own relocation model.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, clap::Args)]
#[command(next_help_heading = "Code generation, for IR", about = None, long_about = None)]
#[non_exhaustive]
pub struct CodegenOptions {
    /// The code generator's optimisation level
    #[arg(short = 'O', value_name = "LEVEL", default_value_t = 2, value_parser = clap::value_parser!(u8).range(0..=3))]
    pub level: u8,
    /// The CPU of functions that name none, as for llc
    #[arg(long, value_name = "CPU")]
    pub mcpu: Option<String>,
    /// Features to add or remove, such as +avx2,-sse4a
    #[arg(long, value_name = "FEATURES", allow_hyphen_values = true)]
    pub mattr: Option<String>,
    /// The target, in place of the module's
    #[arg(long, alias = "mtriple")]
    pub triple: Option<String>,
    /// The relocation model, in place of the one that the module asks for
    #[arg(long, value_name = "MODEL")]
    pub relocation_model: Option<RelocationModel>,
}

impl Default for CodegenOptions {
    fn default() -> Self {
        Self { level: 2, mcpu: None, mattr: None, triple: None, relocation_model: None }
    }
}

/// How code refers to addresses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[non_exhaustive]
pub enum RelocationModel {
    /// At a fixed address
    Static,
    /// Position-independent
    Pic,
    /// Fixed code with relocatable references to other files
    DynamicNoPic,
}

/// Parses and verifies IR or bitcode, and sets it up for its target.
pub fn load<'c>(
    context: &'c Context,
    ir: &[u8],
    options: &CodegenOptions,
) -> Result<(Module<'c>, TargetMachine)> {
    let buffer = MemoryBuffer::create_from_memory_range_copy(ir, "");
    let module = context
        .create_module_from_ir(buffer)
        .map_err(|message| unreadable(ir, &message.to_string()))?;
    module.verify().map_err(|message| {
        Error::malformed(format_args!("invalid IR ({})", first_line(&message.to_string())))
            .advise("run `opt -passes=verify` on it for the details")
    })?;
    let machine = target_machine(&module, options)?;
    module.set_triple(&machine.get_triple());
    module.set_data_layout(&machine.get_target_data().get_data_layout());

    // A function's own features replace the machine's, so llc appends to them.
    if let Some(extra) = options.mattr.as_deref().filter(|features| !features.is_empty()) {
        for function in module.get_functions() {
            let Some(own) =
                function.get_string_attribute(AttributeLoc::Function, "target-features")
            else {
                continue;
            };
            let features = format!("{},{extra}", own.get_string_value().to_string_lossy());
            let features = context
                .create_string_attribute("target-features", features.trim_start_matches(','));
            function.add_attribute(AttributeLoc::Function, features);
        }
    }
    Ok((module, machine))
}

fn first_line(message: &str) -> &str {
    message.lines().next().unwrap_or_default().trim()
}

fn unreadable(ir: &[u8], message: &str) -> Error {
    let message = first_line(message);
    // Bitcode has NUL bytes, and no lines.
    let line = CString::new(ir).map_or(String::new(), |text| {
        // SAFETY: the text is alive and ends in NUL.
        format!("line {}: ", unsafe { facts::blockmark_syntax_error_line(text.as_ptr(), ir.len()) })
    });
    Error::malformed(format_args!(
        "LLVM {} cannot read this as IR ({line}{message})",
        super::version()
    ))
    .advise("check that it is whole, and that a compiler based on LLVM 22 or older wrote it")
}

fn target_machine(module: &Module<'_>, options: &CodegenOptions) -> Result<TargetMachine> {
    static TARGETS: Once = Once::new();
    TARGETS.call_once(|| Target::initialize_all(&InitializationConfig::default()));

    let triple =
        options.triple.as_deref().map_or_else(|| module.get_triple(), TargetTriple::create);
    let triple = if triple.as_str().is_empty() {
        TargetMachine::get_default_triple()
    } else {
        TargetMachine::normalize_triple(&triple)
    };
    let unknown = || {
        Error::unsupported(format_args!(
            "LLVM has no target for the triple {}",
            triple.as_str().to_string_lossy()
        ))
        .advise("give --triple; `llc --version` lists the targets")
    };
    let level = match options.level {
        0 => OptimizationLevel::None,
        1 => OptimizationLevel::Less,
        2 => OptimizationLevel::Default,
        _ => OptimizationLevel::Aggressive,
    };
    let relocation = match options.relocation_model {
        Some(RelocationModel::Static) => RelocMode::Static,
        Some(RelocationModel::Pic) => RelocMode::PIC,
        Some(RelocationModel::DynamicNoPic) => RelocMode::DynamicNoPic,
        // SAFETY: the module is alive.
        None if unsafe { facts::blockmark_is_pic(module.as_mut_ptr()) } => RelocMode::PIC,
        None => RelocMode::Default,
    };
    let (cpu, features) = match options.mcpu.as_deref() {
        Some("native") => (
            TargetMachine::get_host_cpu_name().to_string(),
            TargetMachine::get_host_cpu_features().to_string(),
        ),
        cpu => (cpu.unwrap_or_default().to_owned(), String::new()),
    };
    let features = [&features, options.mattr.as_deref().unwrap_or_default()].join(",");
    let target = Target::from_triple(&triple).map_err(|_| unknown())?;
    let machine = target.create_target_machine(
        &triple,
        &cpu,
        features.trim_matches(','),
        level,
        relocation,
        CodeModel::Default,
    );
    let machine = machine.ok_or_else(unknown)?;
    // SAFETY: the machine is alive.
    if !cpu.is_empty() && !unsafe { facts::blockmark_knows_cpu(machine.as_mut_ptr()) } {
        return Err(Error::usage(format_args!("its target has no CPU named {cpu}"))
            .advise("`llc -mcpu=help` lists them"));
    }
    Ok(machine)
}
