// The pane that draws one build's control-flow graph.

const MARK_NAMES = { exact: "matched", loose: "matched loosely", inferred: "inferred", lost: "lost" };
const ZOOM = { least: 0.05, readable: 0.8, most: 2, step: 1.25 };

class GraphPane {
  /** `actions` has select(block), fewer(), more(), all() and zoom(factor). */
  constructor(side, actions) {
    this.element = byId("graph-pane").content.firstElementChild.cloneNode(true);
    this.actions = actions;
    this.absence = [
      "The old build has no counts for this function: it is new, was inlined, or did not run.",
      "The new build has no counts for this function: it is gone, or was inlined into its callers.",
    ][side];
    this.scroller = this.element.querySelector(".scroller");
    this.strip = this.element.querySelector(".strip");
    const name = isComparison ? ["Old", "New"][side] : "Control flow";
    fill(this.element.querySelector("h3"), { title: report.builds[side].name }, [name]);
    const buttons = {
      ...actions,
      in: () => actions.zoom(ZOOM.step),
      out: () => actions.zoom(1 / ZOOM.step),
      fit: () => actions.zoom(),
    };
    for (const button of this.element.querySelectorAll("[data-act]")) {
      button.addEventListener("click", () => buttons[button.dataset.act]());
    }
    this.followPointer();
  }

  followPointer() {
    const pointermove = (event) => {
      if (event.buttons === 1) this.scroller.scrollBy(-event.movementX, -event.movementY);
    };
    const wheel = (event) => {
      if (!event.ctrlKey) return;
      event.preventDefault();
      this.actions.zoom(ZOOM.step ** -Math.max(-1, Math.min(1, event.deltaY / 40)));
    };
    fill(this.scroller, { pointermove, wheel }, []);
  }

  /** Draws some of a graph's blocks, or says that the build lacks the function. */
  show(graph, blocks) {
    this.layout = undefined;
    for (const part of this.element.querySelectorAll(".group, .legend")) part.hidden = !graph;
    if (!graph) {
      replace(this.element.querySelector(".note"));
      replace(this.strip);
      replace(this.scroller, html("p", { class: "empty" }, this.absence));
      return;
    }
    this.describe(graph, blocks);
    this.drawStrip(graph);
    const top = blocks[0].index === 0 ? blocks[0] : greatest(blocks, (block) => block.count);
    const rest = descending(blocks, (block) => block.count).filter((block) => block !== top);
    this.layout = layOut([top, ...rest], edgesAmong(graph, blocks));
    const { width, height, boxes, routes } = this.layout;
    this.nodes = new Map(blocks.map((block) => [block, this.drawNode(block, boxes.get(block))]));
    this.edges = routes.toReversed().map((route) => ({ ...route.edge, element: drawEdge(route) }));
    this.edgeLayer = svg("g", {}, this.edges.map(({ element }) => element));
    this.picture = svg("svg", { viewBox: `0 0 ${width} ${height}` },
      this.edgeLayer, drawOdds(routes), [...this.nodes.values()]);
    replace(this.scroller, this.picture);
    this.resize(isComparison ? ZOOM.readable : Math.max(ZOOM.readable, Math.min(1, (this.scroller.clientWidth - 12) / width)));
    this.scroller.scrollTo(0, 0);
  }

