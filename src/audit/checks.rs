//! The rules that look at one function of one build.

use rustc_hash::FxHashMap;

use super::subject::{Key, Spot, Subject, kinds, main_kind};
use super::{Collision, Finding, Kind, Rule, Site, Status, flow};
use crate::program::{Location, demangle};

/// A call or branch.
#[derive(Clone, Copy)]
pub struct Verdict {
    pub spot: Spot,
    pub kind: Kind,
    pub status: Status,
}

/// Judges every call and branch, and applies every rule but those about units and other builds.
pub fn check(subject: &Subject) -> (Vec<Verdict>, Vec<Finding>) {
    let mut verdicts = Vec::new();
    let mut findings = Vec::new();
    for (spot, instruction) in subject.code() {
        for kind in kinds(instruction) {
            let status = match instruction.location {
                None => Status::Missing,
                Some(Location { line: 0, .. }) => Status::LineZero,
                Some(at) if wrapping_frame(subject, at).is_some() => Status::Wrapped,
                Some(_) => Status::Distinct,
            };
            if status == Status::LineZero {
                findings.push(line_zero(subject, spot, kind));
            }
            verdicts.push(Verdict { spot, kind, status });
        }
    }
    missing_locations(subject, &mut findings);
    if subject.dialect.has_scopes {
        shared_locations(subject, &mut verdicts, &mut findings);
        wrapping_offsets(subject, &mut findings);
        unanchored_blocks(subject, &mut findings);
    }
    (verdicts, findings)
}

/// As in "tail call to `free`".
pub fn describe(site: &Site) -> String {
    match &site.callee {
        Some(callee) if site.kind.is_call() => {
            format!("{} to `{}`", site.kind.noun(), demangle(callee))
        }
        _ => site.kind.noun().to_owned(),
    }
}

fn line_zero(subject: &Subject, spot: Spot, kind: Kind) -> Finding {
    let site = subject.site(spot, kind);
    let (rule, cost) = match kind {
        _ if kind.is_indirect_call() => (Rule::LineZeroCall, "it cannot be promoted"),
        _ if kind.is_call() => (Rule::LineZeroCall, "its count is lost"),
        _ => (Rule::LineZeroBranch, "its count is lost"),
    };
    let message = format!("{} is on line 0, so {cost}", describe(&site));
    Finding { nearby: subject.nearby(spot), ..subject.finding(rule, site, message) }
}

/// One finding for each stretch of instructions with no location.
fn missing_locations(subject: &Subject, findings: &mut Vec<Finding>) {
    let mut code = subject.code().peekable();
    while let Some((spot, first)) = code.find(|(_, instruction)| instruction.location.is_none()) {
        let rest = std::iter::from_fn(|| code.next_if(|(_, next)| next.location.is_none()));
        let site = subject.site(spot, main_kind(first));
        let message = match rest.count() {
            0 => format!("{} has no location", describe(&site)),
            more => format!("{} instructions in a row have no location", more + 1),
        };
        let finding = subject.finding(Rule::MissingLocation, site, message);
        findings.push(Finding { nearby: subject.nearby(spot), ..finding });
    }
}

fn shared_locations(subject: &Subject, verdicts: &mut [Verdict], findings: &mut Vec<Finding>) {
    // Calls or branches with one base discriminator are neighbours, and so are those with one key.
    let mut placed = Vec::with_capacity(verdicts.len());
    for (position, verdict) in verdicts.iter().enumerate() {
        if let Some(at) = subject.at(verdict.spot).location.filter(|at| at.line != 0) {
            let key = subject.key(at);
            let base = subject.dialect.discriminators.base(at.discriminator);
            let family = (verdict.kind.is_call(), Key { discriminator: base, ..key });
            placed.push((family, key.discriminator, position, at));
        }
    }
    placed.sort_unstable();
    for family in placed.chunk_by(|a, b| a.0 == b.0).filter(|family| family.len() > 1) {
        for group in family.chunk_by(|a, b| a.1 == b.1) {
            let locations: Vec<_> = group.iter().map(|member| member.3).collect();
            let accounted = are_accounted_for(subject, &locations);
            for &(_, _, position, _) in group {
                let status = &mut verdicts[position].status;
                if !accounted {
                    *status = Status::Shared;
                } else if *status == Status::Distinct {
                    *status = Status::AccountedCopy;
                }
            }
            if !accounted {
                let members = group.iter().map(|member| verdicts[member.2]);
                findings.push(shared(subject, members.map(|m| subject.site(m.spot, m.kind))));
            }
        }
    }
}

