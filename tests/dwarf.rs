//! Locations, in every form that debug info takes, against llvm-symbolizer's.

#[allow(dead_code)]
mod support;

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};
use support::{Run, blockmark, corpus, llvm, root, scratch};

const CLANG: [&str; 4] = ["-O2", "-g", "-fdebug-info-for-profiling", "-fPIC"];

fn audit(code: &Path) -> Command {
    let mut command = blockmark();
    command.arg("audit").arg(code).args(["--format", "json", "--sites"]);
    command
}

fn sites(command: &mut Command) -> Vec<Value> {
    serde_json::from_value(command.json()["sites"].take()).unwrap()
}

/// What does not depend on where the code was put.
fn locations(command: &mut Command) -> Vec<String> {
    let describe = |site: &Value| format!("{} {}", site["function"], site["location"]);
    let mut locations: Vec<_> = sites(command).iter().map(describe).collect();
    locations.sort();
    locations
}

/// Compares every call and branch, and returns how many were inlined.
#[track_caller]
fn matches_symbolizer(binary: &Path) -> usize {
    let mut sites = sites(&mut audit(binary));
    sites.retain(|site| site["status"] != "missing");
    let folder = scratch();
    let list = folder.path().join("addresses");
    let addresses = sites.iter().map(|site| format!("{}\n", site["address"].as_str().unwrap()));
    fs::write(&list, addresses.collect::<String>()).unwrap();
    let answers = llvm("llvm-symbolizer")
        .args(["--no-demangle", "--no-debuginfod", "--output-style=JSON", "--obj"])
        .arg(binary)
        .stdin(File::open(list).unwrap())
        .succeeds();
    assert!(!sites.is_empty() && answers.lines().count() == sites.len());
    for (site, answer) in sites.iter().zip(answers.lines()) {
        let answer: Value = serde_json::from_str(answer).unwrap();
        // It names the outermost frame after a symbol, which can be an alias or have a suffix.
        let stack = |frames: &Value, [name, fields @ ..]: [&str; 6]| -> Vec<Value> {
            let frames = frames.as_array().unwrap();
            let frame = |(depth, frame): (usize, &Value)| {
                let name = (depth + 1 < frames.len()).then(|| &frame[name]);
                json!([name, fields.map(|field| &frame[field])])
            };
            frames.iter().enumerate().map(frame).collect()
        };
        let ours = ["function", "file", "line", "column", "discriminator", "decl_line"];
        let theirs = ["FunctionName", "FileName", "Line", "Column", "Discriminator", "StartLine"];
        assert_eq!(stack(&site["location"], ours), stack(&answer["Symbol"], theirs), "{site}");
    }
    sites.iter().filter(|site| site["location"][1].is_object()).count()
}

/// A folder to build two small files of Lua in.
struct Workshop(tempfile::TempDir);

