//! What every report shares: safe names, numbers, tables and the JSON envelope.

use std::borrow::Cow;
use std::io::{self, Write};

use comfy_table::{CellAlignment, Table};
use serde::Serialize;

use crate::program::demangle;

/// Text from an input, with control characters escaped so that they cannot drive a terminal.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(char::is_control) {
        return text.into();
    }
    let escape = |c: char| if c.is_control() { c.escape_default().to_string() } else { c.into() };
    text.chars().map(escape).collect::<String>().into()
}

/// A symbol as people read it.
pub fn symbol(name: &str) -> String {
    printable(&demangle(name)).into_owned()
}

/// A symbol for a table or a sentence: without its template arguments and parameters if those make
/// it long, and without its start if it is long even then.
pub fn brief(mangled: &str) -> String {
    const LONG: usize = 60;
    const LONGEST: usize = 80;
    let full = symbol(mangled);
    if full.len() <= LONG {
        return full;
    }
    let (mut name, mut depth) = (String::new(), 0usize);
    for (at, c) in full.char_indices() {
        // Rust's `<T as Trait>::f` and `<impl T>::f` and C++'s `operator<` open no list.
        let ends_name = name.ends_with(|last: char| last.is_alphanumeric() || last == '_');
        match c {
            // The arrow of a Rust function type closes nothing.
            '>' if depth > 0 && full[..at].ends_with(" -") => {}
            '<' | '(' if depth > 0 => depth += 1,
            '>' | ')' if depth > 0 => depth -= 1,
            _ if depth > 0 => {}
            '<' | '(' if ends_name && !name.ends_with("operator") => depth = 1,
            '<' if name.ends_with("::") && !full[at..].starts_with("<impl ") => {
                name.truncate(name.len() - "::".len());
                depth = 1;
            }
            _ => name.push(c),
        }
    }
    if let Some((last_cut, c)) = name.char_indices().nth_back(LONGEST) {
        name.replace_range(..last_cut + c.len_utf8(), "...");
    }
    name
}

/// A count with thousands separators.
pub fn count(value: u64) -> String {
    indicatif::HumanCount(value).to_string()
}

/// A count and its noun, as in "1 block" and "2,048 blocks".
pub fn plural(value: usize, noun: &str) -> String {
    let ending = if value == 1 {
        ""
    } else if noun.ends_with("ch") {
        "es"
    } else {
        "s"
    };
    format!("{} {noun}{ending}", count(value as u64))
}

/// A share from 0 to 1 as a percentage.
pub fn percent(share: f64) -> String {
    format!("{:.1}%", share * 100.0)
}

/// Writes aligned columns. A heading that starts with `>` marks a right-aligned column.
pub fn columns(
    out: &mut dyn Write,
    headings: &[&str],
    rows: impl IntoIterator<Item = Vec<String>>,
) -> io::Result<()> {
    let mut table = Table::new();
    table.load_style(comfy_table::presets::NOTHING);
    table.set_header(headings.iter().map(|heading| heading.trim_start_matches('>')));
    table.add_rows(rows);
    for (column, heading) in table.column_iter_mut().zip(headings) {
        column.set_padding((2, 0));
        if heading.starts_with('>') {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    writeln!(out, "{}", table.trim_fmt())
}

/// Writes a JSON document that names its format and version, followed by `body`'s fields.
pub fn json(
    out: &mut dyn Write,
    format: &str,
    version: u32,
    body: &impl Serialize,
) -> io::Result<()> {
    #[derive(Serialize)]
    struct Document<'a, T> {
        format: &'a str,
        version: u32,
        #[serde(flatten)]
        body: &'a T,
    }
    // Each token is a write, and these can be inlined.
    let mut out = io::BufWriter::with_capacity(1 << 16, out);
    serde_json::to_writer_pretty(&mut out, &Document { format, version, body })?;
    writeln!(out)?;
    out.flush()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_long_names_lose_their_arguments() {
        assert_eq!(brief("_ZN3foo3barEi"), "foo::bar(int)");
        assert_eq!(brief("_ZNSt6vectorIP5ShapeSaIS1_EE9push_backEOS1_"), "std::vector::push_back");
        let rust = "map::<impl Entry for HashMap<K,V>>::with::<fn(usize) -> bool, ()>::{closure#0}";
        assert_eq!(brief(rust), "map::<impl Entry for HashMap>::with::{closure#0}");
        assert_eq!(brief(&("é".repeat(90) + "::end")), format!("...{}::end", "é".repeat(75)));
    }

    #[test]
    fn control_characters_become_escapes() {
        assert_eq!(printable("a\x1b[2J\né"), "a\\u{1b}[2J\\né");
    }
}
