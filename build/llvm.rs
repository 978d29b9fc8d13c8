//! Finds LLVM 22 and links its shared library.

use std::env;
use std::path::{Path, PathBuf};
use std::process::{Command, exit};

/// llvm-sys reads it too, and tries the same names.
const PREFIX: &str = "LLVM_SYS_221_PREFIX";
const NAMES: [&str; 4] = ["llvm-config", "llvm-config-22", "llvm-config22", "llvm22-config"];

pub struct Llvm {
    config: PathBuf,
}

impl Llvm {
    pub fn find() -> Self {
        println!("cargo::rerun-if-env-changed={PREFIX}");
        let folder = env::var_os(PREFIX).map(|prefix| Path::new(&prefix).join("bin"));
        let mut others = String::new();
        for name in NAMES {
            let llvm = Self { config: folder.clone().unwrap_or_default().join(name) };
            match llvm.answer(&["--version"]) {
                Some(version) if version.starts_with("22.") => return llvm.with_headers(),
                Some(version) => others += &format!(" ({name} is LLVM {version})"),
                None => {}
            }
        }
        let place = folder.map_or("PATH".to_owned(), |folder| folder.display().to_string());
        missing(&format!("no llvm-config for LLVM 22 was found in {place}{others}"))
    }

    fn with_headers(self) -> Self {
        let include = self.ask(&["--includedir"]);
        if !Path::new(&include).join("llvm/CodeGen/MachineBlockHashInfo.h").exists() {
            missing(&format!("{include} does not hold LLVM 22's headers"));
        }
        self
    }

    fn answer(&self, options: &[&str]) -> Option<String> {
        let output = Command::new(&self.config).args(options).output().ok()?;
        output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim().to_owned())
    }

    /// What llvm-config prints for these options.
    pub fn ask(&self, options: &[&str]) -> String {
        self.answer(options).unwrap_or_else(|| {
            missing(&format!("`{} {}` failed", self.config.display(), options.join(" ")))
        })
    }

    pub fn link(&self) {
        println!("cargo::rustc-link-search=native={}", self.ask(&["--libdir"]));
        let flags = self.ask(&["--link-shared", "--libs"]);
        for library in flags.split_whitespace().filter_map(|flag| flag.strip_prefix("-l")) {
            println!("cargo::rustc-link-lib=dylib={library}");
        }
    }
}

fn missing(cause: &str) -> ! {
    println!(
        "cargo::error={cause}. blockmark needs LLVM 22 as a shared library: install Debian's \
         llvm-22-dev, or set {PREFIX} to the folder that holds bin/llvm-config."
    );
    // Cargo fails the build on that line, and would bury it under our output for another status.
    exit(0)
}
