//! The results of earlier runs, from which an interrupted search resumes.
//!
//! The search is deterministic, so resuming is replaying: the n-th run of a trial profile gets
//! the n-th result that the journal has for those bytes.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::id::Id;
use super::process::Ending;
use crate::error::{Error, Result};
use crate::files::write_whole;

const FORMAT: &str = "blockmark-bisect-journal";
const VERSION: u32 = 1;

#[derive(Debug, Serialize, Deserialize)]
pub struct Journal {
    format: String,
    version: u32,
    /// The hash of the command, its folder and its timeout.
    command: String,
    /// The size and time of each argument that names a file which no run has changed, such as
    /// the script or a source file, by its position.
    inputs: BTreeMap<usize, String>,
    runs: Vec<Entry>,
}

#[derive(Debug, Serialize, Deserialize)]
struct Entry {
    /// The hash of the trial profile.
    profile: String,
    ending: Ending,
    #[serde(skip)]
    replayed: bool,
}

fn stamp(file: &OsString) -> Option<String> {
    let metadata = fs::metadata(file).ok().filter(fs::Metadata::is_file)?;
    Some(format!("{} {}.{:09}", metadata.len(), metadata.mtime(), metadata.mtime_nsec()))
}

impl Journal {
    pub fn new(command: &[OsString], folder: &Path, timeout: Option<Duration>) -> Self {
        let words = command.iter().map(OsString::as_os_str).chain([folder.as_os_str()]);
        let hash = words.fold(Id::BASIS, |hash, word| hash.bytes(word.as_bytes()).bytes([0]));
        let inputs = command.iter().enumerate().filter_map(|(at, word)| Some((at, stamp(word)?)));
        Self {
            format: FORMAT.to_owned(),
            version: VERSION,
            command: hash.number(timeout.map_or(0, |limit| limit.as_millis() as u64)).to_string(),
            inputs: inputs.collect(),
            runs: Vec::new(),
        }
    }

    /// Reads a journal, if there is one.
    pub fn open(path: &Path) -> Result<Option<Self>> {
        let bytes = match fs::read(path) {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => return Ok(None),
            bytes => bytes.map_err(|error| Error::io(path, error))?,
        };
        let error = match serde_json::from_slice::<Self>(&bytes) {
            Ok(journal) if journal.format == FORMAT && journal.version == VERSION => {
                return Ok(Some(journal));
            }
            Ok(_) => Error::unsupported("not a journal of this version of blockmark"),
            Err(cause) => Error::malformed(cause),
        };
        Err(error.in_file(path.display()).advise("start again with --fresh"))
    }

    /// Whether these results hold for the command that `new` describes.
    pub fn holds_for(&self, new: &Self) -> bool {
        self.command == new.command
            && self.inputs.iter().all(|(at, stamp)| new.inputs.get(at) == Some(stamp))
    }

    /// The next unused result for a profile, and its run's number.
    pub fn replay(&mut self, profile: Id) -> Option<(usize, Ending)> {
        let profile = profile.to_string();
        let at = self.runs.iter().position(|run| !run.replayed && run.profile == profile)?;
        self.runs[at].replayed = true;
        Some((at + 1, self.runs[at].ending))
    }

    pub fn next_number(&self) -> usize {
        self.runs.len() + 1
    }

    pub fn ending(&self, number: usize) -> Ending {
        self.runs[number - 1].ending
    }

    pub fn add(&mut self, profile: Id, ending: Ending, command: &[OsString]) {
        self.inputs
            .retain(|&at, earlier| command.get(at).and_then(stamp).as_ref() == Some(earlier));
        self.runs.push(Entry { profile: profile.to_string(), ending, replayed: true });
    }

    pub fn save(&self, path: &Path) -> Result<()> {
        write_whole(path, |out| Ok(serde_json::to_writer_pretty(out, self)?))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn version_1_still_opens_and_replays() {
        let root = Path::new(env!("CARGO_MANIFEST_DIR"));
        let path = root.join("llvm-tests/bisect/Inputs/journal-v1.json");
        let mut journal = Journal::open(&path).unwrap().unwrap();
        let command = ["make".into(), "check".into()];
        assert!(journal.holds_for(&Journal::new(&command, Path::new("/src"), None)));
        assert!(!journal.holds_for(&Journal::new(&command[..1], Path::new("/src"), None)));
        assert_eq!(journal.replay(Id(1)), Some((1, Ending::Signal(11))));
        assert_eq!(journal.replay(Id(1)), Some((3, Ending::Timeout)));
        assert_eq!(journal.replay(Id(1)), None);
        assert_eq!(journal.replay(Id(2)), Some((2, Ending::Exit(0))));
    }
}
