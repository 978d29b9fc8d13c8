// Unpacks what model.rs wrote. A function's blocks are unpacked when it is first opened.

const report = JSON.parse(byId("data").textContent);
const strings = report.strings;
const isComparison = report.builds.length > 1;

const files = report.files.map(({ path, stretches, shared }) => {
  const lines = new Map();
  for (const [first, texts] of stretches) {
    texts.forEach((text, offset) => lines.set(first + offset, strings[text]));
  }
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
}

/** The function that a call reaches in one build. Among namesakes, the caller's unit decides. */
function calleeOf(call, caller, side) {
  const named = report.functions.filter((entry) => entry.versions[side]?.symbol === call.symbol);
  const file = caller.versions[side].declaration?.[0];
  return named.find((entry) => entry.versions[side].declaration?.[0] === file) ?? named[0];
}

const unpackCall = ([offset, symbol, name, count]) => ({
  offset,
  symbol: strings[symbol],
  name: strings[name] ?? "an unknown function",
  count,
});

/** Who calls a function in one build, with the most calls first. */
function callersOf(callee, side) {
  const symbol = strings.indexOf(callee.versions[side].symbol);
  const callers = report.functions.map((entry) => {
    const calls = entry.versions[side]?.calls.filter(([, call]) => call[1] === symbol) ?? [];
    const ours = calls.filter(([, call]) => calleeOf(unpackCall(call), entry, side) === callee);
    return { entry, count: sum(ours, ([, call]) => call[3]) };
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
  const places = [];
  for (const [file, line, scope, caller] of version.places) {
    places.push({ file: files[file], line, scope: strings[scope], caller: places[caller] });
  }
  const graph = { entry, side, version, base: version.base && BigInt(version.base) };
  graph.blocks = version.blocks.map(([id, offset, count, size, exit, anchors, , code], index) => ({
    graph, index, id, offset, count, size, code,
    exit: strings[exit],
    places: anchors.map((place) => places[place]),
    mark: strings[version.marks[index]?.[0]],
    elsewhere: strings[version.marks[index]?.[2]],
    arms: [], arrivals: [], calls: [], findings: [],
  }));
  graph.places = places;
  graph.hottestFirst = descending(graph.blocks, (block) => block.count);
  graph.greatestCount = graph.hottestFirst[0].count;

  for (const from of graph.blocks) {
    from.heat = heatOf(from.count, graph.greatestCount);
    const arms = version.blocks[from.index][6];
    const total = sum(arms, ([, count]) => count);
    for (const [to, count, mispredicted] of descending(arms, ([, count]) => count)) {
      const probability = total ? count / total : undefined;
      const arm = { from, to: graph.blocks[to], count, mispredicted, probability };
      from.arms.push(arm);
      arm.to.arrivals.push(arm);
    }
  }
  for (const [block, call] of version.calls) graph.blocks[block].calls.push(unpackCall(call));
  graph.findings = version.findings.map(({ rule, message, count, place, sites }) => {
    const finding = { rule, message: strings[message], count, place: places[place] };
    finding.sites = sites.map(([block, offset]) => ({ finding, block: graph.blocks[block], offset }));
    for (const site of finding.sites) site.block.findings.push(site);
    return finding;
  });
  return graph;
}

/** A block's instructions, each with its offset in the block. */
function instructionsOf({ code, graph }) {
  const instructions = [];
  for (let at = 0, offset = 0; at < code.length; offset += code[at], at += 4) {
    const [mnemonic, operands = ""] = strings[code[at + 1]].split("\t");
    const [place, target] = [graph.places[code[at + 2] - 1], graph.blocks[code[at + 3] - 1]];
    instructions.push({ offset, mnemonic, operands, place, target });
  }
  return instructions;
}

/** The block that stands for this one in the other build. */
function counterpartOf({ graph, index }) {
  return graphOf(graph.entry, 1 - graph.side)?.blocks[graph.version.marks[index]?.[1]];
}

function addressOf({ graph, offset }, within = 0) {
  return graph.base == null ? "" : (graph.base + BigInt(offset + within)).toString(16);
}

/** A place, then each call that it was inlined at. */
const stackOf = (place) => (place ? [place, ...stackOf(place.caller)] : []);
const textOf = (place) => place.file.lines.get(place.line)?.trim();
const positionOf = (place) => `${place.file.name}:${place.line}`;
const describePlace = (place) =>
  stackOf(place).map((frame) => `${frame.scope} at ${positionOf(frame)}`).join("\ninlined into ");
