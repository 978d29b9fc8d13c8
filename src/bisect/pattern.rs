//! The patterns of Go's bisect protocol, which choose decisions by the last bits of their IDs.
//!
//! ```text
//! pattern = "" | ["q"] {"v"} {"!"} ("n" | ["+" | "-"] term {("+" | "-") term})
//! term    = binary digits | "x" hex digits | "y"
//! ```
//!
//! A term matches the IDs that end in its digits, and `y` matches all. `+` adds them to the set
//! and `-` takes them out; a leading `-` starts from everything, and no `+` may follow a `-`. The
//! set is reported and enabled. After `!` it is still reported, but all else is enabled. `n` is
//! `!y`. `v` asks for descriptions and `q` for no reports. The empty pattern is `qy`.

use std::str::FromStr;

use super::id::Id;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pattern {
    quiet: bool,
    verbose: bool,
    inverted: bool,
    terms: Vec<Term>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Term {
    mask: u64,
    bits: u64,
    adds: bool,
}

impl Term {
    fn parse(text: &str, adds: bool) -> Result<Self, String> {
        if text == "y" {
            return Ok(Self { mask: 0, bits: 0, adds });
        }
        let (digits, width) = text.strip_prefix('x').map_or((text, 1), |digits| (digits, 4));
        let length = digits.len() * width;
        if length > 64 {
            return Err(format!("`{text}` is longer than an ID's 64 bits"));
        }
        let bits = u64::from_str_radix(digits, 1 << width).map_err(|_| {
            format!("expected binary digits, `x` and hex digits, or `y`, but found `{text}`")
        })?;
        Ok(Self { mask: u64::MAX >> (64 - length), bits, adds })
    }
}

impl Default for Pattern {
    fn default() -> Self {
        "".parse().expect("the empty pattern")
    }
}

impl FromStr for Pattern {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = if text.is_empty() { "qy" } else { text };
        let after_q = text.strip_prefix('q').unwrap_or(text);
        let after_v = after_q.trim_start_matches('v');
        let list = after_v.trim_start_matches('!');
        let verbose = after_v != after_q;
        let inverted = ((after_v.len() - list.len()) % 2 == 1) != (list == "n");
        let list = match list {
            "n" => "y".to_owned(),
            _ if list.starts_with('-') => format!("y{list}"),
            _ => list.strip_prefix('+').unwrap_or(list).to_owned(),
        };
        let mut parts = list.split('-');
        let added = parts.next().unwrap_or_default().split('+').map(|term| Term::parse(term, true));
        let removed = parts.map(|term| match term.contains('+') {
            true => Err("`+` cannot follow `-`".to_owned()),
            false => Term::parse(term, false),
        });
        let terms = added.chain(removed).collect::<Result<_, _>>()?;
        Ok(Self { quiet: after_q != text && !verbose, verbose, inverted, terms })
    }
}

impl Pattern {
    /// The text of the pattern that enables these decisions alone (`+`), or all others (`-`).
    pub fn naming(sign: char, ids: impl Iterator<Item = Id>) -> String {
        ids.map(|id| format!("{sign}x{id}")).collect()
    }

    fn deciding_term(&self, id: Id) -> Option<&Term> {
        self.terms.iter().rfind(|term| id.0 & term.mask == term.bits)
    }

    fn matches(&self, id: Id) -> bool {
        self.deciding_term(id).is_some_and(|term| term.adds)
    }

    pub fn enables(&self, id: Id) -> bool {
        self.matches(id) != self.inverted
    }

    /// Whether the decision is turned off by all 64 bits of its ID, rather than as one of many.
    pub fn singles_out(&self, id: Id) -> bool {
        !self.enables(id) && self.deciding_term(id).is_some_and(|term| term.mask == u64::MAX)
    }

    pub fn reports(&self, id: Id) -> bool {
        !self.quiet && self.matches(id)
    }

    pub fn is_verbose(&self) -> bool {
        self.verbose
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Which of the IDs 0 to 7 pass the test.
    fn ids(pattern: &str, test: fn(&Pattern, Id) -> bool) -> String {
        let pattern: Pattern = pattern.parse().unwrap();
        (0..8).filter(|&id| test(&pattern, Id(id))).map(|id| id.to_string()).collect()
    }

    #[test]
    fn patterns_enable_and_report() {
        for (pattern, enabled, reported) in [
            ("", "01234567", ""),
            ("y", "01234567", "01234567"),
            ("n", "", "01234567"),
            ("!n", "01234567", "01234567"),
            ("qn", "", ""),
            ("qvv01", "15", "15"),
            ("01+10", "1256", "1256"),
            ("+01+10-001", "256", "256"),
            ("-01-000", "23467", "23467"),
            ("y-1", "0246", "0246"),
            ("!01", "023467", "15"),
            ("v!!01", "15", "15"),
            ("!-0", "0246", "1357"),
            ("x3+x0000000000000005", "35", "35"),
            ("xA+xb", "", ""),
            ("1-y", "", ""),
        ] {
            assert_eq!(ids(pattern, Pattern::enables), enabled, "{pattern}");
            assert_eq!(ids(pattern, Pattern::reports), reported, "{pattern}");
        }
    }

    #[test]
    fn only_a_whole_id_singles_a_decision_out() {
        assert_eq!(ids("-x0000000000000005-x3", Pattern::singles_out), "5");
        assert_eq!(ids("!x0000000000000005", Pattern::singles_out), "5");
        assert_eq!(ids("x0000000000000005", Pattern::singles_out), "");
    }

    #[test]
    fn bad_patterns_are_refused() {
        let (bits, digits) = ("1".repeat(65), format!("x{}", "0".repeat(17)));
        let bad = "q v ! vq0 !v0 + - x 0+ 0- ++0 +-0 0--1 2 a xg y0 0+n -0+1 0-1+0 é";
        for pattern in bad.split(' ').chain([&*bits, &*digits, "0 1"]) {
            assert!(pattern.parse::<Pattern>().is_err(), "{pattern}");
        }
    }
}
