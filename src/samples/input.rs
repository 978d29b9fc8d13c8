//! A recording's bytes, without holding more of them in memory than is being worked on.

use std::fs::File;
use std::io::{self, Read, Write};
use std::ops::Deref;
use std::os::fd::AsFd;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};

use memmap2::{Mmap, UncheckedAdvice};

use crate::error::{Error, Result};

/// All of a file.
pub struct Whole {
    map: Mmap,
    /// Up to where its pages have been given back.
    released: AtomicUsize,
}

impl Whole {
    fn map(file: &File) -> io::Result<Self> {
        // SAFETY: the mapping is read-only, and we rely on inputs not being rewritten as we read.
        unsafe { Mmap::map(file) }.map(|map| Self { map, released: AtomicUsize::new(0) })
    }

    /// Takes what lies well before `offset` out of the resident set. It stays readable.
    pub fn release_before(&self, offset: usize) {
        // The kernel maps up to 2 MiB around a page that is touched, so nearer ones would return.
        const STEP: usize = 4 << 20;
        let end = (offset.min(self.len()) / STEP).saturating_sub(1) * STEP;
        let start = self.released.swap(end, Ordering::Relaxed);
        if start < end {
            // SAFETY: the pages of a shared, read-only mapping come back from the file unchanged.
            // Failure only leaves them resident.
            let _ = unsafe {
                self.map.unchecked_advise_range(UncheckedAdvice::DontNeed, start, end - start)
            };
        }
    }
}

impl Deref for Whole {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.map
    }
}

/// A mapped file or a pipe, read from front to back.
pub struct Input {
    source: Source,
    /// How much of the map or the buffer has been consumed.
    consumed: usize,
}

enum Source {
    Mapped(Whole),
    Piped { pipe: File, buffer: Vec<u8> },
}

impl Input {
    pub fn open(path: &Path) -> Result<Self> {
        if path.is_dir() {
            return Err(Error::unsupported("this is a folder").advise(
                "give a recording; `perf inject -i FOLDER -o FILE` joins that of `perf record --threads`",
            ));
        }
        let open = || {
            let file = if path == Path::new("-") {
                io::stdin().as_fd().try_clone_to_owned()?.into()
            } else {
                File::open(path)?
            };
            Self::new(file)
        };
        open().map_err(|error| Error::io(path, error))
    }

    pub fn new(file: File) -> io::Result<Self> {
        let source = if file.metadata()?.is_file() {
            Source::Mapped(Whole::map(&file)?)
        } else {
            Source::Piped { pipe: file, buffer: Vec::new() }
        };
        Ok(Self { source, consumed: 0 })
    }

    /// The next `size` bytes, or fewer at the end.
    pub fn peek(&mut self, size: usize) -> Result<&[u8]> {
        if let Source::Piped { pipe, buffer } = &mut self.source
            && buffer.len() - self.consumed < size
        {
            buffer.drain(..std::mem::take(&mut self.consumed));
            let wanted = size - buffer.len();
            buffer.reserve_exact(wanted);
            pipe.take(wanted as u64).read_to_end(buffer).map_err(unreadable)?;
        }
        Ok(self.peeked(size))
    }

    /// What `peek` returned.
    pub fn peeked(&self, size: usize) -> &[u8] {
        let rest = match &self.source {
            Source::Mapped(whole) => &whole[self.consumed..],
            Source::Piped { buffer, .. } => &buffer[self.consumed..],
        };
        &rest[..size.min(rest.len())]
    }

    pub fn consume(&mut self, size: usize) {
        self.consumed += size;
    }

    /// Takes what has been consumed out of the resident set.
    pub fn release_consumed(&self) {
        if let Source::Mapped(whole) = &self.source {
            whole.release_before(self.consumed);
        }
    }

    /// The size in bytes, unless it is a pipe.
    pub fn size(&self) -> Option<u64> {
        match &self.source {
            Source::Mapped(whole) => Some(whole.len() as u64),
            Source::Piped { .. } => None,
        }
    }

    /// All of an input that has been peeked only once. A pipe is copied to a temporary file.
    pub fn into_whole(self) -> Result<Whole> {
        let (mut pipe, buffer) = match self.source {
            Source::Mapped(whole) => return Ok(whole),
            Source::Piped { pipe, buffer } => (pipe, buffer),
        };
        let mut spool = || {
            let mut file = tempfile::tempfile()?;
            file.write_all(&buffer)?;
            io::copy(&mut pipe, &mut file)?;
            Whole::map(&file)
        };
        spool().map_err(|error| {
            Error::io(&std::env::temp_dir(), error)
                .advise("set TMPDIR to a folder with room for the recording, or give it as a file")
        })
    }
}

fn unreadable(error: io::Error) -> Error {
    Error::io(Path::new("the pipe"), error)
}
