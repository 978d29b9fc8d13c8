//! The inputs of a merge: `WEIGHT,PATH`, and lists of paths.
//!
//! A list has one input a line, as `PATH` or `WEIGHT,PATH`. Blank lines, lines that start with `#`
//! and the spaces around each field are ignored.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::error::{Error, Result};
use crate::files::{Bytes, require_line_feeds, without_bom};

/// A positive factor, in millionths.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Weight(pub(super) u64);

impl Weight {
    pub const ONE: Self = Self(1_000_000);

    fn new(factor: f64) -> Result<Self> {
        if (1e-6..=1e9).contains(&factor) {
            return Ok(Self((factor * Self::ONE.0 as f64).round() as u64));
        }
        Err(Error::usage(format_args!("the weight {factor} is out of range"))
            .advise("give a number from 0.000001 to 1000000000"))
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Input {
    pub path: PathBuf,
    pub weight: Weight,
}

impl Input {
    pub fn plain(path: impl Into<PathBuf>) -> Self {
        Self { path: path.into(), weight: Weight::ONE }
    }

    /// Parses `WEIGHT,PATH`. `None` if the text does not start with a number and a comma.
    pub fn weighted(text: &[u8]) -> Option<Result<Self>> {
        let comma = memchr::memchr(b',', text)?;
        let factor = str::from_utf8(&text[..comma]).ok()?.trim().parse().ok()?;
        let path = OsStr::from_bytes(text[comma + 1..].trim_ascii()).into();
        Some(Weight::new(factor).map(|weight| Self { path, weight }))
    }

    pub fn read_list(list: &Path) -> Result<Vec<Self>> {
        let bytes = Bytes::open(list)?;
        if bytes.contains(&0) {
            return Err(Error::malformed("this is not a list of paths in UTF-8")
                .in_file(list.display())
                .advise("write one path a line, and name a profile without the @"));
        }
        require_line_feeds(&bytes).map_err(|error| error.in_file(list.display()))?;
        let mut inputs = Vec::new();
        for (number, line) in (1..).zip(without_bom(&bytes).split(|&byte| byte == b'\n')) {
            let line = line.trim_ascii();
            if !line.is_empty() && !line.starts_with(b"#") {
                let input = Self::weighted(line)
                    .unwrap_or_else(|| Ok(Self::plain(OsStr::from_bytes(line))));
                inputs.push(
                    input.map_err(|error| {
                        error.in_file(format_args!("{}:{number}", list.display()))
                    })?,
                );
            }
        }
        if inputs.is_empty() {
            return Err(Error::usage("the list names no profile")
                .in_file(list.display())
                .advise("write one path a line"));
        }
        Ok(inputs)
    }
}
