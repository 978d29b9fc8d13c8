//! No truncation or mutation makes a reader panic, hang or believe a size that it is told.

use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::TestRunner;

use super::builder::*;
use super::*;
use crate::files::Bytes;
use crate::profile::file::ProfileFile;
use crate::record::exact;

/// An exact recording's checksum would refuse any damage before its reader saw it.
fn seal(recording: &mut [u8]) {
    if exact::ExactRecording::is_exact(recording) && recording.len() >= 16 {
        let checksum = crc32fast::hash(&recording[16..]);
        recording[12..16].copy_from_slice(&checksum.to_le_bytes());
    }
}

fn exact_recording(app: &App) -> Vec<u8> {
    let at = |at| exact::Location {
        module: exact::ModuleId(u32::from(at == OUT)),
        offset: app.main - app.code.start + app.code.offset + at,
    };
    let branch = |&[from, to]: &[u64; 2]| exact::Branch { from: at(from), to: at(to), count: 1 };
    let range =
        |two: &[[u64; 2]]| exact::Range { start: at(two[0][1]), end: at(two[1][0]), count: 1 };
    let module = |path: &Path| exact::Module { path: path.into(), build_id: Vec::new() };
    let recording = exact::ExactRecording {
        modules: vec![module(&app.path), module("/lib/libc.so".as_ref())],
        branches: RUN.iter().map(branch).collect(),
        ranges: RUN.windows(2).map(range).collect(),
        ..Default::default()
    };
    let mut bytes = Vec::new();
    recording.write(&mut bytes).unwrap();
    bytes
}

fn recordings(app: &App) -> Vec<Vec<u8>> {
    let sample_type = USUAL | IDENTIFIER | READ | CALLCHAIN | RAW;
    let rich = Event { sample_type, read_format: GROUP | READ_ID, branch_type: ANY | HW_INDEX };
    let mut builder = app.started(Builder::new(&[rich; 2]));
    builder.build_ids.push((app.code.path.clone(), app.build_id(), true));
    builder.fork(PID, 80, 80).lost(1).sample(80, &app.stack(BIAS));
    let script = |fields| {
        let options = format!("--show-mmap-events --show-task-events -F {fields}");
        perf_script(&builder.file(), &options).into_bytes()
    };
    vec![
        script("ip,brstack"),
        script("comm,pid,tid,time,ip,sym,dso,brstack"),
        format!("3\n{}", text::line(&app.stack(0), 0)).into(),
        text::preaggregated(app, "", true).into(),
        exact_recording(app),
        builder.file(),
        builder.pipe(),
        builder.compress(COMPRESSED2, 200).file(),
    ]
}

/// Requires a sound profile that is not empty, or an error with a remedy.
fn survives(app: &App, mut recording: Vec<u8>) -> bool {
    seal(&mut recording);
    match app.read(recording).result {
        Ok(Attribution { profile, .. }) => {
            let file = ProfileFile::parse(Bytes::new(bytes(&profile)), String::new());
            assert!(!file.unwrap().load().unwrap().records.is_empty());
            true
        }
        Err(error) => {
            assert!(error.file().and(error.remedy()).is_some(), "{error}");
            false
        }
    }
}

#[test]
fn truncation() {
    let app = pie();
    for recording in recordings(&app) {
        for cut in (0..recording.len()).step_by(7) {
            survives(&app, recording[..cut].to_vec());
        }
        assert!(survives(&app, recording));
    }
}

/// Where, what to put there, and how many bytes it replaces if not as many.
type Edit = (Index, Vec<u8>, Option<usize>);

#[test]
fn mutation() {
    let app = pie();
    let recordings = recordings(&app);
    let extremes = [0, 1, 1 << 31, 1 << 40, 1 << 62, 1 << 63, u64::MAX - 7, u64::MAX];
    let words = ["\n", "\t", "(", ")/", "0x", "ffffffffffffffff", "\n18446744073709551615\n", "-1"];
    let patch = prop_oneof![
        prop::collection::vec(any::<u8>(), 0..3),
        prop::sample::select(extremes.map(|value| value.to_le_bytes().to_vec()).to_vec()),
        prop::sample::select(words.map(Vec::from).to_vec()),
    ];
    let edits = prop::collection::vec(
        (any::<Index>(), patch, prop::option::weighted(0.3, 0..20usize)),
        1..4,
    );
    let test = |(which, edits): (Index, Vec<Edit>)| {
        let mut recording = which.get(&recordings).clone();
        for (at, patch, replaced) in edits {
            let at = at.index(recording.len());
            // Whole words land on the fields of perf.data.
            let at = if patch.len() == 8 { at / 8 * 8 } else { at };
            let end = (at + replaced.unwrap_or(patch.len())).min(recording.len());
            recording.splice(at..end, patch);
        }
        survives(&app, recording);
        Ok(())
    };
    let cases = std::env::var("PROPTEST_CASES").map_or(2500, |cases| cases.parse().unwrap());
    TestRunner::new(seeded(cases)).run(&(any::<Index>(), edits), test).unwrap();
}
