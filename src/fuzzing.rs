//! The entry points of the targets in fuzz/. Any input may be refused, and none may crash.

use std::io::{Write, sink};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use crate::audit::{self, Baseline};
use crate::binary::Elf;
use crate::bisect::{Pattern, Subject};
use crate::check;
use crate::code::{self, Binary, Input, Ir};
use crate::files::Bytes;
use crate::llvm::profile_data::instrumented;
use crate::profile::file::ProfileFile;
use crate::profile::{attribute, compare, merge};
use crate::program::Program;
use crate::report;
use crate::verify;

/// The program that the seeds were made from.
static PROGRAM: LazyLock<PathBuf> =
    LazyLock::new(|| std::env::var_os("FUZZ_PROGRAM").expect("fuzz/run sets it").into());

fn with_file(data: &[u8], work: impl FnOnce(&Path)) {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(data).unwrap();
    work(file.path());
}

fn use_program(program: &Program) {
    report::table::text(&mut sink(), program).unwrap();
    report::table::propeller(&mut sink(), program).unwrap();
    let mut json = Vec::new();
    code::table::write(&mut json, program).unwrap();
    let again = code::table::read(&json).unwrap();
    assert!(verify::compare(program, &again, false).differences.is_empty());
    let _ = check::check_program(program, &again, &());
}

/// Sections, symbols, the address map, unwind tables and decoding.
pub fn elf(data: &[u8]) {
    let elf = Elf::parse(Bytes::new(data.to_vec()), Path::new("input"), "input".into());
    if let Ok(binary) = elf.and_then(|elf| Binary::new(elf, None, &())) {
        use_program(&binary.program(&()));
    }
}

/// An archive's members, with the bitcode and the instrumentation records in them.
pub fn archive(data: &[u8]) {
    static PROFILE: LazyLock<instrumented::InstrumentedProfile> =
        LazyLock::new(|| instrumented::read(b"main\n1\n1\n1\n").unwrap());
    // A thin archive names other files, and IR is for LLVM to read.
    if !data.starts_with(&object::archive::MAGIC) {
        return;
    }
    with_file(data, |path| {
        let inputs = code::open_all(&[path.to_owned()], &code::LoadOptions::default(), &());
        for input in inputs.unwrap_or_default() {
            if let Input::Elf(elf) = &input {
                let _ = Ir::embedded_in(elf);
                let _ = check::instrumented::check(&PROFILE, &[input], &());
            }
        }
    });
}

/// Line tables and inline stacks, as the audit reads them.
pub fn dwarf(data: &[u8]) {
    if !data.starts_with(&object::elf::ELFMAG) {
        return;
    }
    with_file(data, |path| {
        if let Ok(audit) = audit::audit(&[path.to_owned()], &audit::Options::default(), &()) {
            report::audit::sarif(&mut sink(), &audit, &[]).unwrap();
        }
    });
}

/// A hash table or a lock.
pub fn table(data: &[u8]) {
    if let Ok(program) = code::table::read(data) {
        use_program(&program);
    }
}

/// A profile file, whose checksums are not checked in this build.
pub fn profile(data: &[u8]) {
    let file = ProfileFile::parse(Bytes::new(data.to_vec()), "input".into());
    let Ok(profile) = file.and_then(|file| file.load()) else { return };
    profile.write(&mut sink()).unwrap();
    let _ = check::check_profile(&profile, &profile.program, &());
    if let Ok(comparison) = compare::compare(&profile, &profile) {
        report::diff::text(&mut sink(), &comparison, 10).unwrap();
    }
    with_file(data, |path| drop(merge::merge(&vec![merge::Input::plain(path); 2], true, &())));
}

/// A list of profiles to merge.
pub fn list(data: &[u8]) {
    with_file(data, |path| drop(merge::Input::read_list(path)));
}

/// A recording of any kind, through to a profile.
pub fn recording(data: &[u8]) {
    static BINARY: LazyLock<Binary> = LazyLock::new(|| Binary::open(&*PROGRAM, None, &()).unwrap());
    with_file(data, |path| {
        if let Ok(profile) = attribute::attribute(&BINARY, &[path], &()) {
            let mut bytes = Vec::new();
            profile.write(&mut bytes).unwrap();
            ProfileFile::parse(Bytes::new(bytes), "output".into()).unwrap().load().unwrap();
        }
    });
}

/// An exact recording with its checksum put right.
pub fn exact_recording(data: &[u8]) {
    if let Some((header, body)) = data.split_at_checked(16) {
        recording(&[&header[..12], &crc32fast::hash(body).to_le_bytes(), body].concat());
    }
}

/// A pattern of the bisect protocol.
pub fn pattern(data: &[u8]) {
    if let Ok(pattern) = String::from_utf8_lossy(data).parse::<Pattern>() {
        let decisions = Subject::read(b"v1\nf a\nc 0\nc 1\nf b\nc 0\n", &()).unwrap().decisions;
        decisions.select(&pattern);
        report::bisect::markers(&mut sink(), &decisions, &pattern).unwrap();
    }
}

/// Text that follows a first line which names its format, and so keeps it from LLVM's readers.
pub fn text_profile(first_line: &str, data: &[u8]) {
    let profile = [first_line.as_bytes(), b"\n", data].concat();
    if instrumented::is_instrumented(&profile) {
        return;
    }
    let Ok(subject) = Subject::read(&profile, &()) else { return };
    for pattern in ["y", "n", "0", "1"] {
        subject.write(&subject.decisions.select(&pattern.parse().unwrap())).unwrap();
    }
}

/// A baseline, applied to the program's audit.
pub fn baseline(data: &[u8]) {
    with_file(data, |path| {
        if let Ok(baseline) = Baseline::open(path) {
            let options = audit::Options { baseline: Some(&baseline), ..Default::default() };
            audit::audit(std::slice::from_ref(&PROGRAM), &options, &()).unwrap();
        }
    });
}
