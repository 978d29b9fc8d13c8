// Colours one line of C, C++ or Rust, without knowing the lines around it.

const KEYWORDS = `break case catch const continue default do else enum fn for goto if impl let loop
  match mut pub return sizeof static struct switch template throw try unsafe while`;
const TOKENS = new RegExp([
  String.raw`(?<comment>//.*|/\*.*?(?:\*/|$)|^\s*\*+(?:[ /].*|$))`,
  String.raw`(?<literal>"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])'|\b\d[\w.]*)`,
  String.raw`(?<keyword>^\s*#\s*\w+|\b(?:${KEYWORDS.split(/\s+/).join("|")})\b)`,
].join("|"), "g");

function highlight(text) {
  const parts = [];
  let end = 0;
  for (const match of text.matchAll(TOKENS)) {
    const kind = Object.keys(match.groups).find((name) => match.groups[name]);
    parts.push(text.slice(end, match.index), span(kind, match[0]));
    end = match.index + match[0].length;
  }
  return [...parts, text.slice(end)];
}
