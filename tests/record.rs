//! `blockmark record` against the counts that sources imply, and against readers of perf.data.

#[path = "record/recording.rs"]
mod recording;
pub mod support;

use std::collections::BTreeSet;
use std::fs;
use std::io::{BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use recording::Recording;
use support::{Run, blockmark, corpus, llvm, lua_workload, root, scratch};

const X86_64: &str = "gcc";
const AARCH64: &str = "aarch64-linux-gnu-gcc";
/// The calls that every mode of flow.c begins with.
const INNER: u64 = 30 * 29 / 2;

struct Program {
    folder: tempfile::TempDir,
    path: PathBuf,
    compiler: &'static str,
}

impl Program {
    fn build(compiler: &'static str, flags: &[&str]) -> Self {
        let folder = scratch();
        let path = folder.path().join("flow é,1");
        let source = root().join("tests/record/flow.c");
        Command::new(compiler).arg(source).args(flags).arg("-o").arg(&path).succeeds();
        Self { folder, path, compiler }
    }

    fn output(&self) -> PathBuf {
        self.folder.path().join("out")
    }

    fn record(&self, option: &str, mode: &str) -> Command {
        let mut command = blockmark();
        command.current_dir(self.folder.path()).args(["record", "--engine=qemu", option, "-oout"]);
        if self.compiler == AARCH64 {
            command.arg("--sysroot=/usr/aarch64-linux-gnu");
        }
        command.arg("--").arg(&self.path).arg(mode);
        command
    }
}

fn perf_script(file: &Path, fields: &str) -> String {
    let mut perf = Command::new("perf");
    perf.args(["script", "--show-mmap-events", "-F", fields, "-i"]).arg(file).succeeds()
}

fn total(boundaries: &[((u64, u64), u64)]) -> u64 {
    boundaries.iter().map(|boundary| boundary.1).sum()
}

#[test]
fn loops_switches_and_recursion_count_as_written_however_linked() {
    for compiler in [X86_64, AARCH64] {
        for flags in [&["-pie"][..], &["-no-pie"], &["-static", "-DSTATIC"]] {
            let program = Program::build(compiler, flags);
            program.record("--exact", "plain").succeeds();
            let exact = Recording::open(&program.output());
            let calls = ["inner", "choose", "case0", "case1", "case3", "other", "fib"]
                .map(|name| exact.calls(&program.path, name));
            assert_eq!(calls, [INNER, 700, 100, 200, 300, 200, 1973], "{compiler} {flags:?}");
            assert_eq!([total(&exact.starts), total(&exact.stops)], [1, 1]);

            let returns_to_itself = u64::from(compiler == X86_64);
            assert_eq!(exact.calls(&program.path, "returner"), 1 + returns_to_itself);

            let straight = exact.extent(&program.path, "straight");
            let ranges = exact.ranges.iter().filter(|range| straight.contains(&range.0));
            assert_eq!(ranges.map(|range| range.2).collect::<Vec<_>>(), [9, 9]);

            let first = fs::read(program.output()).unwrap();
            program.record("--exact", "plain").succeeds();
            assert!(first == fs::read(program.output()).unwrap());
        }
    }
}

#[test]
fn threads_forks_signals_and_libraries_count_as_written() {
    for compiler in [X86_64, AARCH64] {
        let program = Program::build(compiler, &[]);
        let path = &program.path;
        let stderr = program.record("--exact", "tasks").exits(0).stderr;
        assert!(!stderr.contains("warning"), "a failed exec loses nothing: {stderr}");
        let exact = Recording::open(&program.output());
        let calls = ["inner", "in_thread", "in_child"].map(|name| exact.calls(path, name));
        assert_eq!(calls, [INNER, 4 * 50_000, 3 * 20_000]);
        assert_eq!(total(&exact.starts), 1 + 4 + 3);

        let printed = program.record("--exact", "signals").succeeds();
        let [calls, ticks] = [0, 1].map(|n| printed.split(' ').nth(n).unwrap().parse().unwrap());
        let exact = Recording::open(&program.output());
        assert_eq!(exact.calls(path, "inner") - INNER, calls);
        let handlers = ["in_handler", "on_escape", "on_fault", "on_tick"];
        assert_eq!(handlers.map(|name| exact.deliveries(path, name)), [5, 1, 1, ticks]);
        assert_eq!(handlers.map(|name| exact.calls(path, name)), [5, 0, 0, 0]);
        assert_eq!(total(&exact.starts), 1 + 7 + ticks, "interrupted ranges go on");

        let library = Program::build(compiler, &["-shared", "-fPIC", "-Wl,--build-id=0xfeedc0de"]);
        program.record("--exact", "library").arg(&library.path).succeeds();
        assert_eq!(Recording::open(&program.output()).calls(&library.path, "in_thread"), 10_000);
        program.record("--period=101", "library").arg(&library.path).succeeds();
        assert!(perf_script(&program.output(), "ip").contains("<feedc0de>]: r-xp"));
    }
}

#[test]
fn each_thread_and_process_has_its_own_stack() {
    let program = Program::build(X86_64, &[]);
    program.record("--period=997", "tasks").succeeds();
    let text = perf_script(&program.output(), "tid,ip,brstacksym");
    let tasks_in = |function| {
        let lines = text.lines().filter(|line| line.contains(function));
        lines.map(|line| line.split_whitespace().next()).collect::<BTreeSet<_>>()
    };
    let (threads, children) = (tasks_in("in_thread+"), tasks_in("in_child+"));
    assert_eq!([threads.len(), children.len()], [4, 3]);
    assert!(threads.is_disjoint(&children));
}

#[test]
fn a_crash_or_an_interrupt_leaves_a_valid_file() {
    let program = Program::build(X86_64, &[]);
    for option in ["--exact", "--period=101"] {
        let check = || match option {
            "--exact" => {
                assert_eq!(Recording::open(&program.output()).calls(&program.path, "inner"), INNER);
            }
            _ => assert!(perf_script(&program.output(), "ip,brstacksym").contains("/inner+0x0/")),
        };
        program.record(option, "crash").exits(128 + libc::SIGSEGV);
        check();
        fs::remove_file(program.output()).unwrap();
        let mut spin = program.record(option, "spin");
        // SAFETY: `signal` may be called between fork and exec.
        unsafe {
            // Tests run as a shell's background job inherit SIGINT as ignored.
            spin.pre_exec(|| {
                libc::signal(libc::SIGINT, libc::SIG_DFL);
                Ok(())
            });
        }
        let mut child = spin.stdout(Stdio::piped()).spawn().unwrap();
        BufReader::new(child.stdout.take().unwrap()).read_line(&mut String::new()).unwrap();
        // SAFETY: `kill` takes no pointers.
        unsafe { libc::kill(child.id() as i32, libc::SIGINT) };
        assert_eq!(child.wait().unwrap().code(), Some(128 + libc::SIGINT));
        check();
    }
}

#[test]
fn perf_profgen_and_bolt_read_a_recording_of_lua() {
    let folder = scratch();
    let lua = corpus("lua-5.4.7", "O2").join("program");
    let [data, profile, fdata] = ["perf.data", "prof", "fdata"].map(|n| folder.path().join(n));
    let mut record = blockmark();
    record.args(["record", "--engine=qemu", "-o"]).arg(&data).arg(&lua).args(lua_workload(1));
    let stderr = record.exits(0).stderr.replace(',', "");
    let samples: usize = stderr.split(' ').nth(1).unwrap().parse().unwrap();
    assert!(samples > 1000);

    let text = perf_script(&data, "ip,brstack");
    let depths: Vec<_> = text.lines().map(|line| line.matches("/P/").count()).collect();
    assert!(depths.iter().filter(|&&depth| depth == 32).count() >= samples - 1);
    for name in ["/program", "/libc.so.6", "/libm.so.6", "/ld-linux-x86-64.so.2"] {
        assert!(text.lines().any(|line| line.contains(">]: r-xp") && line.ends_with(name)));
    }

    let mut profgen = llvm("llvm-profgen");
    profgen.current_dir(folder.path()).args(["--format=text", "--binary"]).arg(&lua);
    profgen.arg("--perfdata").arg(&data).arg("-o").arg(&profile).succeeds();
    assert!(fs::read_to_string(profile).unwrap().starts_with("luaV_execute:"));

    let log = llvm("perf2bolt").arg(&lua).arg("-p").arg(&data).arg("-o").arg(&fdata).succeeds();
    assert!(log.contains("matched build-id") && log.contains(&format!("read {samples} samples")));
    assert!(log.contains("mismatching disassembled function contents: 0 "), "{log}");
    assert!(fs::read_to_string(fdata).unwrap().contains(" 1 luaD_precall/1 0 "));
}
