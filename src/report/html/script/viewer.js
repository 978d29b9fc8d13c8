// What is open and chosen. Panes report to this, and it tells them all what to show.

class Viewer {
  constructor() {
    const actions = {
      open: (entry, block) => this.open(entry, block),
      select: (block) => this.select(block),
      fewer: () => this.setLimit(Math.ceil(Math.min(this.limit, this.block.graph.blocks.length) / 2)),
      more: () => this.setLimit(this.limit * 2),
      all: () => this.setLimit(Infinity),
      zoom: (factor) => this.graphPanes.forEach((pane) => pane.element.hidden || pane.zoom(factor)),
    };
    this.actions = actions;
    this.list = new FunctionList(actions);
    this.graphPanes = report.builds.map((_, side) => new GraphPane(side, actions));
    this.codePanes = [new SourcePane(actions), new ListingPane(actions)];
    this.sideBySide = isComparison;
    replace(byId("graphs"), this.graphPanes.map((pane) => pane.element));
  }

  /** Opens what the address names, or else the hottest function. */
  followAddress() {
    const address = new URLSearchParams(location.hash.slice(1));
    const entry = functionsByKey.get(address.get("function")) ?? report.functions[0];
    const graph = graphOf(entry, address.get("build") === "new" ? 1 : 0);
    this.load(entry, graph?.blocks.find((block) => String(block.id) === address.get("block")));
  }

  /** Opens a function as a step that the browser's Back undoes. */
  open(entry, block) {
    if (entry !== this.block.graph.entry) history.pushState(null, "", location.hash);
    this.load(entry, block);
  }

  load(entry, block) {
    const graph = block?.graph ?? graphOf(entry, this.block?.graph.side ?? 0) ??
      graphOf(entry, entry.versions.indexOf(entry.own));
    this.block = block ?? graph.hottestFirst[0];
    this.limit = firstLimit(graph);
    this.pinned = new Set([this.block]);
    this.list.select(entry);
    this.draw();
  }

  setLimit(limit) {
    this.limit = limit;
    this.pinned = new Set([this.block]);
    this.draw();
  }

  switchComparison() {
    this.sideBySide = isComparison && !this.sideBySide;
    this.draw();
  }

  draw() {
    const { entry, side } = this.block.graph;
    const graphs = report.builds.map((_, each) => graphOf(entry, each));
    this.shown = excerpts(graphs, this.limit, this.pinned);
    byId("panes").classList.toggle("comparing", this.sideBySide);
    byId("switch-comparison").setAttribute("aria-pressed", this.sideBySide);
    this.graphPanes.forEach((pane, each) => (pane.element.hidden = !this.sideBySide && each !== side));
    this.drawCode();
    this.graphPanes.forEach((pane, each) => pane.element.hidden || pane.show(graphs[each], this.shown[each]));
    this.highlight();
  }

  drawCode() {
    const { graph } = this.block;
    drawHeading(graph, this.actions);
    for (const pane of this.codePanes) pane.show(graph, this.shown[graph.side]);
  }

  /** Chooses a block of the open function, in either build, and draws it if it was hidden. */
  select(block) {
    if (!block) return;
    const { side } = block.graph;
    const changesSide = side !== this.block.graph.side;
    this.block = block;
    if (!this.shown[side].includes(block) || this.graphPanes[side].element.hidden) {
      this.pinned.add(block);
      return this.draw();
    }
    if (changesSide) this.drawCode();
    this.highlight();
  }

  highlight() {
    const { block } = this;
    const { entry, side } = block.graph;
    this.graphPanes.forEach((pane, each) => {
      if (!pane.element.hidden) pane.select(each === side ? block : counterpartOf(block));
    });
    if (this.sideBySide) this.graphPanes[1 - side].alignWith(this.graphPanes[side]);
    for (const pane of this.codePanes) pane.select(block);
    const address = new URLSearchParams({ function: entry.key, block: block.id });
    if (side === 1) address.set("build", "new");
    history.replaceState(null, "", `#${address}`);
    const words = [entry.title, `block ${block.id}`, `count ${exact(block.count)}`, MARK_NAMES[block.mark]];
    replace(byId("announcement"), words.filter(Boolean).join(", "));
  }

  /** Goes to the block after (1) or before (-1) the chosen one in a list, round and round. */
  cycle(blocks, step) {
    const distinct = [...new Set(blocks)];
    this.select(distinct.at((distinct.indexOf(this.block) + step) % distinct.length));
  }

  nextFinding() {
    this.cycle(this.block.graph.findings.map((finding) => finding.sites[0].block), 1);
  }

  nextChange() {
    this.cycle(changesOf(this.block.graph.entry), 1);
  }

  /** Follows the hottest edge out of the chosen block ("to") or into it ("from"). */
  follow(end) {
    const arms = end === "to" ? this.block.arms : this.block.arrivals;
    this.select(greatest(arms.filter((arm) => arm.from !== arm.to), (arm) => arm.count)?.[end]);
  }

  moveSideways(direction) {
    this.select(this.graphPanes[this.block.graph.side].beside(this.block, direction));
  }

  openCallee() {
    const { calls, graph } = this.block;
    const callees = descending(calls, (call) => call.count).map((call) => calleeOf(call, graph.entry, graph.side));
    const callee = callees.find(Boolean);
    if (callee) this.open(callee);
  }

  focusGraph() {
    this.graphPanes[this.block.graph.side].scroller.focus();
  }
}
