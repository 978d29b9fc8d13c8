//! The account of the samples, and each error and warning.

use super::builder::*;
use super::*;

#[test]
fn every_sample_is_accounted_for() {
    const KERNEL: u64 = 0xffff_ffff_8100_0000;
    let app = pie();
    let libc =
        Mapping { start: OUT, size: 4096, path: "/lib/libc.so".into(), ..Mapping::default() };
    let mut builder = app.recording();
    builder.map(PID, &libc).sample(PID, &[[OUT, OUT + 8, 0]]);
    // The IP has run on into the binary, but the stack says nothing of that.
    builder.sample_of(0, (PID, PID), app.main + BIAS, &[[OUT, OUT + 8, 0]]);
    builder.sample(PID, &[[KERNEL, KERNEL + 8, 0]]).sample(PID, &[[0x10, 0x20, 0]]);
    builder.sample_of(0, (PID, PID), app.main + BIAS, &[]).raw(9, &[0; 8]);
    let outcome = app.read(builder.file());
    outcome.is_runs(1, "account");
    let invalid = [Fate::Kernel, Fate::Unmapped, Fate::NoBranchStack, Fate::Unreadable];
    let known = [(Fate::Used, 1), (elsewhere("/lib/libc.so"), 2)];
    assert_eq!(outcome.fates(), [&known[..], &invalid.map(|fate| (fate, 1))].concat());
}

#[test]
fn impossible_records_are_counted_by_their_flaw_and_left_out() {
    let app = pie();
    let at = app.main;
    let flawed = [(at + 2, at + 6), (at + 0x13, at + 0x11), (at, at + 0x0d)]
        .map(|(start, end)| format!("F {start:x} {end:x} 1\n"));
    let branches = format!("B {:x} {at:x} 1 0\nB {at:x} {:x} 1 0\n", at + 0x13, at + 0x11);
    let outcome = app.read(text::preaggregated(&app, "", false) + &flawed.concat() + &branches);
    assert_eq!(counts(outcome.profile()), times(2));
    let flaws = [
        (Flaw::InsideInstruction, 1),
        (Flaw::Backwards, 1),
        (Flaw::PassesBranch, 1),
        (Flaw::NoSuchBranch, 2),
    ];
    assert_eq!(outcome.statement().checked.flawed, flaws.into());
}

#[test]
fn another_build_is_refused() {
    let app = pie();
    let other = Mapping { identity: Identity::BuildId(vec![0xab; 20]), ..app.mapping(BIAS) };
    let data = Builder::usual().map(PID, &other).sample(PID, &app.stack(BIAS)).file();
    let text = perf_script(&data, "--show-mmap-events -F ip,brstack");
    for outcome in [app.read(&data), app.read(text)] {
        outcome.fails(&format!("build ID {}", "ab".repeat(20)), "blockmark propagate");
    }
    let both = app.read(app.recording().map(71, &other).sample(71, &app.stack(BIAS)).file());
    assert_eq!(counts(both.warns("is another build").profile()), COUNTS);

    let shifted = app.started(Builder::usual()).sample(PID, &app.stack(BIAS + 1)).file();
    app.read(shifted).fails("so that is the wrong binary", "blockmark propagate");
}

#[test]
fn an_empty_result_is_an_error_that_says_why() {
    let app = pie();
    let with =
        |stack: &[Entry]| app.started(Builder::usual()).sample_of(0, (PID, PID), 0, stack).file();
    app.read(app.started(Builder::usual()).file()).fails("holds no samples", "record for longer");
    app.read(with(&[[u64::MAX - 9, u64::MAX - 1, 0]])).fails("in the kernel", "-j any,u");
    app.read(with(&[])).fails("no branch stacks", "-j any,u");
    app.read(with(&[[0x10, 0x20, 0]])).fails("addresses are not its own", "that was recorded");
    app.read(with(&[[OUT, app.main + BIAS + 0x18, 0]])).fails("in no function", "--debug-file");
    app.read(text::line(&app.stack(BIAS), 0)).fails("where it was loaded", "--show-mmap-events");
}

#[test]
fn one_empty_recording_among_others_is_a_warning() {
    let app = pie();
    let recordings = [&app.started(Builder::usual()).file()[..], &app.recording().file()];
    let outcome = app.read_with(&recordings, &[], &Filter::default());
    assert_eq!(counts(outcome.warns("recording0: it holds no samples").profile()), COUNTS);
}

#[test]
fn what_is_no_recording_is_refused() {
    let app = pie();
    app.read("").fails("the recording is empty", "the step that wrote it");
    app.read("Dear diary,\nnothing ran.\n").fails("not a recording", "perf script");
    app.read(fs::read(&app.path).unwrap()).fails("not a recording", "perf.data");
    app.read(zstd::encode_all(&app.recording().file()[..], 1).unwrap()).fails("not a", "unpack");
    app.read("2ELIFREP and so on").fails("big-endian", "perf script");
    app.read(&app.recording().file()[..120]).fails("header is incomplete", "record again");
    app.read("B 10 20 1 0\nB 10\nB 10 20 1 0\n").fails("line 2 is not a record", "B FROM TO");
    app.read("0x1/0x2/P/-/-/0 ".repeat(5000)).fails("longer than the limit", "perf script");
}

#[test]
fn a_filter_needs_a_recording_that_names_processes() {
    let app = pie();
    let filter = Filter { pids: vec![PID], comms: Vec::new() };
    let read = |text: String| app.read_with(&[text.as_bytes()], &[], &filter);
    read(text::line(&app.stack(0), 0)).fails("do not name their processes", "comm,pid");
    read(text::preaggregated(&app, "", true)).fails("does not tell processes apart", "--pid");
}

#[test]
fn a_truncated_recording_yields_what_is_whole() {
    let app = pie();
    let twice = app.recording().sample(PID, &app.stack(BIAS)).clone();
    let mut unfinished = twice.file();
    unfinished[48..56].fill(0);
    let text = perf_script(&twice.file(), "--show-mmap-events -F ip,brstack");
    let summed = text::preaggregated(&app, "", true) + "B 10 2";
    for (data, cut, runs) in [
        (&twice.file()[..], 50, 1),
        (&twice.pipe(), 50, 1),
        (&twice.file(), 8, 2),
        (&unfinished, 16, 2),
        (&text.as_bytes()[..text.rfind("/0x").unwrap()], 0, 1),
        (summed.as_bytes(), 0, 2),
    ] {
        let outcome = app.read(&data[..data.len() - cut]);
        assert_eq!(counts(outcome.warns("truncated").profile()), times(runs));
    }
}

#[test]
fn what_is_lost_or_left_out_is_warned_of() {
    let app = pie();
    let stack = text::line(&app.stack(0), 0);
    for (data, warning) in [
        (app.recording().lost(12).file(), "perf lost 12 records"),
        (app.recording().raw(10, &[0; 16]).file(), "1 records of mappings"),
        (app.recording().raw(COMPRESSED, b"no zstd here").file(), "corrupt part of the way"),
        (format!("\n{stack}Warning: oh no\n").into(), "not `perf script` output, first line 3"),
    ] {
        assert_eq!(counts(app.read(data).warns(warning).profile()), COUNTS);
    }
    let calls = Builder::new(&[Event { branch_type: ANY_CALL, ..event(USUAL) }]);
    let calls = app.started(calls).sample(PID, &app.stack(BIAS)[2..]).file();
    app.read(&calls).warns("only some kinds of branch");
    app.read_with(&[&calls, stack.as_bytes()], &[], &Filter::default()).warns("may drown another");
}
