//! Decoding, CFG recovery and the `portable` scheme.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

use crate::support::{Run, blockmark, corpus, llvm, root, scratch};
use crate::{CPP, Cache, PLAIN, RUST, hex, list, lua, table, workspace};

fn functions(table: &Value) -> BTreeMap<(&str, Option<&str>), &[Value]> {
    let all = list(&table["functions"]).iter();
    all.map(|f| ((f["name"].as_str().unwrap(), f["unit"].as_str()), list(&f["blocks"]))).collect()
}

/// Requires each of `part`'s functions to have the same hashes in `whole`.
fn assert_hashes_survive(part: &Path, whole: &Path) {
    let (part, whole) = (table(part, &[]), table(whole, &[]));
    let hashes = |function: &Value| {
        list(&function["blocks"]).iter().map(|block| hex(&block["hash"])).collect::<Vec<_>>()
    };
    let linked: BTreeSet<_> =
        list(&whole["functions"]).iter().map(|f| (f["name"].as_str(), hashes(f))).collect();
    // gcc has luaX_init take the address just before an array, which is where another may start.
    for function in list(&part["functions"]).iter().filter(|f| f["name"] != "luaX_init") {
        let name = &function["name"];
        assert!(linked.contains(&(name.as_str(), hashes(function))), "{name}");
    }
}

fn without_map(file: &Path) -> PathBuf {
    static STRIPPED: Cache<PathBuf, PathBuf> = Cache::new();
    STRIPPED.get(file.to_owned(), || {
        let name = [file.parent().unwrap(), file].map(|path| path.file_name().unwrap());
        let stripped = workspace("without-map").join(name.join("-".as_ref()));
        llvm("llvm-objcopy")
            .args(["--wildcard", "--remove-section=*.llvm_bb_addr_map"])
            .arg(file)
            .arg(&stripped)
            .succeeds();
        stripped
    })
}

/// Compares what decoding alone finds with the address map and the code generator's own edges.
fn recovery_matches(folder: &Path, file: &str) -> usize {
    let truth = table(&folder.join("program.bc"), &["--scheme", "llvm22"]);
    let mapped = table(&folder.join(file), &[]);
    let recovered = table(&without_map(&folder.join(file)), &[]);
    let by_name = |table| {
        functions(table)
            .into_iter()
            .map(|((name, _), blocks)| (name, blocks))
            .collect::<BTreeMap<_, _>>()
    };
    let (mapped, recovered) = (by_name(&mapped), by_name(&recovered));

    let mut tables = 0;
    for (name, truth) in by_name(&truth) {
        let (mapped, recovered) = (mapped[name], recovered[name]);
        // The code generator and the map list the same blocks in the same order.
        assert!(truth.iter().map(|block| &block["id"]).eq(mapped.iter().map(|block| &block["id"])));
        let positions: BTreeMap<_, _> = truth.iter().map(|b| b["id"].as_u64()).zip(0..).collect();
        let find = |id: &Value| -> usize { positions[&id.as_u64()] };
        // An empty block stands for the one after it.
        let start = |id: &Value| {
            mapped[find(id)..]
                .iter()
                .find(|block| block["size"] != 0)
                .map(|block| hex(&block["address"]))
        };
        let starts: BTreeSet<_> = recovered.iter().map(|block| hex(&block["address"])).collect();
        for (position, block) in truth.iter().enumerate() {
            let is_real = |id: &&Value| {
                let target = &truth[find(id)];
                target["landing_pad"] != true
                    && (target["instruction_count"] != 0 || target["exit"] != "unreachable")
            };
            let expected: BTreeSet<_> =
                list(&block["successors"]).iter().filter(is_real).filter_map(start).collect();
            let decoded: BTreeSet<_> =
                list(&mapped[position]["successors"]).iter().filter_map(start).collect();
            assert!(decoded.is_superset(&expected), "{name}: block {} lacks an edge", block["id"]);
            if matches!(block["exit"].as_str(), Some("branch" | "jump" | "switch")) {
                assert!(
                    starts.is_superset(&expected),
                    "{name}: a target of block {} is not recovered",
                    block["id"]
                );
            }
            if block["landing_pad"] == true {
                let pad =
                    recovered.iter().find(|pad| Some(hex(&pad["address"])) == start(&block["id"]));
                assert!(
                    pad.is_some_and(|pad| pad["landing_pad"] == true),
                    "{name}: landing pad {}",
                    block["id"]
                );
            }
            if block["exit"] == "switch" {
                let end = |block: &Value| hex(&block["address"]) + block["size"].as_u64().unwrap();
                let jump =
                    recovered.iter().find(|jump| end(jump) == end(&mapped[position])).unwrap();
                let found = list(&jump["successors"])
                    .iter()
                    .map(|id| hex(&recovered[id.as_u64().unwrap() as usize]["address"]));
                let all: BTreeSet<_> =
                    list(&block["successors"]).iter().filter_map(start).collect();
                let found: BTreeSet<_> = found.collect();
                assert!(
                    found.is_superset(&expected) && found.is_subset(&all),
                    "{name}: the table of block {}",
                    block["id"]
                );
                tables += 1;
            }
        }
    }
    tables
}

#[test]
fn recovery_finds_luas_blocks_and_jump_tables() {
    assert!(recovery_matches(&lua("O2"), "program") > 50);
}

