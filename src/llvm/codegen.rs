//! Runs LLVM's code generator on a module, with its functions shared among threads.
//!
//! Each thread loads its own copy and walks the functions in order. The first to reach a function
//! compiles it, and the others empty it, so the result does not depend on their number.

use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use inkwell::attributes::{Attribute, AttributeLoc};
use inkwell::context::Context;
use inkwell::module::Module;
use inkwell::targets::TargetMachine;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::facts::{self, OperandHash, Sink, Text};
use super::machine_ir::Builder;
use super::module::{self, CodegenOptions};
use super::worker::Job;
use crate::error::{Error, Result};
use crate::observer::Observer;
use crate::program::{Body, Name, Program, Scheme};

/// A thread is worth its own copy of the module only with about this much of it to compile.
const BYTES_PER_THREAD: usize = 256 << 10;
const MAX_THREADS: usize = 16;
/// LLVM recurses deeply on large functions.
pub const STACK_BYTES: usize = 64 << 20;

/// Generates code for a module.
#[derive(Serialize, Deserialize)]
pub struct Generate {
    /// IR or bitcode.
    pub ir: Vec<u8>,
    pub options: CodegenOptions,
    /// Which opcodes and operand hashes the bodies get.
    pub scheme: Scheme,
    /// Whether each block also gets the hash of LLVM's `MachineBlockHashInfo`, as its embedded one.
    pub with_llvm_hashes: bool,
    pub threads: usize,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Generated {
    pub triple: String,
    /// The machine IR, in the module's order.
    pub bodies: Vec<Body>,
    /// For `portable`, on a target whose machine code we decode: an object with an address map.
    pub object: Option<Vec<u8>>,
}

impl Generated {
    /// The machine IR as a program. `scheme` must be the job's.
    pub fn describe(self, scheme: Scheme) -> Program {
        let functions = self.bodies.into_par_iter().map(|body| body.describe(scheme)).collect();
        Program {
            scheme,
            triple: self.triple,
            llvm_version: Some(super::version()),
            build_id: None,
            functions,
        }
    }
}

impl Job for Generate {
    const NAME: &'static str = "generate";
    type Output = Generated;

    fn run(self, observer: &dyn Observer) -> Result<Generated> {
        let threads =
            self.threads.min(self.ir.len().div_ceil(BYTES_PER_THREAD)).clamp(1, MAX_THREADS);
        let claimed = AtomicUsize::new(0);
        let shares = thread::scope(|scope| {
            let (job, claimed) = (&self, &claimed);
            let spawn = |thread| {
                let work = move || job.share(thread == 0, claimed, observer);
                thread::Builder::new()
                    .stack_size(STACK_BYTES)
                    .spawn_scoped(scope, work)
                    .map_err(Error::tool)
            };
            let handles = (0..threads).map(spawn).collect::<Result<Vec<_>>>()?;
            let join = |handle: thread::ScopedJoinHandle<'_, _>| {
                handle.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
            };
            handles.into_iter().map(join).collect::<Result<Vec<Share>>>()
        })?;

        let mut generated = Generated::default();
        let mut bodies = Vec::new();
        for share in shares {
            generated.triple = share.triple;
            generated.object = generated.object.or(share.object);
            bodies.extend(share.bodies);
        }
        bodies.retain(|(_, body)| !body.blocks.is_empty());
        bodies.sort_by(|(a, first), (b, second)| (a, &first.name).cmp(&(b, &second.name)));
        // Several threads may have needed the same thunk.
        bodies.dedup_by(|(position, body), (_, earlier)| {
            *position == usize::MAX && body.name == earlier.name
        });
        generated.bodies = bodies.into_iter().map(|(_, body)| body).collect();
        Ok(generated)
    }
}

/// What one thread compiled.
#[derive(Default)]
struct Share {
    triple: String,
    /// With their positions in the module.
    bodies: Vec<(usize, Body)>,
    object: Option<Vec<u8>>,
}

struct Collector<'a> {
    job: &'a Generate,
    claimed: &'a AtomicUsize,
    observer: &'a dyn Observer,
    /// Each function's name, in the module's order.
    positions: rustc_hash::FxHashMap<Vec<u8>, usize>,
    unit: Name,
    current: Option<(usize, Builder)>,
    share: Share,
}

impl Generate {
    pub fn new(ir: &[u8], options: &CodegenOptions, scheme: Scheme) -> Self {
        let threads = rayon::current_num_threads();
        Self { ir: ir.to_vec(), options: options.clone(), scheme, with_llvm_hashes: false, threads }
    }

