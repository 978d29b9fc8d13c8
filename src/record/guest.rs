//! Finds the ELF file that a command starts. The kernel would do this; QEMU does not.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use object::read::elf::{ElfFile64, FileHeader, ProgramHeader};
use object::{LittleEndian, elf};

use crate::binary::Machine;
use crate::error::{Error, Result};
use crate::files::Bytes;

/// How many scripts may name a script as their interpreter, as in Linux.
const MAX_SCRIPTS: usize = 4;

/// The program that a command starts.
pub struct Guest {
    pub(super) path: PathBuf,
    /// With the program's own name first.
    pub(super) arguments: Vec<OsString>,
    pub(super) machine: Machine,
    /// The dynamic loader that it asks for.
    pub(super) loader: Option<PathBuf>,
    /// The script that the command named, if `path` is only its interpreter.
    pub(super) script: Option<PathBuf>,
}

impl Guest {
    pub fn find(command: &[OsString]) -> Result<Self> {
        let mut arguments = command.to_vec();
        let mut path = executable(&command[0])?;
        let mut script = None;
        for _ in 0..=MAX_SCRIPTS {
            let bytes = Bytes::open(&path)?;
            let Some(rest) = bytes.strip_prefix(b"#!") else {
                let (machine, loader) = inspect(&bytes).map_err(|e| e.in_file(path.display()))?;
                return Ok(Self { path, arguments, machine, loader, script });
            };
            let line = rest.split(|&byte| byte == b'\n').next().unwrap_or_default().trim_ascii();
            let words = line.splitn(2, u8::is_ascii_whitespace);
            let words = words.map(|word| OsStr::from_bytes(word.trim_ascii()).to_owned());
            arguments.splice(..1, words.chain([path.clone().into()]));
            script.get_or_insert(path);
            path = executable(&arguments[0])?;
        }
        let error = Error::unsupported("its chain of `#!` lines is too long");
        Err(error.in_file(command[0].display()).advise("name the real program"))
    }

    /// Whether this machine's processor can run it.
    pub fn is_native(&self) -> bool {
        self.architecture() == std::env::consts::ARCH
    }

    /// As QEMU, perf and Rust all spell it.
    pub(super) fn architecture(&self) -> &'static str {
        match self.machine {
            Machine::X86_64 => "x86_64",
            Machine::AArch64 => "aarch64",
        }
    }
}

/// The file that a shell would run for `name`.
fn executable(name: &OsStr) -> Result<PathBuf> {
    let runs = |path: &Path| {
        path.metadata().map(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
    };
    let refuse = |cause, remedy| Error::usage(cause).in_file(name.display()).advise(remedy);
    if name.as_bytes().contains(&b'/') {
        return match runs(name.as_ref()) {
            Ok(true) => Ok(name.into()),
            Ok(false) => Err(refuse("not an executable file", "name a program, or `chmod +x` it")),
            Err(error) => Err(Error::io(name.as_ref(), error).advise("check the command")),
        };
    }
    let folders = std::env::var_os("PATH").unwrap_or_else(|| "/usr/bin:/bin".into());
    std::env::split_paths(&folders)
        .map(|folder| folder.join(name))
        .find(|path| runs(path).unwrap_or(false))
        .ok_or_else(|| refuse("command not found", "give its path, such as ./NAME"))
}

fn inspect(bytes: &[u8]) -> Result<(Machine, Option<PathBuf>)> {
    let refuse = || {
        Error::unsupported("not a complete x86-64 or AArch64 Linux executable, nor a `#!` script")
            .advise("name a linked 64-bit program")
    };
    let file = ElfFile64::<LittleEndian>::parse(bytes).map_err(|_| refuse())?;
    let machine = match file.elf_header().e_machine(LittleEndian) {
        _ if file.elf_program_headers().is_empty() => return Err(refuse()),
        elf::EM_X86_64 => Machine::X86_64,
        elf::EM_AARCH64 => Machine::AArch64,
        _ => return Err(refuse()),
    };
    let mut segments = file.elf_program_headers().iter();
    let loader = segments.find_map(|segment| segment.interpreter(LittleEndian, bytes).ok()?);
    Ok((machine, loader.map(|path| OsStr::from_bytes(path).into())))
}
