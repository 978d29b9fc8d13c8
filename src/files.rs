//! Reading inputs without copying them, and writing outputs whole or not at all.

use std::fs::{self, File};
use std::io::{self, BufWriter, Read, Write};
use std::ops::{Deref, Range};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::Arc;

use crate::error::{Error, Result};

/// What cannot be mapped is held in memory, and a device may have no end.
const MAX_STREAM_BYTES: u64 = 1_000_000_000;

/// Shared, immutable bytes: a mapped file, a buffer, or a part of either.
#[derive(Clone)]
pub struct Bytes {
    owner: Arc<dyn AsRef<[u8]> + Send + Sync>,
    range: Range<usize>,
}

impl Bytes {
    /// Maps a regular file; reads anything else, such as a pipe, up to a limit. `-` is stdin.
    pub fn open(path: &Path) -> Result<Self> {
        let open = || {
            let file =
                File::open(if path == Path::new("-") { Path::new("/dev/stdin") } else { path })?;
            if !file.metadata()?.is_file() {
                let mut buffer = Vec::new();
                if (&file).take(MAX_STREAM_BYTES).read_to_end(&mut buffer)? as u64
                    == MAX_STREAM_BYTES
                {
                    return Err(io::Error::other(
                        "it reaches the limit of 1 GB for a pipe; save it as a file first",
                    ));
                }
                return Ok(Self::new(buffer));
            }
            // SAFETY: the mapping is read-only, and like any linker we rely on inputs not being
            // rewritten while we read them. Our own outputs replace files by renaming.
            unsafe { memmap2::Mmap::map(&file) }.map(Self::new)
        };
        open().map_err(|error| Error::io(path, error))
    }

    pub fn new(owner: impl AsRef<[u8]> + Send + Sync + 'static) -> Self {
        let range = 0..owner.as_ref().len();
        Self { owner: Arc::new(owner), range }
    }

    /// The `size` bytes at `offset`, if there are that many.
    pub fn part(&self, offset: u64, size: u64) -> Option<Self> {
        let start = self.range.start.checked_add(offset.try_into().ok()?)?;
        let end = start.checked_add(size.try_into().ok()?)?;
        (end <= self.range.end).then(|| Self { owner: self.owner.clone(), range: start..end })
    }
}

impl Deref for Bytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &(*self.owner).as_ref()[self.range.clone()]
    }
}

impl std::fmt::Debug for Bytes {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} bytes", self.range.len())
    }
}

/// Text without the byte-order mark that some editors put first.
pub fn without_bom(text: &[u8]) -> &[u8] {
    text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text)
}

/// Refuses text whose lines end in CR alone, since it would be read as one line. Binary data passes:
/// it has a zero byte, or stops being UTF-8 in its magic number.
pub fn require_line_feeds(start: &[u8]) -> Result<()> {
    let line = start.trim_ascii_start().split(|&byte| byte == b'\n').next().unwrap_or_default();
    let text = line.utf8_chunks().next().map_or("", |chunk| chunk.valid());
    if text.trim_end().contains('\r') && !line.contains(&0) {
        return Err(Error::malformed("its lines end in CR alone")
            .advise("save it with LF or CRLF, as `tr '\\r' '\\n'` does"));
    }
    Ok(())
}

/// Replaces `path` with what `fill` writes. On any failure the earlier file stays as it was.
pub fn write_whole(path: &Path, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    let fill = |file: &File| {
        let mut out = BufWriter::with_capacity(1 << 16, file);
        fill(&mut out)?;
        out.flush()
    };
    let write = || {
        let existing = fs::metadata(path).ok();
        // A device or a pipe cannot be replaced, only written to.
        if existing.as_ref().is_some_and(|metadata| !metadata.is_file()) {
            return fill(&File::create(path)?);
        }
        // Resolving a symbolic link first keeps it a link.
        let target = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
        let permissions = existing.map_or(fs::Permissions::from_mode(0o666), |m| m.permissions());
        let temporary = tempfile::Builder::new()
            .prefix(".blockmark-")
            .permissions(permissions)
            .tempfile_in(target.parent().unwrap_or(&target))?;
        fill(temporary.as_file())?;
        temporary.persist(&target).map(drop).map_err(|failure| failure.error)
    };
    write().map_err(|error| Error::io(path, error))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failed_write_leaves_the_earlier_file_and_no_litter() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("out");
        write_whole(&path, |out| out.write_all(b"first")).unwrap();
        let error = write_whole(&path, |out| {
            out.write_all(&[0; 1 << 17])?;
            Err(io::ErrorKind::StorageFull.into())
        });
        assert_eq!(error.unwrap_err().file(), path.to_str());
        assert_eq!(&*Bytes::open(&path).unwrap(), b"first");
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
    }

    #[test]
    fn parts_stay_inside_their_parent() {
        let part = Bytes::new(b"abcdef").part(1, 3).unwrap();
        assert_eq!(&*part.part(1, 2).unwrap(), b"cd");
        assert!(part.part(1, 3).is_none());
        assert!(part.part(u64::MAX, 2).is_none());
    }
}
