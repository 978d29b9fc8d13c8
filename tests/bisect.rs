//! How `bisect` treats the command: its verdicts, interruptions, timeouts and flakiness.

pub mod support;

use std::fs;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use support::{Run, blockmark, scratch};

/// Fails if one call target is in the profile.
const TEST: &str = "! grep -q ' target77:' \"$BLOCKMARK_PROFILE\"";

/// A folder with a profile of 400 decisions.
struct Case(tempfile::TempDir);

impl Case {
    fn new() -> Self {
        let case = Self(scratch());
        let function = |n| format!("f{n}:900:{n}\n 1: 50 target{n}:50\n 2: inlined{n}:800\n");
        case.write("app.prof", &(0..100).map(function).collect::<String>());
        case
    }

    fn write(&self, name: &str, content: &str) {
        fs::write(self.0.path().join(name), content).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.0.path().join(name)).unwrap_or_default()
    }

    fn blockmark(&self, arguments: &[&str]) -> Command {
        let mut command = blockmark();
        command.current_dir(&self.0).args(arguments);
        command
    }

    /// Bisects with a shell script, which also counts its runs in `$RUNS`.
    fn bisect(&self, options: &[&str], script: &str) -> Command {
        let script = format!("echo >>runs; RUNS=$(wc -l <runs); {script}");
        let mut command = self.blockmark(&["bisect", "app.prof"]);
        command.args(options).args(["--", "sh", "-c", &script]);
        command
    }

    fn runs(&self) -> usize {
        self.read("runs").lines().count()
    }

    /// Whether the process whose ID is in `file` is gone, or at least dead.
    fn has_ended(&self, file: &str) -> bool {
        let path = format!("/proc/{}/stat", self.read(file).trim().parse::<u32>().unwrap());
        eventually(|| fs::read_to_string(&path).ok().is_none_or(|stat| stat.contains(") Z ")))
    }
}

fn eventually(condition: impl Fn() -> bool) -> bool {
    let started = Instant::now();
    while !condition() && started.elapsed() < Duration::from_secs(20) {
        std::thread::sleep(Duration::from_millis(10));
    }
    condition()
}

#[test]
fn the_patterns_reproduce_the_written_profiles() {
    let case = Case::new();
    let script = "test \"$0\" = \"use=$BLOCKMARK_PROFILE\" || exit 125; cd /; ".to_owned() + TEST;
    let found = case.bisect(&["--format", "json", "-o", "é out"], &script).arg("use={}").json();
    assert_eq!((&found["format"], &found["version"]), (&"blockmark-bisect".into(), &1.into()));
    assert_eq!((&found["decisions"], &found["runs"]), (&400.into(), &case.runs().into()));
    assert!(case.runs() as f64 <= 400f64.log2() + 8.0);
    let culprit = &found["sets"][0]["culprits"][0];
    assert_eq!((&culprit["kind"], &culprit["callee"]), (&"target".into(), &"target77".into()));
    assert_eq!(culprit["stack"][0]["function"], "f77");
    assert_eq!(culprit["stack"][0]["offset"], 1);
    for (result, targets) in [("smallest", 1), ("workaround", 99)] {
        let [path, pattern] = ["path", "pattern"].map(|key| found[result][key].as_str().unwrap());
        let mut filter = case.blockmark(&["filter", "app.prof", "-o", "-", "--pgohash", pattern]);
        assert_eq!(filter.succeeds(), case.read(path));
        assert_eq!(case.read(path).matches(" target").count(), targets);
    }
}

