//! Lua 5.4.6's profile, carried to 5.4.7, against 5.4.7's own.

pub mod support;

use std::path::{Path, PathBuf};

use support::{Run, blockmark, corpus, lua_workload, scratch};

/// A Lua binary and its exact profile.
fn recorded(version: &str, folder: &Path) -> [PathBuf; 2] {
    let binary = corpus(version, "O2").join("program");
    let [exact, profile] =
        ["exact", "profile"].map(|kind| folder.join(format!("{version}.{kind}")));
    let mut record = blockmark();
    record.args(["record", "--exact", "-o"]).arg(&exact).arg("--").arg(&binary);
    record.args(lua_workload(3)).succeeds();
    blockmark().arg("attribute").args([&binary, &exact]).arg("-o").arg(&profile).succeeds();
    [binary, profile]
}

#[test]
fn lua_keeps_its_edge_overlap_from_one_release_to_the_next() {
    let folder = scratch();
    let [[_, old], [binary, exact]] = std::thread::scope(|scope| {
        let threads = ["lua-5.4.6", "lua-5.4.7"]
            .map(|version| scope.spawn(|| recorded(version, folder.path())));
        threads.map(|thread| thread.join().unwrap())
    });
    let overlap = |matcher: &str| {
        let carried = folder.path().join(matcher);
        let mut propagate = blockmark();
        propagate.args(["propagate", "--matcher", matcher, "-o"]).args([&carried, &old, &binary]);
        propagate.succeeds();
        let diff = blockmark().args(["diff", "--format", "json"]).args([&carried, &exact]).json();
        diff["edge_overlap"].as_f64().unwrap()
    };
    let (ours, llvm) = (overlap("graph"), overlap("llvm"));
    assert!(ours >= 0.994 && ours > llvm && llvm > 0.85, "ours {ours}, LLVM's rule {llvm}");
}
