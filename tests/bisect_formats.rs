//! `filter` on each format, judged by clang and by LLVM's own tools.

pub mod support;

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use support::{Run, blockmark, llvm, scratch};

const PATTERNS: [&str; 7] = ["n", "0", "1", "01", "-010", "-0110", "x3"];

const NESTED: &str = "main:9000:5\n 1: 500\n 2.1: 400 leaf:300 other:100\n 3: middle:5000\n  \
    1: 2000\n  2: leaf:900\n   0: 900\n   1: 7\nleaf:1300:300\n 0: 300\n 1: 1000\nother:9:100\n 0: 9\n";
const PROBES: &str = "main:9000:5\n 1: 500\n 2: leaf:900\n  1: 900\n  !CFGChecksum: 4\n  \
    !Attributes: 6\n !CFGChecksum: 3\nleaf:1300:300\n 1: 1200\n 2: 100\n !CFGChecksum: 4\n";
const CONTEXTS: &str = "[main]:900:5\n 1: 500 leaf:400\n[main:1 @ leaf]:800:400\n 1: 400\n 2: 30\n\
    [other:2 @ leaf]:70:50\n 1: 50\n";
const COUNTERS: &str = ":ir\nmain\n7\n2\n100\n3\n1\n0\n2\n1\nleaf:40\n2\nleaf:90\nother:5\n\n\
    leaf\n16\n1\n130\n\nother\n17\n3\n5\n900\n2\n";

fn file(folder: &Path, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
    fs::write(folder.join(name), content).unwrap();
    folder.join(name)
}

fn convert(profile: &Path, options: &str) -> PathBuf {
    let converted = profile.with_extension(options.replace(' ', ""));
    let mut merge = llvm("llvm-profdata");
    merge.arg("merge").args(options.split_whitespace()).arg(profile).arg("-o").arg(&converted);
    merge.succeeds();
    converted
}

/// The filtered profile, and the markers.
fn filter(profile: &Path, pattern: &str) -> (PathBuf, String) {
    let output = profile.with_file_name("filtered");
    let mut command = blockmark();
    command.arg("filter").arg(profile).args(["--pgohash", pattern, "-o"]).arg(&output);
    (output, command.succeeds())
}

fn filtered_text(profile: &Path, pattern: &str) -> String {
    fs::read_to_string(filter(profile, pattern).0).unwrap()
}

/// The pattern's term for the one decision whose description holds `words`.
fn term(profile: &Path, words: &str) -> String {
    let markers = filter(profile, "vy").1;
    let found: Vec<_> = markers.lines().filter(|line| line.contains(words)).collect();
    assert_eq!(found.len(), 1, "{words} in {markers}");
    found[0].rsplit_once(" 0").unwrap().1.trim_end_matches(']').to_owned()
}

/// The summary that clang works with, from the module's metadata.
fn summary(option: &str, profile: &Path) -> String {
    let source = file(profile.parent().unwrap(), "unit.c", "int unrelated(void) { return 0; }");
    let mut clang = llvm("clang");
    clang.args(["-O1", "-S", "-emit-llvm", "-fpseudo-probe-for-profiling", "-o-"]).arg(source);
    let module = clang.arg(format!("{option}={}", profile.display())).succeeds();
    let fields = module.lines().skip_while(|line| !line.contains("\"ProfileFormat\""));
    let fields = fields.filter_map(|line| Some(line.split_once(" = ")?.1));
    let summary: Vec<_> = fields.take(8 + 2 + 16).filter(|line| line.contains(" i64 ")).collect();
    assert!(summary.len() > 20, "{module}");
    summary.join("\n")
}

