//! What a page's functions share: strings, and excerpts of source files.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::model::{File, FileNumber, Stretch, Text};
use crate::program::Name;
use crate::report::sources::Sources;
use crate::report::text::printable;

/// How many lines are kept on each side of one with code. `script/source.js` shows as many.
const CONTEXT: u32 = 3;

#[derive(Default)]
pub struct Tables {
    strings: FxHashMap<String, Text>,
    numbers: FxHashMap<Name, FileNumber>,
    files: Vec<Excerpt>,
}

struct Excerpt {
    path: Name,
    lines: BTreeSet<u32>,
    /// Which builds name it.
    sides: [bool; 2],
}

impl Tables {
    pub fn text(&mut self, text: &str) -> Text {
        let next = self.strings.len().into();
        let known = self.strings.get(text).copied();
        known.unwrap_or_else(|| *self.strings.entry(text.into()).or_insert(next))
    }

    /// Notes that the page shows a line of a file, for one of the builds.
    pub fn line(&mut self, path: &Name, line: u32, side: usize) -> FileNumber {
        let number = *self.numbers.entry(path.clone()).or_insert_with(|| {
            let excerpt = Excerpt { path: path.clone(), lines: BTreeSet::new(), sides: [false; 2] };
            self.files.push(excerpt);
            (self.files.len() - 1).into()
        });
        let excerpt = &mut self.files[usize::from(number)];
        excerpt.lines.extend(Some(line).filter(|&line| line != 0));
        excerpt.sides[side] = true;
        number
    }

    /// Reads the lines that were noted, and gives the files and all strings.
    pub fn finish(mut self, mut sources: Option<&mut Sources>) -> (Vec<File>, Vec<String>) {
        let mut files = Vec::new();
        for Excerpt { path, lines, sides } in std::mem::take(&mut self.files) {
            let mut stretches: Vec<Stretch> = Vec::new();
            let near = |line: u32| line.saturating_sub(CONTEXT)..=line.saturating_add(CONTEXT);
            for line in lines.into_iter().flat_map(near).collect::<BTreeSet<_>>() {
                let Some(text) = sources.as_mut().and_then(|sources| sources.text(&path, line))
                else {
                    continue;
                };
                let text = self.text(&text);
                match stretches.last_mut() {
                    Some(last) if last.first + last.lines.len() as u32 == line => {
                        last.lines.push(text)
                    }
                    _ => stretches.push(Stretch { first: line, lines: vec![text] }),
                }
            }
            let path = printable(&path).into();
            files.push(File { path, shared: sides == [true; 2], stretches });
        }
        let mut strings: Vec<_> = self.strings.into_iter().collect();
        strings.sort_unstable_by_key(|&(_, text)| text);
        (files, strings.into_iter().map(|(string, _)| string).collect())
    }
}
