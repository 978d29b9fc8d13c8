//! Audits IR by compiling it, and finds out how its calls and branches lost their locations.
//!
//! The rules see a plain compilation. The functions where they found a call or branch without a
//! line are then compiled three more times: with location picking, with it again in another
//! process, and with a tracer that notes the pass after which each location was gone.

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::examine::{Examined, Examiner, Part};
use super::subject::{Compiler, Dialect, Subject, frames};
use super::{Finding, Frame, Kind, Loss, LossKind, Rule};
use crate::code::Ir;
use crate::dwarf::Discriminators;
use crate::error::{Error, Result};
use crate::llvm::merged::{Compile, Compiled, Culprit, Mode};
use crate::llvm::{Generate, worker};
use crate::observer::Observer;
use crate::program::{Body, FileIndex, Location, Name, Scheme, ScopeIndex};

/// The scheme whose operand hashes the bodies get. Any that is the same in every process will do.
fn scheme(examiner: &Examiner) -> Result<Scheme> {
    match examiner.lookup.map(|lookup| lookup.scheme()) {
        None => Ok(Scheme::Stable),
        Some(scheme @ (Scheme::Stable | Scheme::StableCumulative)) => Ok(scheme),
        Some(_) => Err(Error::mismatch("it is IR, and the profile describes machine code")
            .advise("audit the binary, or carry the profile to the IR with `blockmark propagate`")),
    }
}

fn compile(ir: &Ir, examiner: &Examiner, mode: Mode, only: Option<&[Name]>) -> Result<Compiled> {
    let options = examiner.options;
    let job = Compile {
        generate: Generate::new(&ir.bytes, &options.load.codegen, scheme(examiner)?),
        passes: options.passes.clone(),
        fs_discriminators: options.fs_discriminators,
        mode,
        only: only.map(<[Name]>::to_vec),
    };
    // The later runs would only repeat the first one's warnings.
    let later = ProgressOnly(examiner.observer);
    worker::run(job, if mode == Mode::Plain { examiner.observer } else { &later })
}

struct ProgressOnly<'a>(&'a dyn Observer);

impl Observer for ProgressOnly<'_> {
    fn progress(&self, _: &str, done: u64, total: u64) {
        self.0.progress("tracing lost locations", done, total);
    }
}

pub fn examine(ir: &Ir, examiner: &Examiner) -> Result<Part> {
    let input = Name::from(&*ir.name);
    let Compiled { mut bodies, units, .. } = compile(ir, examiner, Mode::Plain, None)?;
    if bodies.is_empty() {
        return Ok(Part::default());
    } else if units.is_empty() {
        return Ok(Part::bare(input, bodies.len()));
    }
    bodies.retain(|body| examiner.selects(&body.name));
    bodies.par_iter_mut().for_each(settle_locations);

    let unit_of: FxHashMap<_, _> =
        units.iter().flat_map(|unit| unit.functions.iter().map(move |name| (name, unit))).collect();
    // Each unit is blamed in the first of its functions that is audited.
    let audited: FxHashSet<_> = bodies.iter().map(|body| &body.name).collect();
    let faulty = units.iter().filter(|unit| !unit.for_profiling);
    let blamed: FxHashSet<_> =
        faulty.filter_map(|unit| unit.functions.iter().find(|f| audited.contains(f))).collect();
    let scheme = scheme(examiner)?;
    let examine_function = |body: &Body| {
        let unit = unit_of.get(&body.name).copied().unwrap_or(&units[0]);
        let dialect = Dialect {
            compiler: Compiler::of(&unit.producer),
            discriminators: match examiner.options.fs_discriminators {
                true => Discriminators::FlowSensitive,
                false => Discriminators::Packed,
            },
            has_discriminators: unit.for_profiling,
            has_scopes: true,
        };
        let unit_fault = |subject: &Subject| {
            let (spot, _) = subject.code().next().filter(|_| blamed.contains(&body.name))?;
            Some((unit.name.clone(), spot))
        };
        examiner.examine(&input, body, (dialect, scheme), unit_fault)
    };
    let mut functions: Vec<_> = bodies.par_iter().map(examine_function).collect();
    if !examiner.is_second {
        trace_losses(ir, examiner, &bodies, &mut functions)?;
    }
    Ok(Part { functions, inputs_with_code: 1, ..Part::default() })
}

