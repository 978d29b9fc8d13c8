//! Each form of text.

use super::builder::*;
use super::*;

/// A stack as the newest perf prints it, at addresses less `bias`.
pub fn line(stack: &[Entry], bias: u64) -> String {
    let entry = |&[from, to, flags]: &Entry| {
        let prediction = if flags & MISPREDICTED != 0 { "M" } else { "P" };
        let taken = if flags & NOT_TAKEN != 0 { "N" } else { "" };
        format!(" {:#x}/{:#x}/{prediction}{taken}/-/-/0/COND/- ", from - bias, to - bias)
    };
    stack.iter().map(entry).collect::<String>() + "\n"
}

/// Enough runs for the reader to cut the text into several chunks and rounds.
const RUNS: u64 = 150;

pub fn recording(app: &App, sample_type: u64, runs: u64) -> Vec<u8> {
    let mut builder = app.started(Builder::new(&[event(sample_type)]));
    for _ in 0..runs {
        builder.sample(PID, &app.stack(BIAS));
    }
    builder.file()
}

/// [`RUN`] in BOLT's pre-aggregated text.
pub fn preaggregated(app: &App, prefix: &str, as_traces: bool) -> String {
    let place =
        |at| if at == OUT { "X:0".to_owned() } else { format!("{prefix}{:x}", app.main + at) };
    let records = RUN.windows(2).map(|pair| {
        let ([from, to], end, missed) = (pair[0].map(place), place(pair[1][0]), pair[0][0] == 0x0d);
        match as_traces && !missed {
            true => format!("T {from} {to} {end} 2\n"),
            false => format!("B {from} {to} 2 {}\nF {to} {end} 2\n", 2 * u8::from(missed)),
        }
    });
    records.collect()
}

#[test]
fn columns_headers_and_call_chains_from_perf_change_nothing() {
    let app = pie();
    let plain = recording(&app, USUAL | CPU, RUNS);
    let chains = recording(&app, USUAL | CALLCHAIN, RUNS);
    for (data, options) in [
        (&plain, "--show-mmap-events -F brstack"),
        (&plain, "--show-mmap-events -F ip,brstack"),
        (&plain, "--show-mmap-events -F pid,brstack --header"),
        (&plain, "--show-mmap-events -F comm,pid,tid,cpu,time,period,event,ip,sym,brstack"),
        (&plain, "--show-mmap-events --show-task-events -F +brstack"),
        (&plain, "--show-mmap-events -F ip,dso,brstack"),
        (&plain, "-F ip,dso,brstackoff"),
        (&plain, "-F brstackoff"),
        (&chains, "--show-mmap-events -F ip,brstack"),
        (&chains, "--show-mmap-events -F pid,ip,brstack"),
        (&chains, "--show-mmap-events -F comm,pid,time,ip,sym,dso,brstack"),
    ] {
        let outcome = app.read(perf_script(data, options));
        outcome.is_runs(RUNS, options);
        assert_eq!(outcome.fates(), [(Fate::Used, RUNS)], "{options}");
    }
}

/// Text as editors and other programs leave it.
fn as_saved(text: &str) -> Vec<(&'static str, String)> {
    vec![
        ("CRLF", text.replace('\n', "\r\n")),
        ("blank lines", format!("\n{}", text.replace('\n', "\n \n\n"))),
        ("a header", format!("# ========\n# cmdline : 0x1/0x2/P/-/-/0\n#\n{text}")),
        ("no final newline", text.trim_end().to_owned()),
        ("a byte-order mark", format!("\u{feff}{text}")),
        ("no indentation", text.lines().map(|line| line.trim().to_owned() + "\n").collect()),
        ("tabs before lines", text.lines().map(|line| format!("\t{line}\t\n")).collect()),
    ]
}

#[test]
fn script_text_may_be_saved_in_any_way() {
    let app = pie();
    let text = perf_script(&recording(&app, USUAL, RUNS), "--show-mmap-events -F ip,brstack");
    let (mapping, samples) = text.split_once('\n').unwrap();
    let with = |samples: String| format!("{mapping}\n{samples}");
    assert!(samples.contains("/0/ "));
    let mut forms = as_saved(&text);
    forms.extend([
        ("upper case", with(samples.to_uppercase())),
        ("upper-case digits", with(samples.to_uppercase().replace("0X", "0x"))),
        ("tabs between entries", with(samples.replace("  0x", "\t0x"))),
        ("older perf", with(samples.replace("/0/ ", "/5 "))),
        ("types", with(samples.replace("/0/ ", "/5/CALL "))),
        ("speculation", with(samples.replace("/0/ ", "/5/IND_CALL/NON_SPEC_CORRECT_PATH "))),
        ("transactions", with(samples.replace("/P/-/-/", "/-/X/A/"))),
        ("counts", with(format!("{RUNS}\n{}", samples.lines().next().unwrap()))),
    ]);
    for (form, text) in forms {
        let outcome = app.read(text);
        outcome.is_runs(RUNS, form);
        assert_eq!(outcome.fates(), [(Fate::Used, RUNS)], "{form}");
    }
}

#[test]
fn each_kind_of_mapping_line_is_read() {
    let app = pie();
    for identity in [Identity::None, Identity::Inode(0x801, 99), app.code.identity.clone()] {
        let mapping = Mapping { identity, ..app.mapping(BIAS) };
        let data = Builder::usual().map(PID, &mapping).sample(PID, &app.stack(BIAS)).file();
        app.read(perf_script(&data, "--show-mmap-events -F ip,brstack")).is_runs(1, mapping);
    }
}

#[test]
fn a_binary_that_is_not_relocated_needs_no_mappings() {
    let app = App::link("-fuse-ld=bfd -no-pie");
    app.read(line(&app.stack(0), 0)).is_runs(1, "no mappings");
}

#[test]
fn preaggregated_text_gives_the_same_counts() {
    let app = pie();
    let id = format!("{}:", crate::binary::hex(&app.build_id()));
    for (prefix, as_traces) in [("", false), ("", true), (&id, true), ("0x", false)] {
        app.read(preaggregated(&app, prefix, as_traces)).is_runs(2, (prefix, as_traces));
    }
    let text = preaggregated(&app, &id, true);
    let mut forms = as_saved(&text);
    forms.extend([("upper case", text.to_uppercase()), ("an event", format!("E cycles\n{text}"))]);
    for (form, text) in forms {
        app.read(text).is_runs(2, form);
    }
    let outcome = app.read(format!("{text}B abcd:10 abcd:20 5 0\n"));
    assert_eq!(outcome.fates(), [(Fate::Used, 30), (elsewhere("build ID abcd"), 5)]);
    let plain = app.read(format!("E cycles\nS {:x} 3\n", app.main + 0x0f));
    assert_eq!(counts(plain.warns("no branch stacks").profile()), "main: 2=3000");
}
