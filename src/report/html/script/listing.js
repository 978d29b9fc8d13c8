// The pane of blocks in layout order, with their instructions, calls and edges.

/** A longer list of edges or call targets is folded. */
const MAX_TRANSFERS = 6;

class ListingPane {
  constructor(actions) {
    this.actions = actions;
    this.scroller = byId("listing").querySelector(".scroller");
  }

  show(graph, blocks) {
    const hasCode = graph.blocks.some((block) => block.instructions.length > 0);
    const build = isComparison ? `${["old", "new"][graph.side]} build, ${report.builds[graph.side].name}` : "";
    const hint = graph.side === 0 ? "--binary adds disassembly and findings" : build;
    replace(byId("listing").querySelector("h3"), hasCode ? "Disassembly" : "Blocks");
    replace(byId("listing").querySelector(".note"), hasCode ? build : hint);
    this.elements = new Map(blocks.map((block) => [block, this.block(block)]));
    const gap = (hidden) => hidden > 0 && html("div", { class: "gap" }, `⋯ ${plural(hidden, "block")}`);
    replace(this.scroller,
      blocks.map((block, at) => [
        gap(block.index - (blocks[at - 1]?.index ?? -1) - 1),
        this.elements.get(block),
      ]),
      gap(graph.blocks.length - 1 - blocks.at(-1).index));
    for (const element of this.elements.values()) allowTabbing(element, false);
  }

  block(block) {
    const other = counterpartOf(block);
    const heading = html("div", { class: "row heading" },
      html("b", {}, `#${block.id}`),
      span("", block.index === 0 ? `entry, ${block.exit}` : block.exit),
      block.mark && span(`mark ${block.mark}`, MARK_NAMES[block.mark]),
      other && link(`${["new", "old"][block.graph.side]} #${other.id}`, () => this.actions.select(other)),
      block.elsewhere && span("operands", `${["now", "was"][block.graph.side]} in ${block.elsewhere}`),
      html("b", { class: "last" }, exact(block.count)));
    const click = () => getSelection().isCollapsed && this.actions.select(block);
    const arms = block.arms.filter((arm) => block.arms.length > 1 || arm.mispredicted || !block.instructions.length);
    return html("div", { class: `block heat-${block.heat}`, click },
      heading,
      block.instructions.length ? this.instructions(block) : this.outline(block),
      folded(arms.map((arm) => this.arm(arm)), "edge"));
  }

  instructions(block) {
    let lastPosition;
    let end = 0;
    return block.instructions.map(({ size, text, place, target: index }) => {
      const [mnemonic, operands] = text.split("\t");
      const [offset, target] = [end, block.graph.blocks[index]];
      end += size;
      const calls = block.calls.filter((call) => call.offset === offset);
      const sites = block.findings.filter((site) => site.offset >= offset && site.offset < end);
      const isDirect = calls.length === 1 && operands === calls[0].name;
      const position = place && positionOf(place);
      const isNew = position && position !== lastPosition;
      lastPosition = position;
      const row = html("div", { class: "row" },
        span("address", addressOf(block, offset)),
        span("mnemonic", mnemonic),
        span("operands", isDirect ? this.callee(calls[0], block) : operands,
          target && link(`#${target.id}`, () => this.actions.select(target))),
        isNew && html("span", { class: "last muted", title: describePlace(place) }, position));
      return [row, !isDirect && this.calls(calls, block), this.findings(sites)];
    });
  }

  /** What the profile alone knows of a block's contents. */
  outline(block) {
    const lines = block.places.map((place) => html("div", { class: "row", title: describePlace(place) },
      span("address", positionOf(place)),
      span("operands", highlight(textOf(place) ?? ""))));
    const sites = Map.groupBy(block.calls, (call) => call.offset).values();
    return [lines, [...sites].map((calls) => this.calls(calls, block)), this.findings(block.findings)];
  }

  findings(sites) {
    return sites.map(({ finding }) => drawFinding(finding, this.actions));
  }

  callee(call, { graph }) {
    const entry = calleeOf(call, graph.entry, graph.side);
    return entry ? link(call.name, () => this.actions.open(entry)) : call.name;
  }

  /** The targets of one call. */
  calls(calls, block) {
    const total = sum(calls, (call) => call.count);
    const rows = calls.map((call) => html("div", { class: "row transfer" },
      span("share", percent(call.count / total)),
      span("operands", "calls ", this.callee(call, block)),
      span("muted", exact(call.count))));
    return folded(rows, "target");
  }

  arm({ to, count, probability, mispredicted }) {
    const misses = `${exact(mispredicted)} mispredicted (${percent(Math.min(1, mispredicted / count))})`;
    return html("div", { class: "row transfer" },
      span("share", probability !== undefined && percent(probability)),
      link(`→ #${to.id}`, () => this.actions.select(to)),
      probability !== undefined && span("muted", exact(count)),
      mispredicted > 0 && span("mispredicted", misses));
  }

  select(block) {
    const [earlier, element] = [this.scroller.querySelector(".chosen"), this.elements.get(block)];
    if (earlier) allowTabbing(earlier, false);
    allowTabbing(element, true);
    choose(this.scroller, [element]);
    reveal(this.scroller, element);
  }
}

/** Tab stops only in the chosen block, or it would take hundreds of presses to leave the pane. */
function allowTabbing(element, allowed) {
  for (const stop of element.querySelectorAll("button, summary")) stop.tabIndex = allowed ? 0 : -1;
}

function folded(rows, noun) {
  const rest = rows.slice(MAX_TRANSFERS);
  if (rest.length < 2) return rows;
  const summary = html("summary", { class: "row transfer muted" }, `… ${plural(rest.length, `more ${noun}`)}`);
  return [rows.slice(0, MAX_TRANSFERS), html("details", {}, summary, rest)];
}