#[test]
fn clang_sees_one_summary_whatever_is_off() {
    let folder = scratch();
    let text = |name, content| file(folder.path(), name, content);
    let (nested, counters) = (text("nested", NESTED), text("counters", COUNTERS));
    let samples = "-fprofile-sample-use";
    for (option, profile) in [
        (samples, convert(&nested, "--sample --binary")),
        (samples, convert(&nested, "--sample --extbinary --use-md5")),
        (samples, nested),
        (samples, text("probes", PROBES)),
        (samples, text("contexts", CONTEXTS)),
        ("-fprofile-use", convert(&counters, "--instr")),
    ] {
        let whole = summary(option, &profile);
        for pattern in PATTERNS {
            let part = summary(option, &filter(&profile, pattern).0);
            assert_eq!(part, whole, "{profile:?} {pattern}");
        }
    }
    // The test can tell: simply deleting a function shifts the summary.
    let cut = text("cut", NESTED.split_once("leaf:1300").unwrap().0);
    assert_ne!(summary(samples, &cut), summary(samples, &folder.path().join("nested")));
}

#[test]
fn no_single_decision_takes_a_text_summary_with_it() {
    let folder = scratch();
    for content in [NESTED, PROBES] {
        let profile = file(folder.path(), "profile", content);
        let show = |profile: &Path| {
            let mut show = llvm("llvm-profdata");
            let shown =
                show.args(["show", "--sample", "--detailed-summary"]).arg(profile).succeeds();
            shown[shown.find("Total functions").unwrap()..].to_owned()
        };
        let whole = show(&profile);
        for marker in filter(&profile, "y").1.lines() {
            let id = marker.strip_prefix("[bisect-match 0x").unwrap().trim_end_matches(']');
            // By its whole ID a decision takes its contents along; by a suffix it goes blank.
            for id in [id, &id[1..]] {
                assert_eq!(show(&filter(&profile, &format!("-x{id}")).0), whole, "{id}");
            }
        }
    }
}

#[test]
fn with_everything_on_a_binary_profile_is_unchanged() {
    let folder = scratch();
    let text = |name, content| file(folder.path(), name, content);
    let (nested, counters) = (text("nested", NESTED), text("counters", COUNTERS));
    let symbols = text("symbols", "main\nunseen\n");
    let listed = folder.path().join("listed");
    let mut merge = llvm("llvm-profdata");
    merge.args(["merge", "--sample", "--extbinary", "--prof-sym-list"]).args([&symbols, &nested]);
    merge.arg("-o").arg(&listed).succeeds();
    let mut version_12 = fs::read(convert(&counters, "--instr")).unwrap();
    version_12[8] = 12;
    // LLVM orders a table of hashed names by the names while it has them, so write it twice.
    let hashed = "--sample --extbinary --use-md5 --compress-all-sections";
    for profile in [
        convert(&nested, "--sample --binary"),
        convert(&convert(&nested, hashed), hashed),
        convert(&nested, "--sample --extbinary --gen-partial-profile --split-layout"),
        convert(&nested, "--sample --extbinary --profile-isfs"),
        convert(&text("probes", PROBES), "--sample --extbinary"),
        convert(&counters, "--instr"),
        convert(&counters, "--instr --write-prev-version"),
        file(folder.path(), "version-12", version_12),
        listed,
    ] {
        let (output, markers) = filter(&profile, "");
        assert_eq!(markers, "");
        assert!(fs::read(&profile).unwrap() == fs::read(output).unwrap(), "{profile:?}");
    }
    // The metadata of contexts is in a hash table's order, so their bytes can differ.
    let contexts = text("contexts", CONTEXTS);
    let as_text = |profile: &Path| fs::read(convert(profile, "--sample --text")).unwrap();
    assert_eq!(as_text(&filter(&contexts, "").0), as_text(&contexts));
}

