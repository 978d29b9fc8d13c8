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
    const shown = new Set(blocks);
    const own = files[graph.version.declaration?.[0]];
    this.rows = new Map();
    const sections = descending([...lines], ([file]) => file === own).map(([file, coded]) => {
      const wanted = [...coded].filter(([, line]) => line.blocks.some((block) => shown.has(block)));
      const numbers = wanted.map(([number]) => number);
      if (file === own) numbers.push(graph.version.declaration[1]);
      return numbers.length > 0 && this.section(file, coded, numbers);
    });
    const absent = html("p", { class: "empty" }, "This function has no source lines. Build it with -g.");
    replace(this.scroller, lines.size ? html("div", { class: "sheet" }, sections) : absent);

    const used = [...lines.keys()];
    const note = used.some((file) => !file.lines.size) ? "some of the text was not at hand"
      : graph.side === 0 && used.some((file) => file.shared)
        ? "both builds name this file, so the old build's lines may have moved" : "";
    replace(byId("source").querySelector(".note"), note).title = note;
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
      this.row(file, number, coded.get(number)),
    ]);
    const folder = file.path.slice(0, -file.name.length);
    const heading = html("div", { class: "file" }, html("b", {}, file.name), span("muted", ` ${folder}`));
    return html("section", {}, heading, rows);
  }

  row(file, number, line) {
    const [hottest] = line?.blocks ?? [];
    const row = html("div", { class: "row" },
      span("runs", hottest && brief(hottest.count)),
      span("number", String(number)),
      span("text", highlight(file.lines.get(number) ?? "")));
    if (!hottest) return row;
    // Each further click goes to the line's next block.
    const click = () => {
      const next = line.blocks.indexOf(this.chosen) + 1;
      if (getSelection().isCollapsed) this.actions.select(line.blocks[next % line.blocks.length]);
    };
    const title = `${exact(hottest.count)}, in ${plural(line.blocks.length, "block")}`;
    this.rows.set(`${number} ${file.path}`, fill(row, { class: `row live heat-${hottest.heat}`, title, click }, []));
    return [row, line.findings.map((finding) => drawFinding(finding, this.actions))];
  }

  select(block) {
    this.chosen = block;
    const places = [...block.places.flatMap(stackOf), ...block.findings.map((site) => site.finding.place)];
    const rows = places.map((place) => this.rows.get(`${place?.line} ${place?.file.path}`)).filter(Boolean);
    choose(this.scroller, rows);
    if (rows.length) reveal(this.scroller, rows[0]);
  }
}

/** By file and line: the blocks with code from it, hottest first, and its findings. */
function linesOf(graph) {
  const lines = new Map();
  const add = ({ file, line: number }, block) => {
    if (!lines.has(file)) lines.set(file, new Map());
    if (!lines.get(file).has(number)) lines.get(file).set(number, { blocks: [], findings: [] });
    const line = lines.get(file).get(number);
    if (!line.blocks.includes(block)) line.blocks.push(block);
    return line;
  };
  for (const block of graph.hottestFirst) {
    for (const place of block.places.flatMap(stackOf)) if (place.line) add(place, block);
  }
  for (const finding of graph.findings) {
    if (finding.place) add(finding.place, finding.sites[0].block).findings.push(finding);
  }
  return lines;
}
