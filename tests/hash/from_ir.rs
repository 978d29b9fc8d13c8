//! IR through the code generator.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;

use serde_json::Value;

use crate::support::{Run, blockmark, llvm, root, scratch};
use crate::{CPP, PLAIN, RUST, hex, list, lua, table};

const POINTER_BITS: u64 = 0xffff << 32;

/// Each function's blocks as (ID, hash), as llvm-readobj reads them.
fn address_map(object: &Path) -> BTreeMap<String, Vec<(u64, u64)>> {
    let dump = llvm("llvm-readobj")
        .args(["--bb-addr-map", "--elf-output-style=JSON"])
        .arg(object)
        .succeeds();
    let mut functions = BTreeMap::<_, Vec<_>>::new();
    let (mut name, mut id) = (String::new(), 0);
    // The output repeats its key for each section, which a JSON reader would collapse.
    for field in dump.split([',', '{', '}']) {
        match field.split_once(':') {
            Some(("\"Name\"", value)) => name = value.trim_matches('"').to_owned(),
            Some(("\"ID\"", value)) => id = value.parse().unwrap(),
            Some(("\"Hash\"", value)) => {
                functions.entry(name.clone()).or_default().push((id, value.parse().unwrap()))
            }
            _ => {}
        }
    }
    functions
}

fn hashes(table: &Value) -> BTreeMap<String, Vec<(u64, u64)>> {
    let block = |block: &Value| (block["id"].as_u64().unwrap(), hex(&block["hash"]));
    let function = |f: &Value| {
        (f["name"].as_str().unwrap().to_owned(), list(&f["blocks"]).iter().map(block).collect())
    };
    list(&table["functions"]).iter().map(function).collect()
}

fn llvm22_equals_llc(folder: &Path, least_blocks: usize) {
    let expected = address_map(&folder.join("program.o"));
    assert!(expected.values().map(Vec::len).sum::<usize>() >= least_blocks);
    assert_eq!(hashes(&table(&folder.join("program.o"), &["--scheme", "llvm22"])), expected);

    let ours = hashes(&table(&folder.join("program.bc"), &["--scheme", "llvm22"]));
    assert!(ours.keys().eq(expected.keys()));
    let masked = |blocks: &[(u64, u64)]| {
        blocks.iter().map(|(id, hash)| (*id, hash & !POINTER_BITS)).collect::<Vec<_>>()
    };
    for (name, blocks) in &expected {
        assert_eq!(masked(&ours[name]), masked(blocks), "{name}");
    }
}

#[test]
fn llvm22_equals_llc_on_lua() {
    llvm22_equals_llc(&lua("O2"), 9000);
}

#[test]
fn llvm22_equals_llc_on_lua_for_aarch64() {
    llvm22_equals_llc(&lua("aarch64"), 9000);
}

#[test]
fn llvm22_equals_llc_on_cpp_with_exceptions() {
    llvm22_equals_llc(&CPP, 200);
}

#[test]
fn llvm22_equals_llc_on_rust() {
    llvm22_equals_llc(&RUST, 200);
}

#[test]
fn stable_on_four_threads_equals_a_reference_inside_llc() {
    let folder = scratch();
    // LLVM cannot read back all the debug info that it writes into MIR.
    let bitcode = PLAIN.join("program.bc");
    let flags = Command::new("llvm-config-22").arg("--cxxflags").succeeds();
    let source = root().join("tests/hash/stable_reference.cpp");
    llvm("clang++")
        .args(flags.split_whitespace())
        .args(["-shared", "-fPIC", "-o", "reference.so"])
        .arg(source)
        .current_dir(&folder)
        .succeeds();
    let llc = || {
        let mut llc = llvm("llc");
        llc.args(["-O2", "-relocation-model=pic"]).current_dir(&folder);
        llc
    };
    llc().args(["-stop-after=unpack-mi-bundles", "-o", "program.mir"]).arg(&bitcode).succeeds();
    let expected = llc()
        .args([
            "-load=./reference.so",
            "-run-pass=stable-reference",
            "program.mir",
            "-o",
            "/dev/null",
        ])
        .succeeds();

    let ours = table(&bitcode, &["-j4"]);
    assert_eq!(ours["scheme"], "stable");
    let mut expected = expected.lines();
    let map = address_map(&PLAIN.join("program.o"));
    for function in list(&ours["functions"]) {
        let name = function["name"].as_str().unwrap();
        for (block, (_, from_llc)) in list(&function["blocks"]).iter().zip(&map[name]) {
            let fields = &block["fields"];
            assert_eq!(
                Some(&*format!("{name} {} {}", fields["offset"], fields["instructions"])),
                expected.next()
            );
            // The opcodes and the neighbours are those of llvm22.
            assert_eq!((hex(&block["hash"]) ^ from_llc) & 0xffff_0000_ffff_0000, 0);
        }
    }
    assert_eq!(expected.next(), None);
}

#[test]
fn verify_accepts_cpp_and_rust() {
    for folder in [&*CPP, &*RUST] {
        let result =
            blockmark().args(["verify", "--format", "json"]).arg(folder.join("program.bc")).json();
        let checks = list(&result["checks"]);
        assert_eq!(checks.len(), 2);
        assert!(
            checks
                .iter()
                .all(|check| check["passed"] == true && check["block_count"].as_u64() > Some(200))
        );
    }
}

#[test]
fn two_runs_of_llc_differ_in_the_instruction_field_alone() {
    let again = crate::build("again", |folder| {
        std::fs::copy(lua("O2").join("program.bc"), folder.join("program.bc")).unwrap();
    });
    let verify = |options: &[&str]| {
        let mut command = blockmark();
        command
            .arg("verify")
            .arg(lua("O2").join("program.o"))
            .arg("--against")
            .arg(again.join("program.o"))
            .args(options);
        command
    };
    let text = verify(&[]).exits(1).stdout;
    assert_eq!(text.matches(" field (bits ").count(), 1, "{text}");
    assert!(text.contains("The instructions field (bits 32-47) differs"), "{text}");
    assert_eq!(text.matches("Likely cause").count(), 1, "{text}");
    assert!(text.contains("LLVM 22's pointer hashing"), "{text}");
    verify(&["--scheme", "portable"]).exits(0);
}
