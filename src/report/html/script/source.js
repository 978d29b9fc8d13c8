// The pane of source lines with their counts.

/** How many lines are shown on each side of one with code. */
const CONTEXT = 3;

class SourcePane {
  constructor(actions) {
    this.actions = actions;
    this.scroller = byId("source").querySelector(".scroller");
  }

  /** Shows the lines around some of a graph's blocks, the function's own file first. */
  show(graph, blocks) {
    const lines = linesOf(graph);
    const { declaration } = graph.version;
    const declared = declaration && { file: files[declaration[0]], line: declaration[1] };
    const wanted = Map.groupBy([declared, ...blocks.flatMap(placesToMark)].filter(Boolean), (place) => place.file);
    this.rows = new Map();
    const sections = [...wanted].map(([file, places]) =>
      this.section(file, lines.get(file), places.map((place) => place.line)));
    const absent = html("p", { class: "empty" }, "This function has no source lines. Build it with -g.");
    replace(this.scroller, lines.size ? html("div", { class: "sheet" }, sections) : absent);

    const used = [...wanted.keys()];
    this.caveat = used.some((file) => !file.lines.size) ? "some of the text was not at hand"
      : graph.side === 0 && used.some((file) => file.shared)
        ? "both builds name this file, so the old build's lines may have moved" : "";
  }

  section(file, coded, numbers) {
    const shown = new Set(numbers);
    for (const number of numbers) {
      for (let near = number - CONTEXT; near <= number + CONTEXT; near++) {
        if (file.lines.has(near)) shown.add(near);
      }
    }
    const rows = [...shown].sort((a, b) => a - b).map((number, at, all) => [
      at > 0 && number > all[at - 1] + 1 &&
        html("div", { class: "gap" }, `⋯ ${plural(number - all[at - 1] - 1, "line")}`),
      this.row(file, number, coded?.get(number)),
    ]);
    const folder = file.path.split("/").slice(-3, -1).join("/");
    const heading = html("div", { class: "file", title: file.path }, html("b", {}, file.name), span("muted", folder && `  in ${folder}`));
    return html("section", {}, heading, rows);
  }

  row(file, number, line) {
    const [hottest] = line?.blocks ?? [];
    const rules = new Set(line?.findings.map((finding) => finding.rule));
    const row = html("div", { class: "row" },
      span("runs", hottest && brief(hottest.count)),
      span("number", String(number)),
      html("span", { class: "gutter flag", title: [...rules].join("\n") }, rules.size > 0 && "⚠"),
      span("text", highlight(file.lines.get(number) ?? "")));
    if (!hottest) return row;
    // Each further click goes to the line's next block.
    const click = () => {
      const next = line.blocks.indexOf(this.chosen) + 1;
      if (getSelection().isCollapsed) this.actions.select(line.blocks[next % line.blocks.length]);
    };
    const title = `${exact(hottest.count)}, in ${plural(line.blocks.length, "block")}`;
    this.rows.set(keyOf({ file, line: number }), row);
    return fill(row, { class: `row live heat-${hottest.heat}`, title, click }, []);
  }

  /** Marks a block's lines, and spells out its findings under theirs. */
  select(block) {
    this.chosen = block;
    const rowOf = (place) => this.rows.get(keyOf(place));
    for (const card of this.scroller.querySelectorAll(".finding")) card.remove();
    for (const finding of new Set(block.findings.map((site) => site.finding).toReversed())) {
      if (finding.place) rowOf(finding.place)?.after(drawFinding(finding, this.actions));
    }
    const rows = placesToMark(block).map(rowOf).filter(Boolean);
    const isBorrowed = !block.places.length && rows.length > 0;
    const note = isBorrowed ? `#${block.id} has no line; this is the last one on the way to it` : this.caveat;
    replace(byId("source").querySelector(".note"), note).title = note;
    choose(this.scroller, rows);
    if (rows.length) reveal(this.scroller, rows[0]);
  }
}

const keyOf = ({ file, line }) => `${line} ${file.path}`;

/** A block's lines and the calls that they were inlined at, or else the last line before it. */
function placesToMark(block) {
  const places = block.places.length ? block.places.flatMap(stackOf) : [lastPlaceOf(block)];
  return places.filter((place) => place?.line);
}

/** By file and line: the blocks with code from it, hottest first, and its findings. */
function linesOf(graph) {
  const lines = new Map();
  const lineAt = ({ file, line }) => {
    if (!lines.has(file)) lines.set(file, new Map());
    if (!lines.get(file).has(line)) lines.get(file).set(line, { blocks: [], findings: [] });
    return lines.get(file).get(line);
  };
  for (const block of graph.hottestFirst) {
    for (const { blocks } of block.places.flatMap(stackOf).map(lineAt)) {
      if (blocks.at(-1) !== block) blocks.push(block);
    }
  }
  for (const finding of graph.findings) if (finding.place) lineAt(finding.place).findings.push(finding);
  return lines;
}
