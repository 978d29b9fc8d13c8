//! Most of these tests tell one run of program.s, whose counts can be read off its source, in each
//! way that a recording can, and require the same profile.

mod builder;
mod damage;
mod faults;
mod mappings;
mod perf_data;
mod programs;
mod text;

use std::fs;
use std::process::Command;
use std::sync::{LazyLock, Mutex};

use object::{Object, ObjectSegment, ObjectSymbol};
use proptest::prelude::ProptestConfig;
use proptest::test_runner::RngSeed;
use tempfile::TempDir;

use super::*;
use crate::profile::{Kind, Position, Target};
use builder::{Builder, Entry, Identity, MISPREDICTED, Mapping, PREDICTED};

/// Stands for an address in another file.
const OUT: u64 = 0x7f00_0000_1000;

/// The taken branches of one run, oldest first, as offsets from main.
const RUN: [[u64; 2]; 16] = [
    [OUT, 0x00],
    [0x06, 0x20],
    [0x22, 0x0b],
    [0x0d, 0x11],
    [0x13, 0x06],
    [0x06, 0x20],
    [0x22, 0x0b],
    [0x0f, 0x30],
    [0x32, 0x11],
    [0x13, 0x06],
    [0x06, 0x20],
    [0x22, 0x0b],
    [0x0f, 0x20],
    [0x22, 0x11],
    [0x16, OUT],
    [OUT, OUT],
];

const COUNTS: &str = "\
main: entry=1 0=1 0>1=1 1=3 1>2=2 1>3=1 1!3=1 1:leaf=3 2=2 2>3=2 2:leaf=1 2:other=1 3=3 3>1=2 3>4=1 4=1
leaf: entry=4 0=4
other: entry=1 0=1";

/// Blocks, edges (>), mispredicted edges (!) and calls (:), as in [`COUNTS`].
fn counts(profile: &Profile) -> String {
    let functions = profile.functions().map(|(function, record)| {
        let counts = record.counts.iter().filter_map(|(counter, count)| {
            let Position::Block(block, _) = counter.position else { return None };
            Some(match (counter.kind, &counter.target) {
                (Kind::Entry, _) => format!(" entry={count}"),
                (Kind::Edge, Target::Block(to)) => format!(" {}>{}={count}", block.0, to.0),
                (_, Target::Block(to)) => format!(" {}!{}={count}", block.0, to.0),
                (_, Target::Function(name)) => format!(" {}:{name}={count}", block.0),
                _ => format!(" {}={count}", block.0),
            })
        });
        format!("{}:{}", function.name, counts.collect::<String>())
    });
    functions.collect::<Vec<_>>().join("\n")
}

fn seeded(cases: u32) -> ProptestConfig {
    let rng_seed = RngSeed::Fixed(1);
    ProptestConfig { cases, rng_seed, failure_persistence: None, ..Default::default() }
}

