//! `check` on Lua: against clang's own warnings, and across the origins of blocks.

pub mod support;

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use support::{Run, blockmark, corpus, llvm, lua_workload, scratch};

fn check(old: &Path, code: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Value {
    blockmark().args(["check", "--format=json"]).arg(old).args(code).json()
}

fn named(verdict: &Value, status: &str) -> BTreeSet<String> {
    let functions = verdict["functions"].as_array().unwrap().iter();
    let chosen = functions.filter(|function| function["status"] == status);
    chosen.map(|function| function["name"].as_str().unwrap().to_owned()).collect()
}

fn files(folder: &Path, extension: &str) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.filter(|path| path.extension().is_some_and(|found| found == extension)).collect()
}

/// Lua's sources in a folder of their own, since static functions are named after their path.
struct Lua(tempfile::TempDir);

impl Lua {
    fn new(version: &str) -> Self {
        let (source, folder) = (corpus(version, "source"), scratch());
        for file in [files(&source, "c"), files(&source, "h")].concat() {
            fs::copy(&file, folder.path().join(file.file_name().unwrap())).unwrap();
        }
        Self(folder)
    }

    /// Returns the warnings.
    fn compile(&self, flags: &[&str]) -> String {
        let sources = files(self.0.path(), "c");
        let sources = sources.iter().map(|path| path.file_name().unwrap());
        llvm("clang").args(flags).args(sources).current_dir(&self.0).exits(0).stderr
    }

    fn profile(&self, flag: &str) -> PathBuf {
        self.compile(&[flag, "-lm", "-o", "lua"]);
        let [lua, raw, indexed] =
            ["lua", "raw", "lua.profdata"].map(|name| self.0.path().join(name));
        Command::new(lua).args(lua_workload(1)).env("LLVM_PROFILE_FILE", &raw).succeeds();
        llvm("llvm-profdata").arg("merge").arg(raw).arg("-o").arg(&indexed).succeeds();
        indexed
    }
}

#[test]
fn front_end_staleness_is_what_clang_warns_about() {
    let (old, new) = (Lua::new("lua-5.4.6"), Lua::new("lua-5.4.7"));
    let profile = old.profile("-fprofile-instr-generate");
    new.compile(&["-fprofile-instr-generate", "-c"]);
    let objects = files(new.0.path(), "o");
    let verdict = check(&profile, &objects);
    let reshaped = named(&verdict, "reshaped");

    // The warnings only count functions. The IR names them: they get no entry count.
    let use_profile = format!("-fprofile-instr-use={}", profile.display());
    let warnings = new.compile(&[&use_profile, "-S", "-emit-llvm"]);
    let counts = warnings.lines().filter(|line| line.contains("mismatched data"));
    let count = |line: &str| line.split(", ").nth(1)?.split(' ').next()?.parse::<usize>().ok();
    assert_eq!(reshaped.len(), counts.map(|line| count(line).unwrap()).sum::<usize>());
    let mut unprofiled = BTreeSet::new();
    for module in files(new.0.path(), "ll") {
        let text = fs::read_to_string(&module).unwrap();
        for line in
            text.lines().filter(|line| line.starts_with("define") && !line.contains("!prof"))
        {
            let name = line.split_once('@').unwrap().1.split_once('(').unwrap().0;
            let file = format!("{}.c:", module.file_stem().unwrap().display());
            unprofiled.insert(if line.contains(" internal ") { file + name } else { name.into() });
        }
    }
    assert!(reshaped.len() > 10 && reshaped.is_subset(&unprofiled), "{reshaped:?}\n{unprofiled:?}");
    assert_eq!(verdict["added_functions"], unprofiled.len() - reshaped.len());

    // As a text profile from a compiler with another hash would be: all hashes differ.
    let text = llvm("llvm-profdata").args(["merge", "--text", "-o", "-"]).arg(&profile).succeeds();
    let rehash = |part: &str| {
        let (hash, rest) = part.split_once('\n').unwrap();
        format!(
            "{}\n{rest}",
            hash.parse::<u64>().map_or(hash.into(), |hash| (hash >> 6).to_string())
        )
    };
    let parts: Vec<_> = text.split("# Func Hash:\n").map(rehash).collect();
    fs::write(&profile, parts.join("")).unwrap();
    let printed = blockmark().arg("check").arg(&profile).args(&objects).exits(2);
    assert!(printed.stderr.contains("an older hash version"), "{}", printed.stderr);
}

#[test]
fn ir_level_staleness_is_what_clang_warns_about() {
    let (old, new) = (Lua::new("lua-5.4.6"), Lua::new("lua-5.4.7"));
    let profile = old.profile("-fprofile-generate");
    new.compile(&["-fprofile-generate", "-c", "-emit-llvm"]);
    let reshaped = named(&check(&profile, files(new.0.path(), "bc")), "reshaped");

    let warnings =
        new.compile(&[&format!("-fprofile-use={}", profile.display()), "-c", "-emit-llvm"]);
    let names = warnings
        .lines()
        .filter_map(|line| line.split_once("(hash mismatch) ")?.1.split(' ').next());
    let mut warned: Vec<_> = names.collect();
    let mut stale: Vec<_> = reshaped.iter().map(|name| name.rsplit(';').next().unwrap()).collect();
    warned.sort();
    stale.sort();
    assert!(warned.len() > 10, "{warnings}");
    assert_eq!(stale, warned);
}

#[test]
fn shapes_agree_between_an_address_map_recovery_and_the_object() {
    let (lua, folder) = (corpus("lua-5.4.7", "O2"), scratch());
    let unmapped = folder.path().join("unmapped");
    llvm("llvm-objcopy")
        .args(["--regex", "-R", ".*llvm_bb_addr_map"])
        .arg(lua.join("program"))
        .arg(&unmapped)
        .succeeds();
    assert_eq!(check(&lua.join("program"), [unmapped])["valid"], 1.0);
    assert_eq!(check(&lua.join("program.o"), [lua.join("program")])["shares"]["same"], 1.0);
}

#[test]
fn debug_info_leaves_optimised_functions_the_same() {
    let (source, folder) = (corpus("lua-5.4.7", "source").join("lstrlib.c"), scratch());
    let [plain, debug] = ["-g0", "-g"].map(|flag| {
        let object = folder.path().join(flag);
        llvm("clang").args(["-O2", "-c", flag]).arg(&source).arg("-o").arg(&object).succeeds();
        object
    });
    assert_eq!(check(&plain, [debug])["shares"]["same"], 1.0);
}