/// Gives instructions with no location the one that the line table would: line 0 at the top of a
/// block, or else that of the instruction before. A call or branch that would only borrow a real
/// line stays without, to be reported.
fn settle_locations(body: &mut Body) {
    let Some(root) = body.source.scopes.first() else { return };
    let line_zero =
        Location { scope: ScopeIndex(0), file: FileIndex(0), line: 0, column: 0, discriminator: 0 };
    let mut current = Location { line: root.decl_line, ..line_zero };
    for block in &body.blocks {
        for position in block.instructions.clone() {
            let instruction = &mut body.instructions[position as usize];
            let inherited = if position == block.instructions.start && position > 0 {
                line_zero
            } else {
                current
            };
            current = instruction.location.unwrap_or(inherited);
            if current.line == 0 || !(instruction.is_call() || instruction.is_branch()) {
                instruction.location = Some(current);
            }
        }
    }
}

fn is_loss(finding: &Finding) -> bool {
    matches!(finding.rule, Rule::LineZeroCall | Rule::LineZeroBranch | Rule::MissingLocation)
        && finding.site.kind != Kind::Instruction
}

fn trace_losses(
    ir: &Ir,
    examiner: &Examiner,
    bodies: &[Body],
    functions: &mut [Examined],
) -> Result<()> {
    let mut affected: Vec<_> = bodies.iter().zip(functions).collect();
    affected.retain(|(body, f)| !body.source.scopes.is_empty() && f.findings.iter().any(is_loss));
    if affected.is_empty() {
        return Ok(());
    }
    let names: Vec<_> = affected.iter().map(|(body, _)| body.name.clone()).collect();
    let rerun = |mode| compile(ir, examiner, mode, Some(&names));
    let (picked, (again, traced)) = rayon::join(
        || rerun(Mode::Picking),
        || rayon::join(|| rerun(Mode::Picking), || rerun(Mode::Tracing)),
    );
    let (picked, again, traced) = (picked?, again?, traced?);
    let runs = [&picked, &again, &traced]
        .map(|run| run.bodies.iter().map(|body| (&body.name, body)).collect::<FxHashMap<_, _>>());

    let mut untraced = 0;
    for (body, function) in affected {
        for finding in function.findings.iter_mut().filter(|finding| is_loss(finding)) {
            let position = finding.site.address.0 as u32;
            let stacks =
                runs.each_ref().map(|run| counterpart(body, position, run.get(&body.name)?));
            let [Some(kept), again, tagged] = stacks else {
                untraced += 1;
                continue;
            };
            let culprit = tagged.and_then(|stack| {
                stack.first().and_then(|frame| traced.culprit(frame.line, frame.column))
            });
            explain(finding, loss(kept, again, culprit));
        }
    }
    if untraced > 0 {
        examiner.observer.warn(&format!(
            "{}: location picking changed the code around {untraced} calls or branches, so they \
             could not be traced",
            ir.name
        ));
    }
    Ok(())
}

/// The inline stack of the same instruction in another compilation, if its block is the same.
fn counterpart(body: &Body, position: u32, other: &Body) -> Option<Vec<Frame>> {
    let ours =
        &body.blocks[body.blocks.partition_point(|block| block.instructions.end <= position)];
    let theirs = other.instructions_of(other.blocks.iter().find(|block| block.id == ours.id)?);
    let opcodes = body.instructions_of(ours).iter().map(|instruction| instruction.opcode);
    let offset = (position - ours.instructions.start) as usize;
    let is_same = opcodes.eq(theirs.iter().map(|instruction| instruction.opcode));
    is_same.then(|| frames(&other.source, theirs[offset].location))
}

fn loss(kept: Vec<Frame>, again: Option<Vec<Frame>>, culprit: Option<Culprit>) -> Loss {
    let (pass, unhelped) = match culprit {
        Some(Culprit::Input) => (None, LossKind::Earlier),
        Some(Culprit::Pass(pass)) => (Some(pass), LossKind::Dropped),
        None => (None, LossKind::Dropped),
    };
    if kept.first().is_none_or(|frame| frame.line == 0) {
        return Loss { how: unhelped, pass, kept: Vec::new(), repeatable: None };
    }
    let repeatable = Some(again.as_ref() == Some(&kept));
    Loss { how: LossKind::Merged, pass, kept, repeatable }
}

fn explain(finding: &mut Finding, loss: Loss) {
    let by = loss.pass.as_ref().map_or(String::new(), |pass| format!(" by {pass}"));
    finding.message += &match (loss.how, loss.kept.first()) {
        (LossKind::Earlier, _) => "; it had no line in the input".to_owned(),
        (_, None) => format!("; dropped{by}"),
        (_, Some(Frame { line, column, .. })) => {
            let doubt = if loss.repeatable == Some(true) { "" } else { " in one process only" };
            format!("; merged{by}, and picking keeps {line}:{column}{doubt}")
        }
    };
    finding.loss = Some(Box::new(loss));
}
