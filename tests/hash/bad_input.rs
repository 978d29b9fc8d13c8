//! Damaged input gives a table or one clear error, and never a panic or a signal.

use std::fs;
use std::path::Path;

use proptest::prelude::RngExt;
use proptest::test_runner::{RngAlgorithm, TestRng};

use crate::CPP;
use crate::support::{Run, blockmark, llvm, scratch};

fn survives_damage(original: &Path, rounds: usize) {
    let original = fs::read(original).unwrap();
    let folder = scratch();
    let (input, output) = (folder.path().join("damaged"), folder.path().join("table"));
    let mut random = TestRng::deterministic_rng(RngAlgorithm::ChaCha);
    let mut refused = 0;
    for round in 0..rounds {
        let mut bytes = original.clone();
        if round % 4 == 0 {
            bytes.truncate(random.random_range(0..original.len()));
        } else {
            (0..random.random_range(1..40))
                .for_each(|_| bytes[random.random_range(0..original.len())] = random.random());
        }
        fs::write(&input, bytes).unwrap();
        fs::write(&output, "earlier").unwrap();
        let result = blockmark()
            .args(["hash", "--quiet"])
            .arg(&input)
            .arg("-o")
            .arg(&output)
            .output()
            .unwrap();
        let message = String::from_utf8_lossy(&result.stderr);
        if !result.status.success() {
            assert_eq!(result.status.code(), Some(2), "round {round}: {message}");
            assert!(
                message.starts_with(&format!("error: {}", input.display())),
                "round {round}: {message}"
            );
            assert_eq!(message.lines().count(), 1, "round {round}: {message}");
            assert_eq!(fs::read(&output).unwrap(), b"earlier");
            refused += 1;
        }
    }
    assert!(refused >= rounds / 4);
}

#[test]
fn damaged_objects() {
    survives_damage(&CPP.join("program.o"), 60);
}

#[test]
fn damaged_executables() {
    let folder = scratch();
    let executable = folder.path().join("program");
    llvm("clang++")
        .arg(CPP.join("program.o"))
        .args(["-Wl,--strip-debug", "-o"])
        .arg(&executable)
        .succeeds();
    survives_damage(&executable, 60);
}

#[test]
fn damaged_bitcode() {
    survives_damage(&CPP.join("program.bc"), 24);
}

#[test]
fn damaged_tables() {
    let folder = scratch();
    let table = folder.path().join("table");
    blockmark()
        .arg("hash")
        .arg(CPP.join("program.o"))
        .args(["--format", "json", "-o"])
        .arg(&table)
        .succeeds();
    survives_damage(&table, 24);
}