/// Whether instructions with one key are copies that their duplication factors stand for.
///
/// An unrolled loop can have a remainder loop, so each factor covers its own copies, and one more
/// copy may have no factor.
fn are_accounted_for(subject: &Subject, locations: &[Location]) -> bool {
    let factor =
        |at: &Location| subject.dialect.discriminators.duplication_factor(at.discriminator);
    let mut factors: Vec<_> = locations.iter().map(factor).collect();
    factors.sort_unstable();
    locations.iter().all(|at| (at.line, at.column) == (locations[0].line, locations[0].column))
        && factors.chunk_by(u32::eq).all(|copies| copies.len() <= copies[0] as usize)
}

fn shared(subject: &Subject, members: impl Iterator<Item = Site>) -> Finding {
    let members: Vec<_> = members.collect();
    let first = &members[0];
    fn origin(site: &Site) -> impl Iterator<Item = (u32, u32)> {
        site.location.iter().map(|frame| (frame.line, frame.column))
    }
    let is_copy = |site: &Site| site.callee == first.callee && origin(site).eq(origin(first));
    let (rule, noun) = if first.kind.is_call() {
        (Rule::SharedCallLocation, "calls")
    } else {
        (Rule::SharedBranchLocation, "branches")
    };
    let (collision, message) = if members.iter().all(is_copy) {
        let message =
            format!("{} {noun} made from one expression share its location", members.len());
        (Collision::Duplicated, message)
    } else {
        let message = format!("{} {noun} on one line share a discriminator", members.len());
        (Collision::SameLine, message)
    };
    let counts: Option<Vec<_>> = members.iter().map(|member| member.count).collect();
    let count = counts.as_ref().map(|counts| counts.iter().copied().fold(0, u64::saturating_add));
    let finding = subject.finding(rule, Site { count, ..first.clone() }, message);
    let counts_disagree = counts.as_deref().map(disagree);
    Finding { members, collision: Some(collision), counts_disagree, ..finding }
}

/// Whether counts differ by over a tenth, and by over three standard deviations of sampling.
fn disagree(counts: &[u64]) -> bool {
    let counts = counts.iter().map(|&count| count as f64);
    let (least, most) = counts.fold((f64::MAX, 0.0), |(l, m), c| (c.min(l), c.max(m)));
    most - least > (most / 10.0).max(3.0 * (most + least).sqrt())
}

/// The innermost level of a location's stack whose line does not fit in an offset.
fn wrapping_frame(subject: &Subject, location: Location) -> Option<Location> {
    let source = &subject.body.source;
    let wraps = |at: &Location| at.line.wrapping_sub(source.scopes[at.scope].decl_line) > 0xffff;
    // An instruction's own line 0 is another rule's business.
    let mut stack = source.stack(location).skip(usize::from(location.line == 0));
    stack.find(|at| subject.dialect.has_scopes && wraps(at))
}

/// One finding for each function or inlined copy, and each file that gives it such lines.
fn wrapping_offsets(subject: &Subject, findings: &mut Vec<Finding>) {
    let source = &subject.body.source;
    let mut hottest = FxHashMap::<_, (Spot, Location)>::default();
    let mut previous = None;
    for (spot, instruction) in subject.code() {
        let Some(location) = instruction.location else { continue };
        let run = Some((spot.block, location.scope, location.line));
        if std::mem::replace(&mut previous, run) != run
            && let Some(at) = wrapping_frame(subject, location)
        {
            let kept = hottest.entry((subject.key(at).context, at.file, at.line == 0));
            let kept = kept.or_insert((spot, at));
            if subject.count(spot) > subject.count(kept.0) {
                *kept = (spot, at);
            }
        }
    }
    let mut found: Vec<_> = hottest.into_values().collect();
    found.sort_unstable();
    for (spot, at) in found {
        let scope = &source.scopes[at.scope];
        let (function, start) = (demangle(&scope.function), scope.decl_line);
        let offset = subject.key(at).offset;
        let fault = match at.line {
            0 => format!("code is inlined into `{function}` at a call on line 0"),
            line if line < start => {
                format!("line {line} is before `{function}`, which starts on line {start}")
            }
            line => format!("line {line} is over 65,535 lines after the start of `{function}`"),
        };
        let site = subject.site(spot, main_kind(subject.at(spot)));
        let message = format!("{fault}, so its offset wraps to {offset}");
        findings.push(subject.finding(Rule::LineBeforeFunction, site, message));
    }
}

