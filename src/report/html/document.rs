//! Joins the markup, styles, scripts and data into one file.

use std::io::{self, Write};

use super::model::Page;

const MARKUP: &str = include_str!("page.html");
const STYLE: &str = concat!(
    include_str!("style/theme.css"),
    include_str!("style/page.css"),
    include_str!("style/graph.css"),
    include_str!("style/code.css"),
);
/// The scripts share one scope, and each needs only earlier ones while it loads.
const SCRIPT: &str = concat!(
    include_str!("script/dom.js"),
    include_str!("script/packing.js"),
    include_str!("script/data.js"),
    include_str!("script/layout.js"),
    include_str!("script/excerpt.js"),
    include_str!("script/graph.js"),
    include_str!("script/highlight.js"),
    include_str!("script/findings.js"),
    include_str!("script/source.js"),
    include_str!("script/listing.js"),
    include_str!("script/list.js"),
    include_str!("script/heading.js"),
    include_str!("script/viewer.js"),
    include_str!("script/main.js"),
);

impl Page<'_> {
    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        // JSON has `<` only in strings, and without one nothing can end the element that holds it.
        let data = serde_json::to_string(self)?.replace('<', "\\u003c");
        let mut rest = MARKUP;
        for (slot, content) in [("{{style}}", STYLE), ("{{data}}", &data), ("{{script}}", SCRIPT)] {
            let (before, after) =
                rest.split_once(slot).expect("the markup has each slot, in order");
            write!(out, "{before}{content}")?;
            rest = after;
        }
        out.write_all(rest.as_bytes())
    }
}
