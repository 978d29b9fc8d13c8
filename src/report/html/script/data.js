// Unpacks what model.rs wrote. A function's blocks are unpacked when it is first opened.

const report = JSON.parse(byId("data").textContent);
const strings = report.strings;
const isComparison = report.builds.length > 1;

const files = report.files.map(({ path, stretches, shared }) => {
  const lines = new Map();
  const read = new Reader(stretches);
  read.list(() => {
    const first = read.number();
    read.list((offset) => lines.set(first + offset, strings[read.number()]));
  });
  return { path, name: path.slice(path.lastIndexOf("/") + 1), lines, shared };
});

/** Each function under a key that can go into a link. Later namesakes are numbered. */
const functionsByKey = new Map();
for (const [rank, entry] of report.functions.entries()) {
  const own = (entry.own = entry.versions.find(Boolean));
  entry.rank = rank;
  entry.title = own.unit ? `${own.name} (${own.unit})` : own.name;
  entry.key = functionsByKey.has(own.symbol) ? `${own.symbol} ${rank}` : own.symbol;
  entry.graphs = [];
  functionsByKey.set(entry.key, entry);
  for (const call of entry.versions.flatMap((version) => version?.calls ?? [])) {
    call.symbol = strings[call.symbol];
    call.name = strings[call.name] ?? "an unknown function";
  }
}

/** The function that a call reaches in one build. Among namesakes, the caller's file decides. */
function calleeOf(call, caller, side) {
  const named = report.functions.filter((entry) => entry.versions[side]?.symbol === call.symbol);
  const file = caller.versions[side].declaration?.[0];
  return named.find((entry) => entry.versions[side].declaration?.[0] === file) ?? named[0];
}

/** Who calls a function in one build, with the most calls first. */
function callersOf(callee, side) {
  const { symbol } = callee.versions[side];
  const callers = report.functions.map((entry) => {
    const reaches = (call) => call.symbol === symbol && calleeOf(call, entry, side) === callee;
    return { entry, count: sum(entry.versions[side]?.calls.filter(reaches) ?? [], (call) => call.count) };
  });
  return descending(callers.filter(({ count }) => count > 0), ({ count }) => count);
}

/** From 0 for a block that did not run to 5 for one with half of the greatest count. */
function heatOf(count, greatestCount) {
  const steps = [0.01, 0.05, 0.2, 0.5].filter((step) => count >= step * greatestCount);
  return count === 0 ? 0 : steps.length + 1;
}

/** A function's blocks in the profile's build (side 0) or the newer one (side 1), if it is there. */
function graphOf(entry, side) {
  const version = entry.versions[side];
  return version && (entry.graphs[side] ??= unpackGraph(entry, side, version));
}

function unpackGraph(entry, side, version) {
  const read = new Reader(version.graph);
  const text = () => strings[read.number()];
  const graph = { entry, side, version, base: version.base && BigInt(version.base) };
  const places = [];
  read.list(() => places.push({
    file: files[read.number()],
    line: read.number(),
    scope: text(),
    caller: places[read.optional()],
  }));
  const blocks = (graph.blocks = read.list((index) => ({
    graph, index, arrivals: [], calls: [], findings: [],
    id: read.number(),
    offset: read.signed(),
    count: read.number(),
    size: read.number(),
    exit: text(),
    places: read.list(() => places[read.number()]),
    arms: read.list(() => ({ to: read.number(), count: read.number(), mispredicted: read.number() })),
    instructions: read.list(() =>
      ({ size: read.number(), text: text(), place: places[read.optional()], target: read.optional() })),
  })));
  read.list((index) => Object.assign(blocks[index], {
    mark: strings[read.optional()],
    counterpart: read.optional(),
    elsewhere: strings[read.optional()],
  }));
  graph.findings = read.list(() => ({
    rule: text(),
    message: text(),
    count: read.number(),
    place: places[read.optional()],
    sites: read.list(() => ({ block: blocks[read.number()], offset: read.number() })),
  }));
  return connect(graph);
}

/** Adds what follows from a graph's counts, and the ways back along its references. */
function connect(graph) {
  const { blocks } = graph;
  graph.hottestFirst = descending(blocks, (block) => block.count);
  graph.greatestCount = graph.hottestFirst[0].count;
  for (const from of blocks) {
    from.heat = heatOf(from.count, graph.greatestCount);
    from.arms = descending(from.arms, (arm) => arm.count);
    const total = sum(from.arms, (arm) => arm.count);
    for (const arm of from.arms) {
      Object.assign(arm, { from, to: blocks[arm.to], probability: total ? arm.count / total : undefined });
      arm.to.arrivals.push(arm);
    }
  }
  for (const call of graph.version.calls) blocks[call.block].calls.push(call);
  for (const finding of graph.findings) {
    for (const { block, offset } of finding.sites) block.findings.push({ finding, offset });
    finding.place ??= lastPlaceOf(finding.sites[0].block);
  }
  return graph;
}

/** A block's last line. One that has none borrows that of the hottest way into it. */
function lastPlaceOf(start) {
  const passed = new Set();
  let block = start;
  while (block && !block.places.length) {
    passed.add(block);
    block = greatest(block.arrivals.filter((arm) => !passed.has(arm.from)), (arm) => arm.count)?.from;
  }
  return block?.places.at(-1);
}

/** The block that stands for this one in the other build. */
const counterpartOf = ({ graph, counterpart }) =>
  graphOf(graph.entry, 1 - graph.side)?.blocks[counterpart];

function addressOf({ graph, offset }, within = 0) {
  return graph.base == null ? "" : (graph.base + BigInt(offset + within)).toString(16);
}

/** A place, then each call that it was inlined at. */
const stackOf = (place) => (place ? [place, ...stackOf(place.caller)] : []);
const textOf = (place) => place.file.lines.get(place.line)?.trim();
const positionOf = (place) => `${place.file.name}:${place.line}`;
const describePlace = (place) =>
  stackOf(place).map((frame) => `${frame.scope} at ${positionOf(frame)}`).join("\ninlined into ");
