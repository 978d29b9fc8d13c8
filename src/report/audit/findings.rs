//! Findings as compiler diagnostics, with their source.

use std::io::{self, Write};
use std::path::Path;

use annotate_snippets::{AnnotationKind, Element, Group, Level, Origin, Renderer, Snippet};

use super::View;
use crate::audit::{Finding, Frame, Site};
use crate::report::sources::Sources;
use crate::report::text::{brief, count, printable};

/// How many members of a group, or lines near a finding, are shown.
const MAX_LISTED: usize = 4;

pub fn write(out: &mut dyn Write, findings: &[&Finding], view: &View) -> io::Result<()> {
    let renderer = if view.colours { Renderer::styled() } else { Renderer::plain() };
    let mut sources = Sources::default();
    for finding in findings {
        let level = if finding.fails(view.denied) { Level::ERROR } else { Level::WARNING };
        let title = level.primary_title(printable(&finding.message)).id(finding.rule.to_string());
        let snippets = marks(finding).into_iter().enumerate().map(|(position, (frame, label))| {
            let kind =
                if position == 0 { AnnotationKind::Primary } else { AnnotationKind::Context };
            snippet(&mut sources, frame, kind, label)
        });
        let notes = notes(finding).into_iter().map(|note| Level::NOTE.message(note));
        let group = Group::with_title(title).elements(snippets).elements(notes);
        writeln!(out, "\n{}", renderer.render(&[group]))?;
    }
    Ok(())
}

/// The places in the source to point at.
fn marks(finding: &Finding) -> Vec<(&Frame, &'static str)> {
    let mut marks = Vec::new();
    let kept = finding.loss.as_ref().and_then(|loss| loss.kept.first());
    marks.extend(kept.map(|frame| (frame, "location picking keeps this")));
    marks.extend(finding.site.location.first().map(|frame| (frame, "")));
    marks.extend(finding.members.iter().filter_map(|m| m.location.first()).map(|f| (f, "")));
    let second = finding.second.as_ref().and_then(|site| site.location.first());
    marks.extend(second.map(|frame| (frame, "in the second build")));
    if kept.is_none() {
        marks.extend(finding.nearby.iter().map(|frame| (frame, "the last real line before it")));
    }
    marks.retain(|(frame, _)| frame.line != 0);
    marks.dedup_by_key(|(frame, _)| (frame.line, frame.column));
    if marks.is_empty() {
        marks.extend(finding.place().map(|frame| (frame, "in the code inlined here")));
    }
    marks.truncate(MAX_LISTED);
    marks
}

fn notes(finding: &Finding) -> Vec<String> {
    let site = &finding.site;
    let section = finding.section.as_ref().map_or(String::new(), |name| format!("{name}+"));
    let place = format!("{section}{} in {}", site.address, finding.input);
    let mut notes = vec![format!("in `{}`, at {}", brief(&finding.function), printable(&place))];
    for pair in site.location.windows(2) {
        let [callee, caller] = [&pair[0], &pair[1]].map(|frame| brief(&frame.function));
        notes.push(format!("`{callee}` is inlined into `{caller}` at {}", position(&pair[1])));
    }
    if let Some(frame) = site.location.first().filter(|_| !finding.members.is_empty()) {
        let member = |member: &Site| match member.count {
            Some(runs) => format!("{} (ran {})", member.address, count(runs)),
            None => member.address.to_string(),
        };
        let mut members: Vec<_> = finding.members.iter().collect();
        members.sort_by_key(|member| std::cmp::Reverse(member.count));
        let listed: Vec<_> = members.into_iter().take(MAX_LISTED).map(member).collect();
        notes.push(format!(
            "line offset {}, discriminator {}: {}{}",
            frame.offset,
            frame.discriminator,
            listed.join(", "),
            more(finding.members.len())
        ));
    }
    if finding.nearby.len() > MAX_LISTED {
        notes.push(format!("{} more lines lead here", finding.nearby.len() - MAX_LISTED));
    }
    if let Some(runs) = site.count {
        let disagree = finding.counts_disagree == Some(true);
        let verdict = if disagree { ", and the counts disagree" } else { "" };
        notes.push(format!("execution count {}{verdict}", count(runs)));
    }
    notes
}

fn more(total: usize) -> String {
    if total > MAX_LISTED { format!(" and {} more", total - MAX_LISTED) } else { String::new() }
}

fn position(frame: &Frame) -> String {
    format!("{}:{}:{}", printable(&short_path(&frame.file)), frame.line, frame.column)
}

/// A path from the current folder, if it is under it.
fn short_path(file: &str) -> String {
    let here = std::env::current_dir().ok().filter(|here| here.parent().is_some());
    let relative = here.and_then(|here| Path::new(file).strip_prefix(here).ok());
    relative.unwrap_or(Path::new(file)).display().to_string()
}

/// The line with its column marked, or just the position if the source is not at hand.
fn snippet(
    sources: &mut Sources,
    frame: &Frame,
    kind: AnnotationKind,
    label: &'static str,
) -> Element<'static> {
    let path = printable(&short_path(&frame.file)).into_owned();
    let (line, column) = (frame.line as usize, frame.column as usize);
    let Some(text) =
        sources.line(&frame.file, frame.line).filter(|text| column.max(1) <= text.len())
    else {
        return match label {
            "" => Origin::path(path).line(line).char_column(column).into(),
            _ => Level::NOTE.message(format!("{label}: {}", position(frame))).into(),
        };
    };
    let indent = text.len() - text.trim_ascii_start().len();
    let start = column.checked_sub(1).unwrap_or(indent);
    let text = String::from_utf8_lossy(text).replace(|c: char| c.is_control() && c != '\t', " ");
    let start = text.floor_char_boundary(start);
    let word = text[start..].find(|c: char| !c.is_alphanumeric() && c != '_');
    let end = text.ceil_char_boundary(word.map_or(text.len(), |length| start + length.max(1)));
    let mark = kind.span(start..end).label(Some(label).filter(|label| !label.is_empty()));
    Snippet::source(text).line_start(line).path(path).annotation(mark).into()
}
