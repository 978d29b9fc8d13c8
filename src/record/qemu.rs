//! The emulating engine: runs the command under qemu-user with our plugin.

use std::ffi::{CStr, OsString};
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::ptr::NonNull;
use std::sync::atomic::Ordering::Relaxed;

use memmap2::{Advice, MmapRaw};
use object::{Object, ObjectSection, ObjectSymbol};

use super::arena::{ARENA_BYTES, Arena};
use super::mapped::Mappings;
use super::perf_data::Writer;
use super::sampler::Sampler;
use super::{Guest, Job, Outcome, Recorded, Sampling, child, diagnose, tally};
use crate::error::{Error, Result};
use crate::files::write_whole;
use crate::observer::Observer;

static PLUGIN: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/libplugin.so"));
pub(super) const ARENA_NAME: &CStr = c"blockmark-arena";

/// An emulator that can run a guest.
pub struct Qemu {
    program: PathBuf,
    api_version: i32,
    sysroot: Option<PathBuf>,
    guest: Guest,
}

impl Qemu {
    /// Checks `program`, or else the emulator on `PATH`, and that the guest's loader exists.
    pub fn find(guest: Guest, program: Option<PathBuf>, sysroot: Option<PathBuf>) -> Result<Self> {
        let program = program.unwrap_or_else(|| format!("qemu-{}", guest.architecture()).into());
        let remedy = "install a qemu-user that has plugins (Debian 12: apt install qemu-user), \
                      or name one with --qemu";
        let refuse = |cause: &str| Error::tool(cause).in_file(program.display()).advise(remedy);
        let ask = |option| match Command::new(&program).arg(option).stdin(Stdio::null()).output() {
            Ok(output) => Ok(String::from_utf8_lossy(&output.stdout).into_owned()),
            Err(error) => Err(refuse(&error.to_string())),
        };
        let api_version = api_version(&ask("-version")?).ok_or_else(|| refuse("not qemu-user"))?;
        if !ask("-h")?.contains("-plugin") {
            return Err(refuse("this QEMU was built without plugins, as static builds are"));
        }
        // QEMU ignores a sysroot that is not there, and needs an absolute one after a `chdir`.
        let sysroot = sysroot.map(|folder| {
            let unusable = |error| Error::io(&folder, error).advise("give --sysroot a folder");
            folder.read_dir().and_then(|_| folder.canonicalize()).map_err(unusable)
        });
        let qemu = Self { program, api_version, sysroot: sysroot.transpose()?, guest };
        qemu.check_loader()?;
        Ok(qemu)
    }

    fn check_loader(&self) -> Result<()> {
        let Some(loader) = &self.guest.loader else { return Ok(()) };
        let architecture = self.guest.architecture();
        // Where QEMU looks without being told.
        let usual = std::env::var_os("QEMU_LD_PREFIX")
            .unwrap_or_else(|| format!("/etc/qemu-binfmt/{architecture}").into());
        let root = self.sysroot.as_deref().unwrap_or(Path::new(&usual));
        if loader.exists() || root.join(loader.strip_prefix("/").unwrap_or(loader)).exists() {
            return Ok(());
        }
        Err(Error::mismatch(format_args!("its loader {} was not found", loader.display()))
            .in_file(self.guest.path.display())
            .advise(format_args!(
                "give the folder with its libraries, such as --sysroot /usr/{architecture}-linux-gnu"
            )))
    }

    /// Counts every taken branch and fall-through range.
    pub fn count(&self, job: &Job, observer: &dyn Observer) -> Result<Outcome> {
        job.spool_folder()?;
        let memory = Memory::new()?;
        let (arena, mut mappings) = (memory.arena(), Mappings::default());
        let status = self.run(&memory, observer, || {
            mappings.update(arena);
            false
        })?;
        let recording = tally::tally(arena, &mut mappings);
        diagnose::report(arena, &self.guest, &mappings, status, observer);
        write_whole(&job.output, |out| recording.write(out))?;
        let taken = recording.branches.iter().map(|branch| branch.count).sum();
        Ok(Outcome { status, recorded: Recorded::TakenBranches(taken) })
    }

    /// Writes branch stacks to a perf.data file.
    pub fn sample(
        &self,
        job: &Job,
        sampling: Sampling,
        observer: &dyn Observer,
    ) -> Result<Outcome> {
        let spool = tempfile::tempfile_in(job.spool_folder()?).map_err(|e| job.unwritable(e))?;
        let name = self.guest.path.file_name().unwrap_or_default().as_bytes();
        let mut sampler = Sampler::new(Writer::new(spool, sampling), name);
        let memory = Memory::new()?;
        let (arena, mut mappings) = (memory.arena(), Mappings::default());
        let header = arena.header();
        header.period.store(sampling.period, Relaxed);
        header.depth.store(sampling.depth, Relaxed);
        header.seed.store(sampling.seed, Relaxed);
        header.recorder.store(std::process::id(), Relaxed);

        let mut drained = Ok(false);
        let mut drain = || {
            if drained.is_ok() {
                drained = sampler.drain(arena, &mut mappings);
            }
            if drained.is_err() {
                // The command is not to blame for a full disk, so let it finish.
                header.recorder.store(0, Relaxed);
            }
            matches!(drained, Ok(true))
        };
        let status = self.run(&memory, observer, &mut drain)?;
        header.recorder.store(0, Relaxed);
        drain();
        drained.map_err(|error| job.unwritable(error))?;
        diagnose::report(arena, &self.guest, &mappings, status, observer);
        if sampler.samples == 0 {
            observer.warn("the run was too short for a sample; lower --period, or use --exact");
        }
        write_whole(&job.output, |out| sampler.writer.finish(self.guest.architecture(), out))?;
        Ok(Outcome { status, recorded: Recorded::Samples(sampler.samples) })
    }