#[test]
fn three_decisions_together_are_found_despite_untestable_trials() {
    let script = "has() { grep -q \"$1\" {}; }; has '^f30:' && ! has '^f60:' && exit 125
        has ' target5:' && has 'inlined77:800' && has '^f99:900' && kill -SEGV $$; true";
    let found = Case::new().bisect(&["--format", "json"], script).json();
    let culprits = found["sets"][0]["culprits"].as_array().unwrap().iter();
    let culprits: Vec<_> =
        culprits.map(|c| format!("{} {}", c["kind"], c["stack"][0]["function"])).collect();
    assert_eq!(culprits, [r#""target" "f5""#, r#""inline" "f77""#, r#""function" "f99""#]);
}

#[test]
fn a_command_that_cannot_be_bisected_is_explained_and_not_cached() {
    for (script, cause) in [
        ("echo all is well", "does not fail with everything on (exit status 0"),
        ("echo all is well; exit 125", "does not fail with everything on (exit status 125"),
        ("echo all is well; exit 3", "does not pass with everything off (exit status 3"),
    ] {
        let case = Case::new();
        let error = case.bisect(&["--quiet"], script).exits(2).stderr;
        assert!(error.contains(cause) && error.contains("| all is well"), "{error}");
        assert_eq!(case.read("blockmark-bisect/journal.json"), "");
    }
    let error = Case::new().blockmark(&["bisect", "app.prof", "--", "./absent"]).exits(2).stderr;
    assert!(error.contains("./absent: No such file"), "{error}");
}

#[test]
fn a_flaky_command_is_reported_as_flaky() {
    let once_wrong = format!("test $RUNS = 9 && exit 1; test $RUNS = 10 && exit 0; {TEST}");
    for (options, script) in [(&[][..], "exit $((RUNS % 2))"), (&["--repeat", "2"], &once_wrong)] {
        let printed = Case::new().bisect(options, script).exits(2);
        assert!(printed.stderr.contains("the command is flaky"), "{}", printed.stderr);
        assert_eq!(printed.stdout, "");
    }
}

#[test]
fn a_timeout_is_bad_and_ends_the_whole_group() {
    let case = Case::new();
    case.write("app.prof", "f:9:1\n 1: 5 target77:5\n");
    // Only the first failure hangs, to keep this test short.
    let script = format!(
        "{TEST} && exit; test $RUNS = 1 || exit 1; (trap '' TERM; exec sleep 60) & echo $! >pid; wait"
    );
    let printed = case.bisect(&["--timeout", "2s"], &script).exits(0);
    assert!(printed.stderr.contains("bad (timed out") && printed.stdout.contains("target77"));
    assert!(case.has_ended("pid"));
}

#[test]
fn an_interrupted_search_resumes_where_it_stopped() {
    let case = Case::new();
    let script = format!("test $RUNS = 6 && {{ sleep 60 & echo $! >pid; wait; }}; {TEST}");
    let mut search = case.bisect(&[], &script).stderr(Stdio::null()).spawn().unwrap();
    assert!(eventually(|| case.read("pid").ends_with('\n')));
    assert!(case.bisect(&[], TEST).exits(2).stderr.contains("another search"));
    Command::new("sh").args(["-c", &format!("kill {}", search.id())]).succeeds();
    assert_eq!(search.wait().unwrap().code(), Some(2));
    assert!(case.has_ended("pid"));

    let resumed = case.bisect(&[], &script).exits(0);
    assert_eq!(resumed.stderr.matches(", cached)").count(), 5);
    assert_eq!(resumed.stdout, Case::new().bisect(&[], TEST).succeeds());
    let runs = case.runs();
    assert_eq!(case.bisect(&[], &script).succeeds(), resumed.stdout);
    assert_eq!(case.runs(), runs);
    case.bisect(&["--fresh"], &script).succeeds();
    assert_eq!(case.runs(), 2 * runs - 1);
}

#[test]
fn editing_the_script_discards_the_cache_but_rewriting_an_output_does_not() {
    let case = Case::new();
    let search = || case.blockmark(&["bisect", "app.prof", "--", "sh", "test.sh", "out"]).exits(0);
    case.write("out", "");
    case.write("test.sh", &format!("echo >>$1; {TEST}"));
    assert!(search().stdout.contains("target77"));
    case.write("out", "");
    assert!(search().stderr.contains("cached"));
    case.write("test.sh", &TEST.replace("77", "8"));
    assert!(search().stdout.contains("target8 "));
}

#[test]
fn a_result_never_replaces_the_input() {
    let case = Case::new();
    case.write("workaround.prof", "f:9:1\n");
    let mut search = case.blockmark(&["bisect", "workaround.prof", "-o", ".", "--", "false"]);
    assert!(search.exits(2).stderr.contains("would replace"));
}
