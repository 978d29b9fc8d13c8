//! Data flows one way through the modules, as docs/architecture.md lists them.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// The row of each module in the page's table, whose first cell names them.
fn rows() -> BTreeMap<String, usize> {
    let page = fs::read_to_string(Path::new(ROOT).join("docs/architecture.md")).unwrap();
    let table = page.lines().skip_while(|line| !line.starts_with("| `src/`")).skip(2);
    let mut rows = BTreeMap::new();
    for (row, line) in table.take_while(|line| line.starts_with('|')).enumerate() {
        for name in line.split('|').nth(1).unwrap().split('`').skip(1).step_by(2) {
            rows.insert(name.trim_end_matches(".rs").trim_end_matches('/').to_owned(), row);
        }
    }
    rows
}

fn sources(path: &Path) -> String {
    match path.read_dir() {
        Ok(entries) => entries.map(|entry| sources(&entry.unwrap().path())).collect(),
        Err(_) => fs::read_to_string(path).unwrap(),
    }
}

/// The first name of each path from the crate's root.
fn used(source: &str) -> BTreeSet<String> {
    let source = source.replace("\"crate::", "");
    let code = source.lines().filter(|line| !line.trim_start().starts_with("//"));
    let paths = code.flat_map(|line| line.split("crate::").skip(1));
    let names = paths.map(|path| {
        assert!(!path.starts_with('{'), "name one module in each `use crate::`");
        path.chars().take_while(|&c| c.is_alphanumeric() || c == '_').collect()
    });
    names.collect()
}

#[test]
fn no_module_uses_a_later_row_or_makes_a_cycle() {
    let rows = rows();
    let mut uses = BTreeMap::new();
    for entry in Path::new(ROOT).join("src").read_dir().unwrap() {
        let path = entry.unwrap().path();
        let module = path.file_stem().unwrap().to_str().unwrap().to_owned();
        assert!(rows.contains_key(&module), "docs/architecture.md does not list {module}");
        let mut others = used(&sources(&path));
        others.retain(|other| *other != module && rows.contains_key(other));
        for other in &others {
            assert!(rows[other] <= rows[&module], "{module} uses {other}, which is in a later row");
        }
        uses.insert(module, others);
    }
    assert!(uses["cli"].contains("audit"));
    while let Some(leaf) = uses.keys().find(|&m| uses[m].iter().all(|o| !uses.contains_key(o))) {
        uses.remove(&leaf.clone());
    }
    assert!(uses.is_empty(), "there is a cycle among {:?}", uses.keys());
}