    fn share(&self, first: bool, claimed: &AtomicUsize, observer: &dyn Observer) -> Result<Share> {
        let context = Context::create();
        let (module, machine) = module::load(&context, &self.ir, &self.options)?;
        let triple = machine.get_triple().as_str().to_string_lossy().into_owned();
        let wants_object = self.scheme == Scheme::Portable && is_decodable(&triple);
        let share = Share { triple, ..Share::default() };
        if !first && (wants_object || may_outline(&module)) {
            return Ok(share);
        }
        let own_cpu = |function: inkwell::values::FunctionValue<'_>| {
            function.get_string_attribute(AttributeLoc::Function, "target-cpu").is_some()
        };
        if first && self.options.mcpu.is_some() && module.get_functions().any(own_cpu) {
            observer.warn("as with llc, --mcpu does not apply to functions with a target-cpu attribute; compile them with -march, or use --mattr");
        }

        let defined = module.get_functions().filter(|function| function.count_basic_blocks() > 0);
        let source = module.get_source_file_name().to_string_lossy();
        let mut collector = Collector {
            job: self,
            claimed,
            observer,
            positions: defined
                .enumerate()
                .map(|(position, f)| (f.get_name().to_bytes().to_vec(), position))
                .collect(),
            unit: Path::new(&*source).file_name().unwrap_or_default().to_string_lossy().into(),
            current: None,
            share,
        };
        collector.collect(&machine, &module, wants_object)?;
        Ok(collector.share)
    }
}

fn is_decodable(triple: &str) -> bool {
    let elf = !["apple", "darwin", "windows", "uefi", "x32", "ilp32"]
        .iter()
        .any(|other| triple.contains(other));
    elf && (triple.starts_with("x86_64-") || triple.starts_with("aarch64-"))
}

/// The machine outliner compares all `minsize` functions, so one thread must see them all.
pub fn may_outline(module: &Module<'_>) -> bool {
    let minsize = Attribute::get_named_enum_kind_id("minsize");
    module.get_functions().any(|function| {
        function.count_basic_blocks() > 0
            && function.get_enum_attribute(AttributeLoc::Function, minsize).is_some()
    })
}

impl Collector<'_> {
    fn collect(
        &mut self,
        machine: &TargetMachine,
        module: &Module<'_>,
        wants_object: bool,
    ) -> Result<()> {
        let mut sink = Sink {
            operands: match self.job.scheme {
                Scheme::Stable | Scheme::StableCumulative => OperandHash::Stable,
                Scheme::Llvm22 => OperandHash::Llvm22,
                Scheme::Portable => OperandHash::None,
            },
            wants_llvm_hash: self.job.with_llvm_hashes,
            claim: Self::claim,
            on_function: Self::on_function,
            on_block: Self::on_block,
            on_instruction: Self::on_instruction,
            on_object: wants_object.then_some(Self::on_object),
            context: self,
        };
        // SAFETY: the machine and module are alive and belong to this thread, and `Sink` has the
        // layout that the shim expects. The shim keeps no pointer after it returns.
        if !unsafe {
            facts::blockmark_generate(
                machine.as_mut_ptr(),
                module.as_mut_ptr(),
                (&raw mut sink).cast(),
            )
        } {
            return Err(Error::unsupported(format_args!(
                "LLVM cannot generate machine code for {}",
                self.share.triple
            ))
            .advise("give another --triple"));
        }
        self.finish_function();
        self.share.bodies.iter().try_for_each(|(_, body)| body.source.check_depth(&body.name))
    }

    extern "C" fn claim(&mut self, position: usize) -> bool {
        let ours = self.claimed.fetch_max(position + 1, Ordering::Relaxed) <= position;
        if ours {
            self.observer.progress(
                "generating code",
                position as u64 + 1,
                self.positions.len() as u64,
            );
        }
        ours
    }

    extern "C" fn on_function(&mut self, name: Text, local: bool) {
        self.finish_function();
        // What the code generator itself adds, such as thunks, goes last.
        let position = self.positions.get(name.bytes()).copied().unwrap_or(usize::MAX);
        let name = name.lossy();
        // A leading \x01 only tells LLVM not to mangle the rest.
        let name = if name.is_empty() { "__unnamed" } else { name.trim_start_matches('\u{1}') };
        let by_name = self.job.scheme == Scheme::Portable;
        self.current =
            Some((position, Builder::new(name.into(), local.then(|| self.unit.clone()), by_name)));
    }

    extern "C" fn on_block(&mut self, block: &facts::Block) {
        if let Some((_, builder)) = &mut self.current {
            builder.add_block(block, self.job.with_llvm_hashes);
        }
    }

    extern "C" fn on_instruction(&mut self, instruction: &facts::Instruction) {
        if let Some((_, builder)) = &mut self.current {
            builder.add_instruction(instruction);
        }
    }

    extern "C" fn on_object(&mut self, object: Text) {
        self.share.object = Some(object.bytes().to_vec());
    }

    fn finish_function(&mut self) {
        self.share
            .bodies
            .extend(self.current.take().map(|(position, builder)| (position, builder.finish())));
    }
}