#[test]
fn recovery_finds_luas_blocks_and_jump_tables_on_aarch64() {
    assert!(recovery_matches(&lua("aarch64"), "program") > 50);
}

#[test]
fn recovery_finds_landing_pads_and_tables_in_cpp_and_rust_objects() {
    assert!(recovery_matches(&CPP, "program.o") > 0);
    assert!(recovery_matches(&RUST, "program.o") > 0);
}

#[test]
fn portable_is_the_same_in_an_object_and_its_executable() {
    for variant in ["O2", "aarch64"] {
        let folder = lua(variant);
        let [object, executable] = ["program.o", "program"].map(|name| folder.join(name));
        assert_hashes_survive(&object, &executable);
        assert_hashes_survive(&without_map(&object), &without_map(&executable));
    }
}

#[test]
fn portable_is_the_same_without_debug_info() {
    let objects = [lua("O2").join("program.o"), PLAIN.join("program.o")];
    let verify = |options: &[&str]| {
        let mut command = blockmark();
        command.arg("verify").arg(&objects[0]).arg("--against").arg(&objects[1]).args(options);
        command
    };
    let result = verify(&["--scheme", "portable", "--format", "json"]).output().unwrap();
    let result: Value = serde_json::from_slice(&result.stdout).unwrap();
    assert!(result["checks"][0]["function_count"].as_u64() > Some(600));
    // Now and then -g changes LLVM's code, and only then may a hash change.
    for function in list(&result["checks"][0]["functions"]) {
        let symbol = format!("--disassemble-symbols={}", function["name"].as_str().unwrap());
        let [with, without] = objects.each_ref().map(|object| {
            let listing =
                llvm("llvm-objdump").args([&symbol, "--no-show-raw-insn"]).arg(object).succeeds();
            listing
                .lines()
                .skip(3)
                .filter_map(|line| line.split('\t').nth(1).map(str::to_owned))
                .collect::<Vec<_>>()
        });
        assert_ne!(with, without, "{symbol}");
    }
    assert!(verify(&[]).exits(1).stdout.contains("-g moved the offsets"));
}

#[test]
fn portable_survives_any_link_of_gccs_objects() {
    let folder = scratch();
    let mut sources: Vec<_> = corpus("lua-5.4.7", "source")
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .collect();
    sources.retain(|path| path.extension().is_some_and(|extension| extension == "c"));
    let mut objects: Vec<_> = sources
        .iter()
        .map(|path| Path::new(path.file_name().unwrap()).with_extension("o"))
        .collect();
    let gcc = || {
        let mut gcc = Command::new("gcc");
        gcc.current_dir(&folder);
        gcc
    };
    gcc()
        .args(["-O1", "-freorder-blocks-and-partition", "-fPIC", "-ffunction-sections", "-c"])
        .args(&sources)
        .succeeds();
    llvm("llvm-ar").args(["rc", "lua.a"]).args(&objects).current_dir(&folder).succeeds();
    let lld = format!("-B{}", Path::new(llvm("ld.lld").get_program()).parent().unwrap().display());
    for link in [&["-pie"][..], &["-no-pie"], &["-shared"], &["-fuse-ld=lld", &lld]] {
        let name = format!("linked{}", link[0]);
        objects.rotate_left(7);
        objects.reverse();
        gcc().args(link).args(&objects).args(["-lm", "-o", &name]).succeeds();
        assert_hashes_survive(&folder.path().join("lua.a"), &folder.path().join(name));
    }
}

#[test]
fn gcc_and_rustc_binaries_need_no_flags() {
    let folder = scratch();
    let cpp = folder.path().join("cpp");
    Command::new("g++")
        .arg("-O2")
        .arg(root().join("tests/hash/exceptions.cpp"))
        .arg("-o")
        .arg(&cpp)
        .succeeds();
    assert!(llvm("llvm-nm").arg(&cpp).succeeds().contains("main.cold"));
    for binary in [lua("gcc").join("program"), cpp, RUST.join("program")] {
        let printed = blockmark().arg("hash").arg(&binary).args(["--format", "json"]).exits(0);
        assert_eq!(printed.stderr, "");
        let table: Value = serde_json::from_str(&printed.stdout).unwrap();
        let (mut blocks, mut unreached) = (0, 0);
        for ((name, _), all) in functions(&table) {
            assert!(!name.ends_with(".cold"), "{name}");
            let reached: BTreeSet<_> = all
                .iter()
                .flat_map(|block| list(&block["successors"]))
                .map(Value::as_u64)
                .collect();
            blocks += all.len();
            unreached += all[1..]
                .iter()
                .filter(|block| {
                    block["landing_pad"] != true && !reached.contains(&block["id"].as_u64())
                })
                .count();
        }
        // A jump table that was not found would leave its cases without a predecessor.
        assert!(
            unreached * 200 < blocks,
            "{}: {unreached} of {blocks} blocks are unreached",
            binary.display()
        );
    }
}

#[test]
fn a_json_table_reads_back_unchanged() {
    let folder = scratch();
    let file = folder.path().join("table");
    blockmark()
        .arg("hash")
        .arg(lua("O2").join("program"))
        .args(["--format", "json", "-o"])
        .arg(&file)
        .succeeds();
    let again = blockmark().arg("hash").arg(&file).args(["--format", "json", "-j1"]).succeeds();
    assert!(again == std::fs::read_to_string(&file).unwrap());
}
