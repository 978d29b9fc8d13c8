//! The source files that debug info names, read as they are now.

use std::path::{Path, PathBuf};
use std::str::FromStr;

use rustc_hash::FxHashMap;

use crate::files::{Bytes, without_bom};
use crate::program::Name;

/// Where the files that were compiled under one folder are now.
#[derive(Clone, Debug)]
pub struct Remapping {
    from: PathBuf,
    to: PathBuf,
}

impl FromStr for Remapping {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (from, to) = text.split_once('=').ok_or("expected two folders, as in /build=.")?;
        Ok(Self { from: from.into(), to: to.into() })
    }
}

/// Source files, with where each of their lines ends.
#[derive(Default)]
pub struct Sources {
    remappings: Vec<Remapping>,
    files: FxHashMap<Name, Option<(Bytes, Vec<usize>)>>,
}

impl Sources {
    pub fn new(remappings: &[Remapping]) -> Self {
        Self { remappings: remappings.to_vec(), ..Self::default() }
    }

    /// A line's bytes without trailing space, if the file is at hand and has that line.
    pub fn line(&mut self, file: &Name, line: u32) -> Option<&[u8]> {
        let read = || {
            let path = Path::new(&**file);
            let moved = |map: &Remapping| Some(map.to.join(path.strip_prefix(&map.from).ok()?));
            let path = self.remappings.iter().find_map(moved).unwrap_or_else(|| path.into());
            // Debug info can name anything, and a device or a pipe might never end.
            let text = Bytes::open(Some(&path).filter(|path| path.is_file())?).ok()?;
            // C compilers end a line at CR alone too.
            let ends = memchr::memchr2_iter(b'\n', b'\r', &text);
            let ends = ends.filter(|&end| !text[end..].starts_with(b"\r\n"));
            let last = (!matches!(text.last(), Some(b'\n' | b'\r'))).then_some(text.len());
            let ends = ends.chain(last).collect();
            Some((text, ends))
        };
        let (text, ends) = self.files.entry(file.clone()).or_insert_with(read).as_ref()?;
        let index = (line as usize).checked_sub(1)?;
        let text = &text[..*ends.get(index)?];
        let text = index.checked_sub(1).map_or(without_bom(text), |last| &text[ends[last] + 1..]);
        Some(text.trim_ascii_end())
    }

    /// A line as text to show: tabs expanded, other control characters blanked, and not too long.
    pub fn text(&mut self, file: &Name, line: u32) -> Option<String> {
        const TAB: usize = 4;
        const MAX_COLUMNS: usize = 240;
        let bytes = self.line(file, line)?;
        let (mut text, mut column) = (String::new(), 0);
        for character in String::from_utf8_lossy(&bytes[..bytes.len().min(8 * MAX_COLUMNS)]).chars()
        {
            if column >= MAX_COLUMNS {
                text.push('…');
                break;
            }
            let width = if character == '\t' { TAB - column % TAB } else { 1 };
            let shown = if character.is_control() { ' ' } else { character };
            text.extend(std::iter::repeat_n(shown, width));
            column += width;
        }
        Some(text)
    }

    /// What to tell the user if some of the files that were asked for could not be read.
    pub fn complaint(&self) -> Option<String> {
        let missing = self.files.iter().filter(|(_, text)| text.is_none()).map(|(file, _)| file);
        Some(format!(
            "{} of {} cannot be read, such as {}; if the source has moved, give --source-map OLD=NEW",
            missing.clone().count(),
            super::text::plural(self.files.len(), "source file"),
            missing.min()?
        ))
    }
}

/// The last part of a path.
pub fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_reads_alike_however_it_was_saved() {
        let folder = tempfile::tempdir().unwrap();
        let map = format!("/gone={}", folder.path().display()).parse().unwrap();
        let mut sources = Sources::new(&[map]);
        for (name, text) in
            [("unix", "a\tb\n\nc\n"), ("windows", "\u{feff}a\tb \r\n\r\nc"), ("mac", "a\tb\r\rc\r")]
        {
            std::fs::write(folder.path().join(name), text).unwrap();
            let file = format!("/gone/{name}").into();
            let lines = [0, 1, 2, 3, 4].map(|line| sources.text(&file, line));
            let expected = [None, Some("a   b"), Some(""), Some("c"), None];
            assert_eq!(lines.each_ref().map(Option::as_deref), expected);
        }
        assert_eq!(sources.complaint(), None);
        assert_eq!(sources.text(&"/gone".into(), 1), None);
        assert!(sources.complaint().unwrap().starts_with("1 of 4 source files"));
    }
}
