//! `hash` and `verify` on real programs, against llc and llvm-readobj.

mod bad_input;
mod from_ir;
mod machine_code;
#[path = "../support/mod.rs"]
pub mod support;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, LazyLock, Mutex, OnceLock};

use serde_json::Value;
use support::{Run, blockmark, corpus, llvm, root};

/// Makes each value once, however many tests ask for it.
struct Cache<K, V>(Mutex<BTreeMap<K, Arc<OnceLock<V>>>>);

impl<K: Ord, V: Clone> Cache<K, V> {
    const fn new() -> Self {
        Self(Mutex::new(BTreeMap::new()))
    }

    fn get(&self, key: K, make: impl FnOnce() -> V) -> V {
        let cell = self.0.lock().unwrap().entry(key).or_default().clone();
        cell.get_or_init(make).clone()
    }
}

/// `hash --format json`, of a file that does not change.
fn table(code: &Path, options: &[&str]) -> Arc<Value> {
    static TABLES: Cache<(PathBuf, String), Arc<Value>> = Cache::new();
    TABLES.get((code.to_owned(), options.join(" ")), || {
        blockmark().arg("hash").arg(code).args(["--format", "json"]).args(options).json().into()
    })
}

/// A folder for files that several tests use.
fn workspace(name: &str) -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("hash").join(name);
    std::fs::create_dir_all(&folder).unwrap();
    folder
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn hex(value: &Value) -> u64 {
    u64::from_str_radix(&value.as_str().unwrap()[2..], 16).unwrap()
}

fn lua(variant: &str) -> PathBuf {
    corpus("lua-5.4.7", variant)
}

/// Builds a folder like one of the corpus: `emit` writes program.bc, and llc does the rest.
fn build(name: &str, emit: impl FnOnce(&Path)) -> PathBuf {
    let folder = workspace(name);
    emit(&folder);
    let flags = [
        "-O2",
        "-relocation-model=pic",
        "-basic-block-address-map",
        "-emit-bb-hash",
        "-filetype=obj",
    ];
    llvm("llc").args(flags).args(["program.bc", "-o", "program.o"]).current_dir(&folder).succeeds();
    folder
}

/// Lua's IR without its debug info.
static PLAIN: LazyLock<PathBuf> = LazyLock::new(|| {
    build("plain", |folder| {
        llvm("opt")
            .args(["-strip-debug", "-o", "program.bc"])
            .arg(lua("O2").join("program.bc"))
            .current_dir(folder)
            .succeeds();
    })
});

static CPP: LazyLock<PathBuf> = LazyLock::new(|| {
    build("cpp", |folder| {
        let source = root().join("tests/hash/exceptions.cpp");
        llvm("clang++")
            .args(["-O2", "-g", "-c", "-emit-llvm", "-o", "program.bc"])
            .arg(source)
            .current_dir(folder)
            .succeeds();
    })
});

static RUST: LazyLock<PathBuf> = LazyLock::new(|| {
    build("rust", |folder| {
        let flags = [
            "-O",
            "-Cdebuginfo=1",
            "-Cstrip=debuginfo",
            "--crate-name=program",
            "--emit=llvm-bc,link",
            "-Ccodegen-units=1",
        ];
        Command::new("rustc")
            .args(flags)
            .arg(root().join("tests/hash/words.rs.in"))
            .current_dir(folder)
            .succeeds();
    })
});