#[test]
fn ids_ignore_counts_order_format_and_line_ends() {
    let folder = scratch();
    let ids =
        |profile: &Path| BTreeSet::from_iter(filter(profile, "y").1.lines().map(String::from));
    let profile = file(folder.path(), "nested", NESTED);
    let expected = ids(&profile);
    assert_eq!(expected.len(), 15);
    let (main, rest) = NESTED.split_at(NESTED.find("leaf:1300").unwrap());
    for content in [
        NESTED.replace("00", "7").replace("other:17", "other:999"),
        format!("{rest}{main}"),
        format!("\u{feff}# a comment\n\n{}", NESTED.trim_end().replace('\n', " \r\n")),
    ] {
        assert_eq!(ids(&file(folder.path(), "é variant", content)), expected);
    }
    assert_eq!(ids(&convert(&profile, "--sample --extbinary")), expected);
}

/// Patterns that users have saved depend on these.
#[test]
fn ids_are_the_documented_hashes() {
    let hash = |parts: &[&[u8]]| {
        let step = |hash: u64, &byte| (hash ^ u64::from(byte)).wrapping_mul(0x100000001b3);
        parts.concat().iter().fold(0xcbf29ce484222325, step).to_le_bytes()
    };
    let frame = |outer: [u8; 8], function: &str, line: u64, discriminator: u64| {
        hash(&[&outer, function.as_bytes(), &line.to_le_bytes(), &discriminator.to_le_bytes()])
    };
    let folder = scratch();
    let profile = file(folder.path(), "nested", NESTED);
    let top = hash(&[]);
    for (words, position, ending) in [
        ("function in other", top, "functionother"),
        ("went to leaf", frame(top, "main", 2, 1), "targetleaf"),
        ("ran 400", frame(top, "main", 2, 1), "line"),
        ("inline leaf", frame(frame(top, "main", 3, 0), "middle", 2, 0), "inlineleaf"),
    ] {
        let id = u64::from_le_bytes(hash(&[&position, ending.as_bytes()]));
        assert_eq!(term(&profile, words), format!("x{id:016x}"), "{words}");
    }
}

#[test]
fn what_holds_a_decision_stays_blank_around_it() {
    let folder = scratch();
    let profile = file(folder.path(), "nested", NESTED);
    let real_part = |pattern: String| {
        let text = filtered_text(&profile, &pattern);
        text[..text.find("\n__blockmark_ballast.0:0").unwrap()].to_owned()
    };
    let line = term(&profile, "main, line +3 > middle, line +2 > leaf, line +1: this line ran 7");
    assert_eq!(real_part(line), "main:1:0\n 3: middle:0\n  2: leaf:0\n   1: 7");
    assert_eq!(
        real_part(term(&profile, "went to leaf")),
        "main:1:0\n 2.1: 400 leaf:300 __blockmark_ballast.0:50 __blockmark_ballast.1:50"
    );
    let site = term(&profile, "inline middle");
    assert!(!filtered_text(&profile, &format!("-{site}")).contains("middle"));
}

#[test]
fn a_value_site_that_is_off_stays_empty_in_its_place() {
    let folder = scratch();
    let profile = file(folder.path(), "counters", COUNTERS);
    let (output, _) = filter(&profile, &term(&profile, "number 2 went to leaf 90 times, other 5"));
    let mut show = llvm("llvm-profdata");
    let shown = show.args(["show", "--all-functions", "--ic-targets"]).arg(output).succeeds();
    let counts: Vec<_> = shown.lines().filter(|line| line.starts_with("\t[")).collect();
    assert!(shown.contains("Indirect Call Site Count: 2") && shown.contains("shown: 1"), "{shown}");
    assert!(counts.len() == 2 && counts.iter().all(|line| line.starts_with("\t[  1,")), "{shown}");
}

