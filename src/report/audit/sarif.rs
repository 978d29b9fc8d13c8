//! SARIF 2.1.0, for code-scanning services and editors.

use std::io::{self, Write};
use std::path::Path;

use clap::ValueEnum;
use rustc_hash::FxHashMap;
use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use crate::audit::{Audit, Finding, Frame, Rule};
use crate::program::demangle;

const SCHEMA: &str = "https://json.schemastore.org/sarif-2.1.0.json";
/// Stands for the current folder, which services take to be the root of the repository.
const ROOT: &str = "SRCROOT";

#[derive(Serialize)]
struct Log<'a> {
    #[serde(rename = "$schema")]
    schema: &'a str,
    version: &'a str,
    runs: [Run<'a>; 1],
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Run<'a> {
    tool: Value,
    original_uri_base_ids: Value,
    properties: Value,
    results: Results<'a>,
}

/// Makes each result as it is written, since as JSON values they take ten times the memory.
struct Results<'a> {
    findings: &'a [Finding],
    denied: &'a [Rule],
    root: &'a Path,
}

pub fn sarif(out: &mut dyn Write, audit: &Audit, denied: &[Rule]) -> io::Result<()> {
    let root = std::env::current_dir()?;
    let rules: Vec<_> = Rule::value_variants().iter().map(|&rule| descriptor(rule)).collect();
    let version = env!("CARGO_PKG_VERSION");
    let run = Run {
        tool: json!({"driver": {"name": "blockmark", "version": version, "rules": rules}}),
        original_uri_base_ids: json!({ROOT: {"uri": uri(&root.join(""))}}),
        properties: json!({"summary": audit.summary}),
        results: Results { findings: &audit.findings, denied, root: &root },
    };
    serde_json::to_writer(&mut *out, &Log { schema: SCHEMA, version: "2.1.0", runs: [run] })?;
    writeln!(out)
}

fn level(rule: Rule) -> &'static str {
    if rule <= Rule::MissingLocation { "warning" } else { "note" }
}

fn descriptor(rule: Rule) -> Value {
    let entry = rule.explanation();
    json!({
        "id": entry.name,
        "shortDescription": {"text": entry.title},
        "fullDescription": {"text": format!("{} {}", entry.cause, entry.cost)},
        "help": {"text": entry.remedy},
        "defaultConfiguration": {"level": level(rule)},
    })
}

impl Serialize for Results<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut repeats = FxHashMap::<_, u32>::default();
        serializer.collect_seq(self.findings.iter().map(|finding| {
            let repeat = repeats.entry((finding.fingerprint, finding.position)).or_default();
            *repeat += 1;
            self.result(finding, *repeat)
        }))
    }
}

impl Results<'_> {
    fn result(&self, finding: &Finding, repeat: u32) -> Value {
        let Finding { rule, site, function, fingerprint, position, .. } = finding;
        let name = demangle(function);
        // Square brackets would start a link.
        let text =
            format!("In `{name}`, {}.", finding.message).replace('[', "\\[").replace(']', "\\]");
        let mut result = json!({
            "ruleId": rule,
            "ruleIndex": *rule as usize,
            "level": if finding.fails(self.denied) { "error" } else { level(*rule) },
            "message": {"text": text},
            "locations": [{
                "physicalLocation": self.place(finding),
                "logicalLocations":
                    [{"kind": "function", "fullyQualifiedName": name, "decoratedName": function}],
            }],
            "partialFingerprints":
                {"blockmark/v1": format!("{fingerprint:016x}:{position:016x}:{repeat}")},
            "properties": {"input": finding.input, "address": site.address.to_string()},
        });
        let callers = site.location.iter().skip(1).map(|frame| (frame, "inlined here"));
        let nearby = finding.nearby.iter().map(|frame| (frame, "the last real line on one path"));
        let members = finding.members.iter().skip(1).filter_map(|member| member.location.first());
        let second = finding.second.iter().filter_map(|site| site.location.first());
        let related = (callers.chain(nearby))
            .chain(members.map(|frame| (frame, "shares the location")))
            .chain(second.map(|frame| (frame, "in the second build")))
            .filter(|(frame, _)| frame.line != 0);
        let related = related.enumerate().map(|(id, (frame, text))| {
            json!({"id": id, "physicalLocation": self.region(frame), "message": {"text": text}})
        });
        result["relatedLocations"] = related.collect();
        if let Some(new) = finding.new {
            result["baselineState"] = json!(if new { "new" } else { "unchanged" });
        }
        if let Some(count) = site.count {
            result["properties"]["count"] = json!(count);
        }
        if let Some(disagree) = finding.counts_disagree {
            result["properties"]["countsDisagree"] = json!(disagree);
        }
        result
    }

    /// A real line, or else the start of the function, or else the audited file.
    fn place(&self, finding: &Finding) -> Value {
        match (finding.place(), finding.site.location.last()) {
            (Some(frame), _) => self.region(frame),
            (None, Some(frame)) if frame.decl_line != 0 => {
                self.region(&Frame { line: frame.decl_line, column: 0, ..frame.clone() })
            }
            _ => json!({"artifactLocation": self.artifact(&finding.input)}),
        }
    }

    fn region(&self, frame: &Frame) -> Value {
        let mut region = json!({"startLine": frame.line});
        if frame.column != 0 {
            region["startColumn"] = json!(frame.column);
        }
        json!({"artifactLocation": self.artifact(&frame.file), "region": region})
    }

    fn artifact(&self, file: &str) -> Value {
        let path = Path::new(file);
        match path.strip_prefix(self.root).unwrap_or(path) {
            path if path.is_absolute() => json!({"uri": uri(path)}),
            path => json!({"uri": uri(path), "uriBaseId": ROOT}),
        }
    }
}

fn uri(path: &Path) -> String {
    let mut uri = String::from(if path.is_absolute() { "file://" } else { "" });
    for &byte in path.as_os_str().as_encoded_bytes() {
        match byte {
            b'/' | b'-' | b'.' | b'_' | b'~' => uri.push(byte.into()),
            _ if byte.is_ascii_alphanumeric() => uri.push(byte.into()),
            _ => uri += &format!("%{byte:02X}"),
        }
    }
    uri
}
