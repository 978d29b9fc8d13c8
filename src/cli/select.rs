//! `--function GLOB`.

use globset::{GlobBuilder, GlobSetBuilder};

use crate::error::{Error, Result};
use crate::program::{Name, Program, demangle};

#[derive(clap::Args)]
pub struct Selection {
    /// Only the functions whose symbol or demangled name matches; may be repeated
    #[arg(long = "function", value_name = "GLOB")]
    patterns: Vec<String>,
}

impl From<Vec<String>> for Selection {
    fn from(patterns: Vec<String>) -> Self {
        Self { patterns }
    }
}

impl Selection {
    pub fn is_everything(&self) -> bool {
        self.patterns.is_empty()
    }

    /// Drops the other functions. It is an error if none is left.
    pub fn apply(&self, program: &mut Program) -> Result<()> {
        self.filter(program)?;
        if program.functions.is_empty() { Err(self.nothing_matches()) } else { Ok(()) }
    }

    pub fn nothing_matches(&self) -> Error {
        let cause = format!("no function matches {}", self.patterns.join(" or "));
        Error::usage(cause).advise("a glob must match the whole name, as '*parse*' does")
    }

    pub fn filter(&self, program: &mut Program) -> Result<()> {
        if self.is_everything() {
            return Ok(());
        }
        let matches = self.matcher()?;
        let matches = |name: &Name| matches(name);
        program
            .functions
            .retain(|function| matches(&function.name) || function.aliases.iter().any(matches));
        Ok(())
    }

    /// Whether a symbol matches one of the patterns.
    pub fn matcher(&self) -> Result<impl Fn(&str) -> bool + Sync> {
        let mut globs = GlobSetBuilder::new();
        for pattern in &self.patterns {
            globs.add(
                GlobBuilder::new(pattern)
                    .allow_unclosed_class(true)
                    .build()
                    .map_err(Error::usage)?,
            );
        }
        let globs = globs.build().map_err(Error::usage)?;
        Ok(move |name: &str| {
            let readable = demangle(name);
            let without_parameters = readable.split('(').next().unwrap_or_default();
            [name, &*readable, without_parameters].iter().any(|&form| {
                globs.is_match(form) || self.patterns.iter().any(|pattern| pattern == form)
            })
        })
    }
}