fn unanchored_blocks(subject: &Subject, findings: &mut Vec<Finding>) {
    let blocks = &subject.body.blocks;
    let mut anchored = vec![false; blocks.len()];
    let mut uses = Vec::with_capacity(subject.body.instructions.len());
    for (spot, instruction) in subject.code() {
        match instruction.location {
            // Already reported, as a missing location.
            None => anchored[spot.block] = true,
            Some(Location { line: 0, .. }) => {}
            Some(at) if subject.dialect.discriminators.duplication_factor(at.discriminator) > 1 => {
                anchored[spot.block] = true;
            }
            Some(at) => uses.push((subject.key(at), spot.block)),
        }
    }
    uses.dedup();
    let mut owners = FxHashMap::with_capacity_and_hasher(uses.len(), Default::default());
    for (key, block) in uses {
        let owner = owners.entry(key).or_insert(Some(block));
        *owner = owner.filter(|&owner| owner == block);
    }
    owners.into_values().flatten().for_each(|block| anchored[block] = true);

    for block in flow::unrecoverable(blocks, &anchored) {
        let Some((first, _)) = subject.code_of(block).next() else { continue };
        let placed = subject.code_of(block).find(|(_, i)| i.location.is_some_and(|l| l.line != 0));
        let (spot, nearby, fault) = match placed {
            Some((spot, _)) => (spot, Vec::new(), "shares all of its locations with other blocks"),
            None => (first, subject.nearby(first), "is wholly on line 0"),
        };
        let address = subject.body.shown(subject.at(first).address);
        let site = Site { address, callee: None, ..subject.site(spot, Kind::Instruction) };
        let message = format!("block {fault}, and its count cannot be recovered");
        findings.push(Finding { nearby, ..subject.finding(Rule::UnanchoredBlock, site, message) });
    }
}

/// An instruction that shows the function's unit to lack `-fdebug-info-for-profiling`, given that
/// the unit has no discriminators. DWARF does not record the flag, and not all code needs any.
pub fn want_of_discriminators(subject: &Subject) -> Option<Spot> {
    let source = &subject.body.source;
    let placed = || subject.code().filter_map(|(spot, i)| Some((spot, i, i.location?)));
    let placed = || placed().filter(|(_, _, at)| at.line != 0);
    let mut sites = FxHashMap::default();
    for (spot, instruction, at) in placed() {
        // -gline-tables-only leaves declaration lines out unless the flag is given.
        if at.scope.0 == 0 && source.scopes[at.scope].decl_line == 0 {
            return Some(spot);
        }
        if instruction.is_call() || instruction.is_branch() {
            sites.entry((at.scope, at.file, at.line)).or_insert((spot, at.column));
        }
    }
    // The flag gives a line a new discriminator in each block, and for each call.
    placed().find_map(|(spot, instruction, at)| {
        let &(site, column) = sites.get(&(at.scope, at.file, at.line))?;
        let two_calls = instruction.is_call() && subject.at(site).is_call();
        (at.column != column && (spot.block != site.block || two_calls)).then_some(site)
    })
}

#[cfg(test)]
mod tests {
    use super::disagree;

    #[test]
    fn counts_disagree_only_beyond_noise_and_a_tenth() {
        assert!(disagree(&[1000, 900, 10]));
        assert!(!disagree(&[4, 0]));
        assert!(!disagree(&[1_000_000, 950_000]));
        assert!(!disagree(&[0, 0]));
    }
}