impl Workshop {
    fn new() -> Self {
        Self(scratch())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn run(&self, mut tool: Command, arguments: &[&str]) {
        tool.current_dir(self.0.path()).args(arguments).succeeds();
    }

    /// Makes lcorolib.o and lutf8lib.o, each with its own flags, and links them into `library`.
    fn build(&self, compiler: fn() -> Command, flags: [&[&str]; 2], link: &[&str]) -> PathBuf {
        let source = corpus("lua-5.4.7", "source");
        for (file, flags) in ["lcorolib.c", "lutf8lib.c"].into_iter().zip(flags) {
            let mut command = compiler();
            command.arg("-c").arg(source.join(file));
            self.run(command, flags);
        }
        self.run(
            compiler(),
            &[&["-shared", "lcorolib.o", "lutf8lib.o", "-o", "library"], link].concat(),
        );
        self.path("library")
    }
}

fn clang() -> Command {
    let mut command = llvm("clang");
    command.args(CLANG);
    command
}

fn gcc() -> Command {
    let mut command = Command::new("gcc");
    command.args(["-O2", "-g", "-fPIC"]);
    command
}

#[test]
fn lua_matches_llvm_symbolizer() {
    for variant in ["O2", "gcc", "aarch64"] {
        assert!(matches_symbolizer(&corpus("lua-5.4.7", variant).join("program")) > 1000);
    }
}

#[test]
fn cpp_and_rust_match_llvm_symbolizer() {
    let shop = Workshop::new();
    let source = |name| root().join("tests/data").join(name);
    let mut cpp = llvm("clang++");
    cpp.args(CLANG).arg(source("inlining.cpp"));
    shop.run(cpp, &["-fdebug-types-section", "-o", "cpp"]);
    assert!(matches_symbolizer(&shop.path("cpp")) > 20);

    let mut rustc = Command::new("rustc");
    rustc.arg(source("inlining.rs"));
    shop.run(rustc, &["-O", "-g", "-o", "rust"]);
    assert!(matches_symbolizer(&shop.path("rust")) > 1000);
}

#[test]
fn versions_2_to_5_mix_in_one_file() {
    for compiler in [clang, gcc] {
        for flags in [["-gdwarf-2", "-gdwarf-5"], ["-gdwarf-4", "-gdwarf-3"]] {
            let shop = Workshop::new();
            let flags = flags.map(|version| [version, "-ffunction-sections"]);
            assert!(matches_symbolizer(&shop.build(compiler, [&flags[0], &flags[1]], &[])) > 0);
        }
    }
}

#[test]
fn line_tables_only_and_lto_keep_inline_stacks() {
    for flag in ["-gline-tables-only", "-flto"] {
        let shop = Workshop::new();
        assert!(matches_symbolizer(&shop.build(clang, [&[flag]; 2], &[flag, "-fuse-ld=lld"])) > 0);
    }
    assert!(matches_symbolizer(&Workshop::new().build(gcc, [&["-flto"]; 2], &["-flto"])) > 0);
}

#[test]
fn objects_archives_and_compression_change_nothing() {
    let shop = Workshop::new();
    let library = shop.build(clang, [&["-ffunction-sections", "-gz=zlib"], &["-gdwarf-4"]], &[]);
    let expected = locations(&mut audit(&library));
    shop.run(llvm("llvm-ar"), &["rc", "both.a", "lcorolib.o", "lutf8lib.o"]);
    assert_eq!(locations(&mut audit(&shop.path("both.a"))), expected);
    for format in ["zlib", "zstd"] {
        let flag = format!("--compress-debug-sections={format}");
        shop.run(llvm("llvm-objcopy"), &[&flag, "library", format]);
        assert_eq!(locations(&mut audit(&shop.path(format))), expected);
    }
}

#[test]
fn split_dwarf_is_found_in_files_and_packages() {
    for (compiler, version) in
        [(clang as fn() -> _, "-gdwarf-5"), (clang, "-gdwarf-4"), (gcc, "-gdwarf-4")]
    {
        let shop = Workshop::new();
        let expected = locations(&mut audit(&shop.build(compiler, [&[version]; 2], &[])));
        let library = shop.build(compiler, [&[version, "-gsplit-dwarf"]; 2], &[]);
        assert_eq!(locations(&mut audit(&library)), expected);

        shop.run(llvm("llvm-dwp"), &["lcorolib.dwo", "lutf8lib.dwo", "-o", "elsewhere.dwp"]);
        fs::rename(shop.path("lcorolib.dwo"), shop.path("lutf8lib.dwo")).unwrap();
        let warnings = audit(&library).exits(0).stderr;
        assert_eq!(warnings.lines().count(), 1, "{warnings}");
        assert!(warnings.contains("missing or from another build: 2, such as lcorolib.dwo"));

        let package = shop.path("elsewhere.dwp");
        assert_eq!(locations(audit(&library).arg("--debug-file").arg(&package)), expected);
        fs::rename(package, shop.path("library.dwp")).unwrap();
        assert_eq!(locations(&mut audit(&library)), expected);
    }
}

#[test]
fn separate_debug_files_are_found_and_checked() {
    let shop = Workshop::new();
    let library = shop.build(clang, [&[]; 2], &["-Wl,--build-id=0xabcdef01"]);
    let expected = locations(&mut audit(&library));
    let objcopy = |arguments: &[&str]| shop.run(Command::new("objcopy"), arguments);
    objcopy(&["--only-keep-debug", "library", "kept.debug"]);
    objcopy(&["--strip-all", "library", "stripped"]);
    objcopy(&["--add-gnu-debuglink=kept.debug", "stripped", "linked"]);
    let with = |debug_file: &str| {
        let mut command = audit(&shop.path("stripped"));
        command.arg("--debug-file").arg(shop.path(debug_file));
        command
    };
    assert!(audit(&shop.path("stripped")).exits(2).stderr.contains("it has no debug info"));
    assert_eq!(locations(&mut audit(&shop.path("linked"))), expected);
    assert_eq!(locations(&mut with("kept.debug")), expected);

    fs::create_dir_all(shop.path("root/.build-id/ab")).unwrap();
    fs::rename(shop.path("kept.debug"), shop.path("root/.build-id/ab/cdef01.debug")).unwrap();
    assert_eq!(locations(&mut with("root")), expected);

    shop.run(clang(), &["-shared", "lcorolib.o", "-Wl,--build-id=0x1234", "-o", "kept.debug"]);
    assert!(with("kept.debug").exits(2).stderr.contains("from another build"));
    assert!(audit(&shop.path("linked")).exits(2).stderr.contains("from another build"));
}

#[test]
fn discarded_and_folded_functions_lend_no_lines() {
    let shop = Workshop::new();
    // The linker moves its rows to address 0, and from there they would cover the live code.
    let discarded = format!("void discarded(void) {{ {} }}", "rand();".repeat(3000));
    let source = [
        "int rand(void);",
        &discarded,
        "__attribute__((noinline)) int first(void) { return rand() + 1; }",
        "__attribute__((noinline)) int second(void) { return rand() + 1; }",
        "int main(void) { return first() + second(); }",
    ];
    fs::write(shop.path("a.c"), source.join("\n")).unwrap();
    shop.run(clang(), &["-c", "-ffunction-sections", "a.c"]);
    for linker in ["-fuse-ld=lld -Wl,--icf=all", "-fuse-ld=gold -Wl,--icf=all", "-fuse-ld=bfd"] {
        let flags = linker.split(' ').chain(["-Wl,--gc-sections", "a.o", "-o", "a"]);
        shop.run(clang(), &flags.collect::<Vec<_>>());
        let sites = sites(&mut audit(&shop.path("a")));
        assert_eq!(sites.len(), if linker.contains("icf") { 3 } else { 4 });
        for frame in sites.iter().map(|site| &site["location"][0]) {
            let line = frame["line"].as_u64().unwrap() as usize;
            let name = frame["function"].as_str().unwrap();
            assert!(source[line - 1].contains(&format!("int {name}(")), "{linker}: {frame}");
        }
    }
}

#[test]
fn corrupt_debug_info_never_crashes() {
    let shop = Workshop::new();
    shop.build(clang, [&[]; 2], &[]);
    let mut state = 1u64;
    let mut random = move || {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (state >> 33) as usize
    };
    let mut refused = 0;
    for section in [".debug_info", ".debug_abbrev", ".debug_line", ".debug_rnglists"] {
        shop.run(llvm("llvm-objcopy"), &[&format!("--dump-section={section}=part"), "library"]);
        let [whole, part] = ["library", "part"].map(|name| fs::read(shop.path(name)).unwrap());
        let start = whole.windows(part.len()).position(|window| window == part).unwrap();
        for _ in 0..10 {
            let mut damaged = whole.clone();
            (0..4).for_each(|_| damaged[start + random() % part.len()] = random() as u8);
            fs::write(shop.path("damaged"), damaged).unwrap();
            let output = blockmark().arg("audit").arg(shop.path("damaged")).output().unwrap();
            let errors = String::from_utf8_lossy(&output.stderr);
            match output.status.code() {
                Some(0) => {}
                Some(2) if errors.contains("damaged: ") => refused += 1,
                _ => panic!("{section}: {}: {errors}", output.status),
            }
        }
    }
    assert!(refused > 0);
}
