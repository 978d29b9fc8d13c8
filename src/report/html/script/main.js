// Starts the page, and binds its buttons and keys.

const viewer = new Viewer();
const { actions, list } = viewer;

function switchTheme() {
  const { dataset } = document.documentElement;
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  dataset.theme = (dataset.theme ?? system) === "dark" ? "light" : "dark";
}

function openAudit() {
  if (byId("open-audit").hidden) return;
  summariseAudits(actions);
  byId("audit").showModal();
}

const openHelp = () => byId("help").showModal();

/** Keys that work anywhere but in the search box, with what the help says of them. */
const KEYS = [
  ["Search", { "/": () => byId("search").select() }],
  ["Next and previous function", { j: () => list.step(1), k: () => list.step(-1) }],
  ["Sort by the next column", { s: () => list.sortByNext() }],
  ["Go to the graph, where ↓ ↑ follow the hottest edge, ← → move sideways and Enter opens the callee",
    { g: () => viewer.focusGraph() }],
  ["Next and previous block by heat", {
    n: () => viewer.cycle(viewer.block.graph.hottestFirst, 1),
    p: () => viewer.cycle(viewer.block.graph.hottestFirst, -1),
  }],
  ["More blocks, fewer, every one", { m: actions.more, l: actions.fewer, e: actions.all }],
  ["Zoom in, out, to fit", {
    "+": () => actions.zoom(ZOOM.step),
    "-": () => actions.zoom(1 / ZOOM.step),
    0: () => actions.zoom(),
  }],
  ["Next finding, the audit's summary", { f: () => viewer.nextFinding(), a: openAudit }],
  isComparison && ["Next changed block, the block in the other build, one build or both", {
    d: () => viewer.nextChange(),
    o: () => viewer.select(counterpartOf(viewer.block)),
    c: () => viewer.switchComparison(),
  }],
  ["Light or dark", { t: switchTheme }],
  ["This help", { "?": openHelp }],
].filter(Boolean);

function bind(element, keys, applies = (event) => event.target === element) {
  element.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || !keys[event.key] || !applies(event)) return;
    event.preventDefault();
    keys[event.key]();
  });
}

const LIST_KEYS = {
  ArrowDown: () => list.step(1),
  ArrowUp: () => list.step(-1),
  PageDown: () => list.step(20),
  PageUp: () => list.step(-20),
  Enter: () => {
    list.step(0);
    viewer.focusGraph();
  },
};
bind(byId("search"), { ...LIST_KEYS, Escape: () => byId("list").focus() });
bind(byId("list"), { ...LIST_KEYS, Home: () => list.step(-Infinity), End: () => list.step(Infinity) });
for (const { scroller } of viewer.graphPanes) {
  bind(scroller, {
    ArrowDown: () => viewer.follow("to"),
    ArrowUp: () => viewer.follow("from"),
    ArrowLeft: () => viewer.moveSideways(-1),
    ArrowRight: () => viewer.moveSideways(1),
    Enter: () => viewer.openCallee(),
  });
}
bind(document, Object.assign({}, ...KEYS.map(([, keys]) => keys)),
  (event) => event.target !== byId("search") && !document.querySelector("dialog[open]"));
replace(byId("keys"), KEYS.map(([words, keys]) =>
  [html("dt", {}, Object.keys(keys).sort((a, b) => (a === "0") - (b === "0")).join(" ")), html("dd", {}, words)]));

for (const [id, click] of Object.entries({
  "switch-theme": switchTheme,
  "open-audit": openAudit,
  "open-help": openHelp,
  "next-finding": () => viewer.nextFinding(),
  "next-change": () => viewer.nextChange(),
  "switch-comparison": () => viewer.switchComparison(),
})) {
  byId(id).addEventListener("click", click);
}

addEventListener("popstate", () => viewer.followAddress());
drawBanner();
viewer.followAddress();
