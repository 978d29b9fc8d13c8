//! Each layout of perf.data.

use super::builder::*;
use super::*;

const SCRIPT: &str = "--show-mmap-events -F pid,ip,brstack";

fn layouts() -> Vec<Vec<Event>> {
    let all = USUAL | ADDR | ID | STREAM_ID | CPU | CALLCHAIN | RAW | WEIGHT;
    let reads = |read_format| Event { read_format, ..event(USUAL | READ | ID) };
    vec![
        vec![event(USUAL)],
        vec![event(IP | TID | BRANCH_STACK)],
        vec![event(all)],
        vec![Event { branch_type: ANY | HW_INDEX, ..event(all) }],
        vec![reads(READ_ID)],
        vec![reads(READ_ID | TIMES | READ_LOST)],
        vec![reads(GROUP | READ_ID); 3],
        vec![reads(GROUP | READ_ID | TIMES | READ_LOST); 2],
        vec![event(USUAL | ID), event(USUAL | ID | RAW)],
        vec![event(USUAL | IDENTIFIER | CPU), event(USUAL | IDENTIFIER | ADDR | CALLCHAIN)],
    ]
}

/// One run for each event.
fn record(app: &App, events: &[Event]) -> Builder {
    let mut builder = app.started(Builder::new(events));
    for event in 0..events.len() {
        builder.sample_of(event, (PID, PID), OUT, &app.stack(BIAS));
    }
    builder
}

#[test]
fn every_layout_reads_as_perf_reads_it() {
    let app = pie();
    for events in layouts() {
        let builder = record(&app, &events);
        for (form, bytes) in [("file", builder.file()), ("pipe", builder.pipe())] {
            app.read(bytes).is_runs(events.len() as u64, (form, &events));
        }
        let text = perf_script(&builder.file(), SCRIPT);
        app.read(&text).is_runs(events.len() as u64, &text);
    }
    app.read(perf_script(&app.recording().pipe(), SCRIPT)).is_runs(1, "perf reads the pipe");
}

#[test]
fn counters_after_the_stack_and_samples_without_pids_are_read() {
    let app = pie();
    let counters = Event { branch_type: ANY | HW_INDEX | COUNTERS, ..event(USUAL | WEIGHT) };
    for event in [counters, event(BRANCH_STACK)] {
        app.read(record(&app, &[event]).file()).is_runs(1, event);
    }
}

#[test]
fn attributes_may_have_any_size() {
    let app = pie();
    for attribute_size in [64, 72, 80, 96, 104, 112, 120, 128, 136, 400] {
        let mut builder = record(&app, &[event(USUAL | ID); 2]);
        builder.attribute_size = attribute_size;
        app.read(builder.file()).is_runs(2, attribute_size);
        app.read(builder.pipe()).is_runs(2, attribute_size);
    }
}

#[test]
fn compressed_records_may_straddle_each_other_and_the_batches() {
    let app = pie();
    let mut builder = app.started(Builder::usual());
    let stack = app.stack(BIAS);
    for _ in 0..3000 {
        builder.sample(PID, &stack);
    }
    for (kind, piece) in [(COMPRESSED, 60_000), (COMPRESSED, 101), (COMPRESSED2, 101)] {
        let mut builder = builder.clone();
        builder.compress(kind, piece).sample(PID, &stack);
        app.read(builder.file()).is_runs(3001, (kind, piece));
        app.read(builder.pipe()).is_runs(3001, (kind, piece));
    }
    app.read(perf_script(&app.recording().compress(COMPRESSED, 60_000).file(), SCRIPT))
        .is_runs(1, "perf expands it");
}

#[test]
fn entries_that_were_not_taken_do_not_end_a_range() {
    let app = pie();
    let at = |offset| app.main + BIAS + offset;
    let mut stack = app.stack(BIAS);
    stack.insert(2, [at(0x13), at(0x06), NOT_TAKEN | MISPREDICTED]);
    stack.insert(5, [at(0x0d), at(0x11), NOT_TAKEN | PREDICTED]);
    let data = app.started(Builder::usual()).sample(PID, &stack).file();
    let outcome = app.read(&data);
    assert_eq!(counts(outcome.profile()), COUNTS.replace("3>4=1", "3>4=1 3!4=1"));
    assert_eq!(app.read(text::line(&stack, BIAS)).profile(), outcome.profile());
}

#[test]
fn samples_of_an_event_without_stacks_are_set_aside() {
    let app = pie();
    let events = [event(USUAL | ID), event((USUAL | ID) & !BRANCH_STACK)];
    let mut builder = app.started(Builder::new(&events));
    builder.sample(PID, &app.stack(BIAS)).sample_of(1, (PID, PID), app.main + BIAS, &[]);
    let outcome = app.read(builder.file());
    outcome.is_runs(1, "two events");
    assert_eq!(outcome.fates(), [(Fate::Used, 1), (Fate::NoBranchStack, 1)]);
}

#[test]
fn plain_samples_give_block_counts_and_a_warning() {
    let app = pie();
    let mut builder = app.started(Builder::new(&[event(USUAL & !BRANCH_STACK)]));
    // Block 2 has one instruction and block 3 two, so these are equal numbers of runs.
    for offset in [0x0f, 0x11, 0x13] {
        builder.sample_of(0, (PID, PID), app.main + BIAS + offset, &[]);
    }
    let text = perf_script(&builder.file(), "--show-mmap-events");
    for outcome in [app.read(builder.file()), app.read(text)] {
        assert_eq!(counts(outcome.warns("less accurate").profile()), "main: 2=1000 3=1000");
    }
}

#[test]
fn a_sample_may_be_written_before_its_mapping() {
    let app = pie();
    let mut builder = Builder::usual();
    builder.time = 9000;
    builder.sample(PID, &app.stack(BIAS)).time = 0;
    app.read(app.started(builder).file()).is_runs(1, "another processor's buffer");
}