    fn run(
        &self,
        memory: &Memory,
        observer: &dyn Observer,
        meanwhile: impl FnMut() -> bool + Send,
    ) -> Result<ExitStatus> {
        if let Some(script) = &self.guest.script {
            observer.warn(&format!(
                "{} is a script, so this records its interpreter {}; to record a program that it \
                 starts, put `blockmark record` inside the script",
                script.display(),
                self.guest.path.display()
            ));
        }
        let library = plugin_file(self.api_version).map_err(no_memory)?;
        let [arena, library] = [&memory.file, &library].map(AsRawFd::as_raw_fd);
        let mut command = Command::new(&self.program);
        command.arg("-plugin");
        command.arg(format!("/proc/self/fd/{library},arena={arena},library={library}"));
        // The same random bytes and addresses in each run, since hash tables branch on them.
        command.args(["-seed", "1"]);
        // SAFETY: these system calls are safe between fork and exec.
        unsafe {
            command.pre_exec(move || {
                libc::personality((libc::personality(!0) | libc::ADDR_NO_RANDOMIZE) as _);
                for descriptor in [arena, library] {
                    libc::fcntl(descriptor, libc::F_SETFD, 0);
                }
                Ok(())
            })
        };
        command.args(self.sysroot.iter().flat_map(|folder| [Path::new("-L"), folder]));
        let (name, arguments): (&OsString, _) =
            (&self.guest.arguments[0], &self.guest.arguments[1..]);
        command.arg("-0").arg(name).arg("--").arg(&self.guest.path).args(arguments);
        let status =
            child::run(&mut command, meanwhile).map_err(|e| Error::io(&self.program, e))?;
        if memory.arena().header().threads.load(Relaxed) == 0 {
            return Err(Error::tool(format_args!("it ended before the program began ({status})"))
                .in_file(self.program.display())
                .advise("see its message above; QEMU 7.2 to 11.1 are supported"));
        }
        Ok(status)
    }
}

/// A plugin API version that the QEMU with this `-version` text accepts.
fn api_version(text: &str) -> Option<i32> {
    let (_, release) =
        text.split_once(" version ").filter(|(name, _)| name.starts_with("qemu-"))?;
    let mut numbers = release.split('.').map(str::parse::<u32>);
    Some(match (numbers.next()?.ok()?, numbers.next()?.ok()?) {
        (..9, _) => 1,
        (9 | 10, _) | (11, 0) => 2,
        _ => 7,
    })
}

/// The plugin, claiming `api_version`. Kept in memory, it needs no folder that allows executables.
fn plugin_file(api_version: i32) -> io::Result<File> {
    let version_offset = || {
        let library = object::File::parse(PLUGIN).ok()?;
        let symbol = library.dynamic_symbols().find(|s| s.name() == Ok("qemu_plugin_version"))?;
        let section = library.section_by_index(symbol.section_index()?).ok()?;
        Some(section.file_range()?.0 + symbol.address() - section.address())
    };
    let mut file = memory_file(c"blockmark-plugin")?;
    file.write_all(PLUGIN)?;
    file.write_all_at(
        &api_version.to_ne_bytes(),
        version_offset().expect("the plugin exports it"),
    )?;
    Ok(file)
}

fn memory_file(name: &CStr) -> io::Result<File> {
    // SAFETY: the name is a C string.
    match unsafe { libc::memfd_create(name.as_ptr(), libc::MFD_CLOEXEC) } {
        -1 => Err(io::Error::last_os_error()),
        // SAFETY: the descriptor is new, so nothing else owns it.
        descriptor => Ok(unsafe { File::from_raw_fd(descriptor) }),
    }
}

fn no_memory(error: io::Error) -> Error {
    Error::tool(format_args!("cannot share memory with QEMU: {error}"))
        .advise("allow 4 GiB more of address space and file size (ulimit -v, ulimit -f)")
}

/// Owns the arena.
struct Memory {
    file: File,
    map: MmapRaw,
}

impl Memory {
    fn new() -> Result<Self> {
        let create = || {
            let file = memory_file(ARENA_NAME)?;
            file.set_len(ARENA_BYTES as u64)?;
            let map = MmapRaw::map_raw(&file)?;
            map.advise(Advice::DontDump)?;
            Ok(Self { file, map })
        };
        create().map_err(no_memory)
    }

    fn arena(&self) -> Arena<'_> {
        // SAFETY: the mapping is never null, is of the right size, began as zeros and lives as
        // long as `self`.
        unsafe { Arena::new(NonNull::new_unchecked(self.map.as_mut_ptr())) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_release_gets_an_api_version_that_it_accepts() {
        for (text, expected) in [
            ("qemu-x86_64 version 7.2.22 (Debian 1:7.2+dfsg-7)\nCopyright", Some(1)),
            ("qemu-aarch64 version 8.2.2", Some(1)),
            ("qemu-aarch64 version 9.0.0", Some(2)),
            ("qemu-aarch64 version 11.0.3", Some(2)),
            ("qemu-aarch64 version 11.1.0", Some(7)),
            ("QEMU emulator version 9.0.0", None),
            ("", None),
        ] {
            assert_eq!(api_version(text), expected, "{text}");
        }
    }
}