  describe(graph, blocks) {
    const weigh = (some) => sum(some, (block) => block.count * block.size);
    const total = graph.blocks.length;
    const held = percent(weigh(blocks) / (weigh(graph.blocks) || 1));
    const note = blocks.length === total
      ? `all ${plural(total, "block")}`
      : `${exact(blocks.length)} of ${exact(total)} blocks, ${held} of the weight`;
    replace(this.element.querySelector(".note"), note).title = note;
    for (const button of this.element.querySelectorAll("[data-act=more], [data-act=all]")) {
      button.disabled = blocks.length === total;
    }
    const swatches = [0, 1, 2, 3, 4, 5].map((heat) => html("i", { class: `heat-${heat}` }));
    const marks = Object.entries(MARK_NAMES).map(([mark, name]) => {
      const count = graph.blocks.filter((block) => block.mark === mark).length;
      return count > 0 && span(`mark ${mark}`, `${exact(count)} ${name}`);
    });
    replace(this.element.querySelector(".legend"), isComparison ? marks : [
      span("", "0 ", swatches, ` ${brief(graph.greatestCount)}`),
      span("", html("i", { class: "loop" }), " back edge"),
      blocks.length < total && span("", html("i", { class: "bypass" }), " through hidden blocks"),
    ]);
  }

  drawStrip(graph) {
    let x = 0;
    this.stripPlaces = graph.blocks.map(({ size }) => ({ x: (x += size) - size, width: size }));
    const bars = graph.blocks.filter((block) => block.count > 0).map((block) => {
      const click = () => this.actions.select(block);
      const look = { class: `heat-${block.heat}`, height: 1, click, ...this.stripPlaces[block.index] };
      return svg("rect", look, svg("title", {}, `#${block.id}: ${exact(block.count)}`));
    });
    const changes = graph.blocks.filter((block) => isChanged(block) && block.count > 0).map((block) =>
      svg("rect", { class: `change ${block.mark}`, y: 0.65, height: 0.35, ...this.stripPlaces[block.index] }));
    this.cursor = svg("rect", { class: "cursor", height: 1 });
    replace(this.strip, bars, changes, this.cursor).setAttribute("viewBox", `0 0 ${x} 1`);
  }

  drawNode(block, { x, y }) {
    const { width, height } = BOX;
    const [place] = block.places;
    const callee = greatest(block.calls, (call) => call.count)?.name;
    const code = block.instructions.map(({ text }) => text.split("\t")[0]).join("; ");
    const snippet = (place && textOf(place)) || (callee ? `calls ${callee}` : code || block.exit);
    const where = place ? ` ${positionOf(place)}` : "";
    const isFlagged = block.findings.length > 0;
    const name = `#${block.id}`;
    const click = () => this.actions.select(block);
    const tooltip = [`${name}: ${exact(block.count)}`, place && describePlace(place), snippet];
    return svg("g",
      { class: `node heat-${block.heat} ${block.mark ?? ""}`, transform: `translate(${x - width / 2} ${y})`, click },
      svg("title", {}, tooltip.filter(Boolean).join("\n")),
      svg("rect", { class: "halo", x: -3, y: -3, width: width + 6, height: height + 6, rx: 8 }),
      svg("rect", { class: "box", width, height, rx: 5 }),
      svg("text", { x: 7, y: 16 }, name, where.length + name.length > 21 ? ` :${place.line}` : where),
      svg("text", { class: "count", x: width - 7, y: 16 }, brief(block.count)),
      svg("text", { class: "snippet", x: 7, y: 32 }, shorten(snippet, isFlagged ? 26 : 29)),
      isFlagged && svg("text", { class: "flag", x: width - 7, y: 33 }, "⚠"),
      isChanged(block) && drawTag(block.mark));
  }

  resize(scale) {
    this.scale = scale;
    fill(this.picture, { width: this.layout.width * scale, height: this.layout.height * scale }, []);
  }

  /** Zooms about the middle of the pane, or without a factor fits the whole graph. */
  zoom(factor) {
    if (!this.layout) return;
    const { scrollLeft, scrollTop, clientWidth, clientHeight } = this.scroller;
    const fitting = Math.min(1, clientWidth / this.layout.width, clientHeight / this.layout.height);
    const scale = factor ? Math.max(ZOOM.least, Math.min(ZOOM.most, this.scale * factor)) : fitting;
    const growth = scale / this.scale;
    this.resize(scale);
    this.scroller.scrollTo(
      (scrollLeft + clientWidth / 2) * growth - clientWidth / 2,
      (scrollTop + clientHeight / 2) * growth - clientHeight / 2);
  }

