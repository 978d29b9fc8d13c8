//! The audit of a real program. Each rule's own cases are in llvm-tests/audit.

#[allow(dead_code)]
mod support;

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;
use support::{Run, blockmark, corpus, llvm, root, scratch};

fn lua(file: &str) -> PathBuf {
    corpus("lua-5.4.7", "O2").join(file)
}

fn audit(code: impl Into<PathBuf>, format: &str) -> Command {
    let mut command = blockmark();
    command.arg("audit").arg(code.into()).args(["--format", format]);
    command
}

fn findings<'a>(report: &'a Value, rule: &'a str) -> impl Iterator<Item = &'a Value> {
    report["findings"].as_array().unwrap().iter().filter(move |finding| finding["rule"] == rule)
}

#[test]
fn the_report_adds_up_and_does_not_depend_on_threads() {
    let text = audit(lua("program"), "json").arg("-j1").succeeds();
    assert!(text == audit(lua("program"), "json").arg("-j5").succeeds());
    let report: Value = serde_json::from_str(&text).unwrap();
    assert_eq!((&report["format"], &report["version"]), (&"blockmark-audit".into(), &1.into()));
    assert_eq!(report["findings"][0]["kind"], "indirect-call");
    for (sites, noun) in [("calls", "call"), ("branches", "branch")] {
        let tally = &report["summary"][sites];
        assert_eq!(tally["line_zero"], findings(&report, &format!("line-zero-{noun}")).count());
        let rule = format!("shared-{noun}-location");
        let members = findings(&report, &rule).map(|f| f["members"].as_array().unwrap().len());
        assert_eq!(tally["shared"], members.sum::<usize>());
    }
    assert_eq!(
        audit(lua("program.o"), "json").json()["summary"]["rules"],
        report["summary"]["rules"]
    );
}

#[test]
fn sarif_follows_its_schema() {
    let folder = scratch();
    let log = folder.path().join("audit.sarif");
    // Two functions keep the validator quick, and have findings of most kinds.
    audit(lua("program"), "sarif")
        .args(["--function", "luaV_execute", "--function", "llex", "--deny", "line-zero-call"])
        .arg("--against")
        .arg(corpus("lua-5.4.6", "O2").join("program"))
        .arg("-o")
        .arg(&log)
        .exits(1);
    let validate = || {
        let mut command = Command::new(root().join("corpus/venv/bin/python"));
        command.args(["-m", "jsonschema", "-i"]).arg(&log);
        command.arg(corpus("sarif-2.1.0", "source").join("schema.json"));
        command
    };
    validate().succeeds();

    let mut sarif: Value = serde_json::from_slice(&fs::read(&log).unwrap()).unwrap();
    let run = &mut sarif["runs"][0];
    for result in run["results"].as_array().unwrap() {
        let rule = &run["tool"]["driver"]["rules"][result["ruleIndex"].as_u64().unwrap() as usize];
        assert_eq!(rule["id"], result["ruleId"]);
        assert_eq!(result["level"] == "error", result["ruleId"] == "line-zero-call");
    }
    run["results"].as_array_mut().unwrap().truncate(1);
    run["results"][0]["level"] = "dire".into();
    fs::write(&log, sarif.to_string()).unwrap();
    validate().exits(1);
}

#[test]
fn ir_predicts_what_clang_does_with_and_without_picking() {
    let folder = scratch();
    let compile = |name: &str, flags: &[&str]| {
        let output = folder.path().join(name);
        llvm("clang")
            .args(["-O2", "-g", "-fdebug-info-for-profiling", "-c"])
            .args(flags)
            .arg(corpus("lua-5.4.7", "source").join("llex.c"))
            .arg("-o")
            .arg(&output)
            .succeeds();
        output
    };
    let bitcode = compile("a.bc", &["-emit-llvm", "-Xclang", "-disable-llvm-passes"]);
    let predicted = audit(bitcode, "json").args(["--passes", "default<O2>"]).json();
    let plain = audit(compile("plain.o", &[]), "json").json();
    let picked = compile("picked.o", &["-mllvm", "-pick-merged-source-locations"]);
    let picked = audit(picked, "json").arg("--sites").json();

    let mut merges = 0;
    for rule in ["line-zero-call", "line-zero-branch"] {
        assert_eq!(findings(&predicted, rule).count(), findings(&plain, rule).count());
        let (merged, dropped): (Vec<_>, Vec<_>) =
            findings(&predicted, rule).map(|f| &f["loss"]).partition(|l| l["how"] == "merged");
        assert_eq!(dropped.len(), findings(&picked, rule).count());
        for loss in merged {
            let mut sites = picked["sites"].as_array().unwrap().iter();
            assert!(sites.any(|site| site["location"] == loss["kept"]), "{loss}");
            assert!(loss["pass"].is_string() && loss["repeatable"] == true, "{loss}");
            merges += 1;
        }
    }
    assert!(merges > 0);
}