fn checkout(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

#[track_caller]
fn run(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// What the real `perf script` makes of a recording.
#[track_caller]
fn perf_script(recording: &[u8], options: &str) -> String {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, recording).unwrap();
    run(Command::new("perf").args(["script", "-i"]).arg(file.path()).args(options.split(' ')))
}

/// program.s, linked.
struct App {
    folder: TempDir,
    path: PathBuf,
    binary: Binary,
    main: u64,
    /// Its code, as the kernel would map it with no bias.
    code: Mapping,
}

/// Where a PIE is usually loaded.
const BIAS: u64 = 0x5555_5555_0000;
const PID: u32 = 70;
const PIE: &str = "-fuse-ld=lld -pie -Wl,--build-id=sha1";

fn pie() -> App {
    App::link(PIE)
}

impl App {
    fn link(flags: &str) -> Self {
        // Most tests link alike, and then each takes a copy.
        static LINKED: LazyLock<Mutex<BTreeMap<String, Vec<u8>>>> = LazyLock::new(Mutex::default);
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().canonicalize().unwrap().join("my app");
        let mut linked = LINKED.lock().unwrap();
        let bytes = linked.entry(flags.to_owned()).or_insert_with(|| {
            let mut clang = Command::new("clang-22");
            clang.arg(checkout("src/profile/attribute/tests/program.s")).arg("-o").arg(&path);
            run(clang.args(["-nostdlib", "-Wl,-e,main"]).args(flags.split(' ')));
            fs::read(&path).unwrap()
        });
        fs::write(&path, &bytes).unwrap();
        let file = object::File::parse(&**bytes).unwrap();
        let main = file.symbol_by_name("main").unwrap().address();
        let holds = |start: u64, size| (start..start + size).contains(&main);
        let segment = file.segments().find(|s| holds(s.address(), s.size())).unwrap();
        let slack = segment.address() % 4096;
        let code = Mapping {
            start: segment.address() - slack,
            size: (slack + segment.size()).next_multiple_of(4096),
            offset: segment.file_range().0 - slack,
            path: path.to_str().unwrap().to_owned(),
            identity: (file.build_id().unwrap())
                .map_or(Identity::Inode(1, 1), |id| Identity::BuildId(id.to_vec())),
        };
        Self { binary: Binary::open(&path, None, &()).unwrap(), folder, path, main, code }
    }

    fn build_id(&self) -> Vec<u8> {
        self.binary.image.elf.build_id.clone().unwrap()
    }

    fn mapping(&self, bias: u64) -> Mapping {
        Mapping { start: self.code.start + bias, ..self.code.clone() }
    }

    /// [`RUN`] as a branch stack.
    fn stack(&self, bias: u64) -> Vec<Entry> {
        let place = |at| if at == OUT { OUT } else { self.main + bias + at };
        let entry = |&[from, to]: &[u64; 2]| {
            [place(from), place(to), if from == 0x0d { MISPREDICTED } else { PREDICTED }]
        };
        RUN.iter().rev().map(entry).collect()
    }

    /// A process that has mapped it.
    fn started(&self, mut builder: Builder) -> Builder {
        builder.exec(PID, "my app").map(PID, &self.mapping(BIAS));
        builder
    }

    /// A recording of one run.
    fn recording(&self) -> Builder {
        self.started(Builder::usual()).sample(PID, &self.stack(BIAS)).clone()
    }

    fn read(&self, recording: impl AsRef<[u8]>) -> Outcome {
        self.read_with(&[recording.as_ref()], &[], &Filter::default())
    }

    fn read_with(&self, recordings: &[&[u8]], mapped_as: &[&str], filter: &Filter) -> Outcome {
        let save = |(number, recording)| {
            let path = self.folder.path().join(format!("recording{number}"));
            fs::write(&path, recording).unwrap();
            path
        };
        let paths: Vec<_> = recordings.iter().enumerate().map(save).collect();
        let mapped_as = mapped_as.iter().map(PathBuf::from).collect();
        let (requests, warnings) =
            ([Request { binary: &self.binary, mapped_as }], Warnings::default());
        let result = attribute_each(&requests, &paths, filter, &warnings);
        Outcome {
            result: result.map(|mut all| all.remove(0)),
            warnings: warnings.0.into_inner().unwrap(),
        }
    }
}

#[derive(Default)]
struct Warnings(Mutex<String>);

impl Observer for Warnings {
    fn warn(&self, message: &str) {
        *self.0.lock().unwrap() += &format!("{message}\n");
    }
}

struct Outcome {
    result: Result<Attribution>,
    warnings: String,
}

impl Outcome {
    #[track_caller]
    fn profile(&self) -> &Profile {
        &self.result.as_ref().unwrap().profile
    }

    #[track_caller]
    fn statement(&self) -> &Statement {
        &self.result.as_ref().unwrap().recordings[0]
    }

    #[track_caller]
    fn fates(&self) -> Vec<(Fate, u64)> {
        self.statement().account.0.clone().into_iter().collect()
    }

    /// Requires the counts of so many runs, and no complaint.
    #[track_caller]
    fn is_runs(&self, runs: u64, case: impl std::fmt::Debug) {
        assert_eq!(self.result.as_ref().err(), None, "{case:?}");
        assert_eq!((&*self.warnings, self.statement().checked.impossible()), ("", 0), "{case:?}");
        assert_eq!(counts(self.profile()), times(runs), "{case:?}");
    }

    #[track_caller]
    fn warns(&self, words: &str) -> &Self {
        assert!(self.warnings.contains(words), "`{words}` is not in: {}", self.warnings);
        self
    }

    /// Requires an error that names the recording and says this of the cause and the remedy.
    #[track_caller]
    fn fails(&self, cause: &str, remedy: &str) {
        let error = self.result.as_ref().err().expect(cause);
        let says = error.to_string().contains(cause) && error.remedy().unwrap().contains(remedy);
        assert!(says && error.file().unwrap().ends_with("recording0"), "{error}");
    }
}

/// [`COUNTS`] for so many runs.
fn times(runs: u64) -> String {
    let scale = |word: &str| match word.split_once('=') {
        Some((what, count)) => format!("{what}={}", runs * count.parse::<u64>().unwrap()),
        None => word.to_owned(),
    };
    let lines = COUNTS.lines().map(|line| line.split(' ').map(scale).collect::<Vec<_>>().join(" "));
    lines.collect::<Vec<_>>().join("\n")
}

fn elsewhere(path: &str) -> Fate {
    Fate::Elsewhere(path.to_owned())
}

fn bytes(profile: &Profile) -> Vec<u8> {
    let mut bytes = Vec::new();
    profile.write(&mut bytes).unwrap();
    bytes
}

#[test]
fn a_run_gives_blocks_edges_entries_calls_and_mispredictions() {
    let app = pie();
    let outcome = app.read(app.recording().file());
    assert_eq!(counts(outcome.profile()), COUNTS);
    assert_eq!(outcome.profile().cold().map(|key| &*key.name).collect::<Vec<_>>(), ["cold"]);
}

#[test]
fn a_function_that_ran_keeps_its_cold_blocks() {
    let app = pie();
    // From the jump back to the loop's head, to the call there.
    let outcome =
        app.read(app.started(Builder::usual()).sample(PID, &app.stack(BIAS)[10..12]).file());
    assert_eq!(counts(outcome.profile()), "main: 1=1 3>1=1");
    let main = &outcome.profile().program.functions[0];
    assert_eq!((main.blocks.len(), main.edges().count()), (5, 6));
    assert_eq!(main.blocks[1].calls[0].callee.as_deref(), Some("leaf"));
}

#[test]
fn a_profile_of_version_1_still_opens() {
    let profile = Profile::open(checkout("tests/data/version-1.profile")).unwrap();
    assert_eq!(counts(&profile), COUNTS);
    assert_eq!(profile.cold().map(|key| &*key.name).collect::<Vec<_>>(), ["cold"]);
    let (then, now) =
        (&profile.program.functions[0], &App::link(PIE).binary.program(&()).functions[0]);
    let outline = |function: &crate::program::Function| {
        function
            .blocks
            .iter()
            .map(|b| (b.hash, b.size, b.exit, b.successors.clone()))
            .collect::<Vec<_>>()
    };
    assert_eq!(outline(then), outline(now));
    let call = then.blocks[1].calls[0].location.unwrap();
    assert_eq!((&**then.source.file(call), call.line), ("./program.s", 9));
}