  /** Highlights a block, or none, and brings it into view. */
  select(block) {
    if (!this.layout) return;
    const node = this.nodes.get(block);
    const edges = this.edges.filter(({ from }) => from === block).map(({ element }) => element);
    choose(this.picture, node ? [node, ...edges] : []);
    fill(this.cursor, node ? this.stripPlaces[block.index] : { width: 0 }, []);
    if (!node) return;
    fill(this.edgeLayer, {}, edges);
    const [pane, box] = [this.scroller, node].map((each) => each.getBoundingClientRect());
    if (box.left < pane.left + 40 || box.right > pane.right - 40) {
      this.scroller.scrollLeft += (box.left + box.right - pane.left - pane.right) / 2;
    }
    reveal(this.scroller, node);
  }

  /** Scrolls so that the chosen block is level with that of another pane. */
  alignWith(other) {
    const [own, theirs] = [this, other].map(({ scroller }) => scroller.querySelector(".node.chosen .box"));
    if (own && theirs) this.scroller.scrollTop += own.getBoundingClientRect().top - theirs.getBoundingClientRect().top;
  }

  /** The next block to the left (-1) or right (1) in the same layer. */
  beside(block, direction) {
    const own = this.layout.boxes.get(block);
    const others = [...this.layout.boxes.values()]
      .filter(({ y, x }) => y === own.y && (x - own.x) * direction > 0);
    return greatest(others, ({ x }) => -Math.abs(x - own.x))?.node;
  }
}

function drawTag(text) {
  return svg("g", { class: "tag" },
    svg("rect", { x: 4, y: -8, width: 52, height: 13, rx: 6.5 }),
    svg("text", { x: 30, y: 1.8 }, text));
}

const isChanged = (block) => block.mark !== undefined && block.mark !== "exact";
const isUntaken = (edge) => edge.probability === 0 || edge.from.count === 0;

function drawEdge({ edge, points, back }) {
  const [x, y] = points.at(-1);
  const style = ["edge", back && "back", edge.bypass && "bypass", isUntaken(edge) && "untaken"];
  const line = roundedPath([...points.slice(0, -1), [x, y - 6]]);
  const misses = edge.mispredicted ? `, ${exact(edge.mispredicted)} mispredicted` : "";
  return svg("g", { class: style.filter(Boolean).join(" ") },
    svg("title", {}, `#${edge.from.id} to #${edge.to.id}: ${exact(edge.count)}${misses}`),
    svg("path", { class: "line", d: line, "stroke-width": 1 + 2.2 * edge.strength }),
    svg("path", { class: "head", d: `M${x} ${y}l-4.5 -8h9z` }));
}

function roundedPath(points) {
  const toward = ([x, y], [otherX, otherY]) => {
    const length = Math.hypot(otherX - x, otherY - y);
    const part = Math.min(0.5, 6 / length);
    return [x + (otherX - x) * part, y + (otherY - y) * part];
  };
  const bends = points.slice(1, -1).map((corner, at) =>
    `L${toward(corner, points[at])}Q${corner} ${toward(corner, points[at + 2])}`);
  return `M${points[0]}${bends.join("")}L${points.at(-1)}`;
}

/** The probabilities of branches. Where two would be drawn in one place, the hotter one is. */
function drawOdds(routes) {
  const labels = new Map();
  for (const { edge, label: [x, y] } of routes) {
    if (edge.probability === undefined || edge.from.arms.length < 2) continue;
    const look = { class: isUntaken(edge) ? "odds untaken" : "odds", x, y };
    const text = svg("text", look, percent(Math.min(1, edge.probability)));
    if (!labels.has(`${x} ${y}`)) labels.set(`${x} ${y}`, text);
  }
  return [...labels.values()];
}