#[test]
fn clones_are_numbered_again_when_a_path_is_off() {
    let folder = scratch();
    let text = "v1\n# hot\nm a.c\nf main alias\np 1 3 4\np 2 3\nc 0 1 3.1 4.1 2 3.2\nc 3 4\n\
        g 1:9,3.1:9 3.1:9,4.1:9 3.2:5,4:5\nt 3.2,1\nf leaf\nc 0\n";
    let profile = file(folder.path(), "propeller", text);
    assert_eq!(filter(&profile, "y").1.lines().count(), 6);
    assert_eq!(filtered_text(&profile, "n"), "v1\n");
    assert_eq!(
        filtered_text(&profile, &format!("-{}", term(&profile, "path 1 3 4"))),
        "v1\nf leaf\nc 0\nm a.c\nf main alias\np 2 3\nc 0 1 2 3.1\nc 3 4\ng 1:9 3.1:5,4:5\nt 3.1,1\n"
    );
    let old = file(folder.path(), "old", "!main\n!!0 2\n!!1\n!leaf\n!!0\n");
    assert_eq!(filtered_text(&old, &term(&old, "function in main")), "!main\n!!0 2\n");
}

#[test]
fn bolt_branches_are_decisions() {
    let folder = scratch();
    let text = "1 main 10e 1 leaf 0 2 10\n1 a\\ b 4 1 leaf 1a 0 7\n1 main 20 1 main 8 0 3\n";
    let profile = file(folder.path(), "fdata", text);
    let branch = term(&profile, "offset 0x10e went to leaf+0x0 10 times");
    assert_eq!(filtered_text(&profile, &branch), "1 main 10e 1 leaf 0 2 10\n");
}

#[test]
fn the_pattern_can_come_from_the_environment() {
    let folder = scratch();
    let profile = file(folder.path(), "nested", NESTED);
    let (output, markers) = filter(&profile, "!01");
    let mut command = blockmark();
    command.env("BLOCKMARK_PGOHASH", "!01").arg("filter").arg(&profile).args(["-o", "-"]);
    let printed = command.exits(0);
    assert_eq!((printed.stdout, printed.stderr), (fs::read_to_string(output).unwrap(), markers));
    assert!(command.env("BLOCKMARK_PGOHASH", "-0+1").exits(2).stderr.contains("cannot follow"));
}

#[test]
fn bad_input_names_its_cause() {
    let folder = scratch();
    for (content, cause) in [
        ("", "empty"),
        ("int main() {}\n", "not a profile"),
        ("v1\n", "no functions"),
        ("no_lbr cycles\n1 main 0 5\n", "plain samples"),
        ("v2\nf main\n", "version 1"),
        ("v1\nf main\nc 0 x\n", "line 3"),
        ("main:10:1\n 1: 5\n 2 oops\n", "line 3"),
        (":ir\nmain\n7\n2\n100\n", "truncated"),
        ("1 main 10e 1 leaf 0 2 10\n1 main\n", "line 2"),
    ] {
        let (profile, output) = (file(folder.path(), "broken", content), folder.path().join("out"));
        let error = blockmark().arg("filter").arg(profile).arg("-o").arg(&output).exits(2).stderr;
        assert!(error.contains("broken: ") && error.contains(cause), "{error}");
        assert!(!output.exists());
    }
}

/// LLVM's readers trust their input, and some of these make them crash.
#[test]
fn a_damaged_binary_profile_never_ends_in_a_signal() {
    let folder = scratch();
    let counters = convert(&file(folder.path(), "counters", COUNTERS), "--instr");
    let samples = convert(&file(folder.path(), "nested", NESTED), "--sample --extbinary");
    let mut refused = 0;
    for whole in [counters, samples].map(|profile| fs::read(profile).unwrap()) {
        for at in (1..12).map(|step| step * whole.len() / 12).chain([35]) {
            let mut changed = whole.clone();
            changed[at] ^= 0x7f;
            for damaged in [&whole[..at], &changed] {
                let mut command = blockmark();
                command.arg("filter").arg(file(folder.path(), "damaged", damaged));
                let output = command.args(["--pgohash=0", "-o", "/dev/null"]).output().unwrap();
                if !output.status.success() {
                    assert_eq!(output.status.code(), Some(2), "{at} {output:?}");
                    assert!(String::from_utf8_lossy(&output.stderr).contains("damaged: "));
                    refused += 1;
                }
            }
        }
    }
    assert!(refused >= 24, "{refused}");
}
