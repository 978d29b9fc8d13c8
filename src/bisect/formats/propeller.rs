//! Propeller's profiles (`-fbasic-block-sections=list=`), which have no summary.
//!
//! A function's decision covers its first cluster, its counts and its hashes. Each further
//! cluster, each cloned path and each prefetch target is a decision of its own.

use std::collections::HashMap;

use super::{Format, bad_line};
use crate::bisect::decision::{Claim, DecisionIndex, Decisions};
use crate::bisect::id::Id;
use crate::error::Result;
use crate::llvm::profile_data::Action;

/// Whether a first line is a version, or a function in the format that had no version yet.
pub fn starts(line: &str) -> bool {
    line.starts_with('!') || line.strip_prefix('v').is_some_and(|n| n.parse::<u32>().is_ok())
}

pub struct Propeller {
    has_version: bool,
    functions: Vec<Function>,
}

struct Function {
    decision: DecisionIndex,
    /// The `m` and `f` lines.
    heading: String,
    lines: Vec<Line>,
}

struct Line {
    decision: DecisionIndex,
    kind: char,
    values: String,
}

/// A function as it is in the file.
#[derive(Default)]
struct Record<'a> {
    module: Option<&'a str>,
    names: &'a str,
    lines: Vec<(char, String)>,
}

fn parse(text: &str) -> Result<(bool, Vec<Record<'_>>)> {
    let (mut has_version, mut module) = (false, None);
    let mut records: Vec<Record> = Vec::new();
    for (index, line) in text.lines().enumerate() {
        let (kind, values) = match line.chars().next() {
            None | Some('#' | '@') => continue,
            Some('!') if has_version => ('!', ""),
            Some('!') => line.strip_prefix("!!").map_or(('f', &line[1..]), |blocks| ('c', blocks)),
            Some(kind) if has_version || kind == 'v' => (kind, line[kind.len_utf8()..].trim()),
            Some(_) => return Err(bad_line(index, line, "`!` or, as the first line, `v1`")),
        };
        let is_numbers = values.chars().all(|c| c.is_ascii_hexdigit() || " .,:".contains(c))
            && !values.is_empty();
        match (kind, records.last_mut()) {
            ('v', None) if values == "1" && !has_version => has_version = true,
            ('v', None) => return Err(bad_line(index, line, "version 1, once")),
            ('m', _) => module = Some(values),
            ('f', _) if !values.is_empty() => {
                records.push(Record { module: module.take(), names: values, lines: Vec::new() });
            }
            ('c' | 'p' | 'g' | 'h' | 't', Some(record)) if is_numbers => {
                let values = values.split_whitespace().collect::<Vec<_>>().join(" ");
                record.lines.push((kind, values.to_ascii_lowercase()));
            }
            ('c' | 'p' | 'g' | 'h' | 't', Some(_)) => {
                return Err(bad_line(index, line, "a list of blocks"));
            }
            (_, None) => return Err(bad_line(index, line, "a function")),
            _ => return Err(bad_line(index, line, "one of m, f, c, p, g, h and t")),
        }
    }
    Ok((has_version, records))
}

impl Propeller {
    pub fn read(text: &str, decisions: &mut Decisions) -> Result<Self> {
        let (has_version, mut records) = parse(text)?;
        records.sort_by_key(|record| (record.names, record.module));
        let mut functions = Vec::new();
        for Record { module, names, lines } in records {
            let name = names.split([' ', '/']).next().unwrap_or(names);
            let module_name = module.or(names.split_once(" M=").map(|(_, module)| module));
            let position = Id::BASIS.frame(module_name.unwrap_or(""), 0, 0).frame(name, 0, 0);
            let first_cluster = lines.iter().position(|(kind, _)| *kind == 'c');
            let blocks = first_cluster.map(|at| lines[at].1.clone()).unwrap_or_default();
            let claim = Claim::Layout { function: name.to_owned(), blocks };
            let decision = decisions.push(None, position, "", None, claim);
            let line = |(at, (kind, values)): (usize, (char, String))| {
                let claim = match kind {
                    'c' if Some(at) != first_cluster => Claim::Cluster { blocks: values.clone() },
                    'p' => Claim::ClonePath { blocks: values.clone() },
                    't' => Claim::Prefetch { site: values.clone() },
                    _ => return Line { decision, kind, values },
                };
                let decision = decisions.push(Some(decision), position, &values, None, claim);
                Line { decision, kind, values }
            };
            let lines = lines.into_iter().enumerate().map(line).collect();
            let heading = match module {
                _ if !has_version => format!("!{names}\n"),
                Some(module) => format!("m {module}\nf {names}\n"),
                None => format!("f {names}\n"),
            };
            functions.push(Function { decision, heading, lines });
        }
        Ok(Self { has_version, functions })
    }
}

/// What each clone, such as `3.2`, is called once some paths are dropped, or none if it goes with
/// them. A block's clones are numbered in the order of the paths that make them.
fn rename_clones(function: &Function, actions: &[Action]) -> HashMap<String, Option<String>> {
    let mut made: HashMap<&str, (u32, u32)> = HashMap::new();
    let mut names = HashMap::new();
    for path in function.lines.iter().filter(|line| line.kind == 'p') {
        let stays = actions[path.decision] != Action::Drop;
        for block in path.values.split(' ').skip(1) {
            let (before, after) = made.entry(block).or_default();
            *before += 1;
            *after += u32::from(stays);
            names.insert(format!("{block}.{before}"), stays.then(|| format!("{block}.{after}")));
        }
    }
    names
}

/// Renames a value of the form `block`, `block,call` or `block:count,successor:count,...`.
fn rename(value: &str, clones: &HashMap<String, Option<String>>) -> Option<String> {
    let mut items = value.split(',').map(|item| {
        let (block, count) = item.split_at(item.find(':').unwrap_or(item.len()));
        clones.get(block).map_or(Some(item.to_owned()), |name| Some(name.clone()? + count))
    });
    let first = items.next()??;
    Some(items.flatten().fold(first, |value, item| value + "," + &item))
}

impl Format for Propeller {
    fn write(&self, actions: &[Action]) -> Result<Vec<u8>> {
        let mut text = String::from(if self.has_version { "v1\n" } else { "" });
        let stays = |decision: DecisionIndex| actions[decision] != Action::Drop;
        for function in self.functions.iter().filter(|function| stays(function.decision)) {
            text += &function.heading;
            let clones = rename_clones(function, actions);
            for line in function.lines.iter().filter(|line| stays(line.decision)) {
                let values: Vec<_> =
                    line.values.split(' ').filter_map(|value| rename(value, &clones)).collect();
                match values.join(" ") {
                    values if values.is_empty() => {}
                    values if self.has_version => text += &format!("{} {values}\n", line.kind),
                    values => text += &format!("!!{values}\n"),
                }
            }
        }
        Ok(text.into_bytes())
    }

    fn extension(&self) -> &'static str {
        "txt"
    }
}
