//! A program written against the public API, which must keep compiling in every later release.

pub mod support;

use std::path::Path;
use std::sync::Mutex;

use blockmark::{
    Binary, BlockIndex, Consumer, ErrorKind, Exit, Field, LoadOptions, Matcher, Observer, Profile,
    PropagateOptions, Rule, Scheme, Status, Target,
};
use support::{Run, blockmark, llvm, root, scratch};

/// Builds the program that the propagation cases use, and profiles it exactly.
fn profiled(binary: &Path, flags: &[&str]) -> (Binary, Profile) {
    let source = root().join("llvm-tests/propagate/changes.c");
    llvm("clang").args(["-O2", "-g"]).args(flags).arg(source).arg("-o").arg(binary).succeeds();
    let exact = binary.with_extension("exact");
    blockmark().args(["record", "--exact", "-o"]).arg(&exact).arg("--").arg(binary).succeeds();
    let binary = Binary::open(binary, None, &()).unwrap();
    let profile = blockmark::attribute(&binary, &[exact], &()).unwrap();
    (binary, profile)
}

fn entries(profile: &Profile, name: &str) -> Option<u64> {
    let (_, record) = profile.functions().find(|(function, _)| &*function.name == name)?;
    assert_eq!(record.counts.block(BlockIndex(0)), record.counts.entry());
    Some(record.counts.entry())
}

#[test]
fn a_profile_is_saved_merged_checked_carried_and_exported() {
    let folder = scratch();
    let [old, new, saved] = ["old", "new", "saved"].map(|name| folder.path().join(name));
    let (_, profile) = profiled(&old, &[]);
    let (binary, truth) = profiled(&new, &["-Dclassify=sort_out"]);
    assert_eq!(entries(&profile, "classify"), Some(40_000));
    let calls = profile.functions().flat_map(|(_, record)| record.counts.calls());
    let calls = calls.filter(|call| call.callee.is_some_and(|callee| &**callee == "classify"));
    assert_eq!(calls.map(|call| call.count).collect::<Vec<_>>(), [30_000, 10_000]);

    profile.save(&saved).unwrap();
    assert_eq!(Profile::open(&saved).unwrap(), profile);
    assert_eq!(
        entries(&blockmark::merge(&[&saved, &saved], &()).unwrap(), "classify"),
        Some(80_000)
    );

    let target = Target::of_binary(&binary, &());
    let verdict = blockmark::check(&profile, &target.program, &()).unwrap();
    assert_eq!(
        (&*verdict.functions[0].name, verdict.functions[0].status),
        ("classify", Status::Missing)
    );
    assert!(verdict.valid() < 0.5);
    let refusal = blockmark::export(&profile, Some(&binary), Consumer::Llvm, &()).err().unwrap();
    assert_eq!(refusal.kind(), ErrorKind::Mismatch);
    assert!(refusal.remedy().unwrap().contains("propagate"));

    let mut options = PropagateOptions::default();
    let carried = blockmark::propagate(&profile, &target, &options).unwrap();
    assert!(blockmark::edge_overlap(&carried.profile, &truth).unwrap() > Some(0.999));
    assert_eq!(carried.summary.lost, 0.0);
    let text =
        blockmark::export(&carried.profile, Some(&binary), Consumer::Llvm, &()).unwrap().text;
    assert!(text.starts_with("sort_out:") && text.lines().next().unwrap().ends_with(":40000"));

    options.matcher = Matcher::Llvm;
    let by_name = blockmark::propagate(&profile, &target, &options).map(|carried| carried.profile);
    assert_eq!(by_name.ok().and_then(|profile| entries(&profile, "sort_out")), None);
}

#[derive(Default)]
struct Tasks(Mutex<Vec<String>>);

impl Observer for Tasks {
    fn progress(&self, task: &str, _done: u64, _total: u64) {
        self.0.lock().unwrap().push(task.to_owned());
    }
}

#[test]
fn code_is_hashed_and_audited_as_the_command_does() {
    let folder = scratch();
    let (source, ir) = (root().join("llvm-tests/propagate/changes.c"), folder.path().join("ir"));
    llvm("clang").args(["-O2", "-g", "-c", "-emit-llvm"]).arg(source).arg("-o").arg(&ir).succeeds();

    let tasks = Tasks::default();
    let program =
        blockmark::load(&[&ir], &LoadOptions::with_scheme(Scheme::Stable), &tasks).unwrap();
    let table = blockmark().args(["hash", "--format", "json"]).arg(&ir).json();
    let (ours, theirs) = (&program.functions[0].blocks[0], &table["functions"][0]["blocks"][0]);
    assert_eq!(theirs["hash"], ours.hash.to_string());
    assert_eq!(theirs["fields"]["offset"], ours.hash.field(Field::Offset));
    assert_eq!(ours.exit, Exit::Branch);
    assert!(!tasks.0.lock().unwrap().is_empty());

    let findings = blockmark::audit(&[&ir], None, &()).unwrap();
    let report = blockmark().args(["audit", "--format", "json"]).arg(&ir).json();
    assert_eq!(findings.len(), report["findings"].as_array().unwrap().len());
    assert!(findings.iter().any(|finding| finding.rule == Rule::NoDiscriminators));

    let missing = blockmark::load(&["absent"], &LoadOptions::default(), &()).unwrap_err();
    assert_eq!((missing.kind(), missing.file()), (ErrorKind::Io, Some("absent")));
}
