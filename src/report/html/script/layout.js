// Lays a graph out in layers, after Sugiyama, Tagawa and Toda (1981), with right-angled edges.
//
// Hot edges pull hardest, so the hot path runs straight down. Long edges to one block share a
// lane, which keeps an interpreter's hundred jumps back to its dispatch down to a single line.

const BOX = { width: 196, height: 40 };
const SPACE = { box: 22, lane: 12, port: 48, track: 7, gap: 34, margin: 24 };
/** With more edges than this, a block's edges leave it as one bus. */
const MAX_PORTS = 3;
/** Where back edges enter a box: clear of its tag on the left, and of a label on the right. */
const BACK_ENTRANCE = { left: -34, right: 56 };

/**
 * Takes nodes, the most important first, and edges as { from, to, strength } with strengths from
 * 0 to 1. Gives each node's top centre, and each edge's corners and label position.
 */
function layOut(nodes, edges) {
  const slots = new Map(nodes.map((node) => [node, { node, width: BOX.width, out: [], ties: [] }]));
  const routes = descending(edges, (edge) => edge.strength).map((edge) => {
    const route = { edge, from: slots.get(edge.from), to: slots.get(edge.to) };
    route.from.out.push(route);
    return route;
  });
  markBackEdges([...slots.values()]);
  const layers = assignLayers([...slots.values()], routes);
  addLanes(routes, layers);
  arrange(layers);

  const all = layers.flat();
  const left = all.reduce((least, slot) => Math.min(least, slot.x - slot.width / 2), Infinity);
  for (const slot of all) slot.x += SPACE.margin - left;
  const width = all.reduce((most, slot) => Math.max(most, slot.x + slot.width / 2), 0);
  const height = routeEdges(slots, routes, layers);
  return { width: width + SPACE.margin, height, boxes: slots, routes };
}

/** Breaks cycles by a depth-first search that follows strong edges first. */
function markBackEdges(slots) {
  const stack = [];
  const enter = (slot) => stack.push(Object.assign(slot, { pending: slot.out.toReversed(), open: true }));
  for (const root of slots) {
    if (!root.pending) enter(root);
    while (stack.length) {
      const route = stack.at(-1).pending.pop();
      if (!route) stack.pop().open = false;
      else if (route.to.open) route.back = true;
      else if (!route.to.pending) enter(route.to);
    }
  }
}

/** Puts each slot in the first layer below its predecessors that has room, the important first. */
function assignLayers(slots, routes) {
  const room = Math.max(3, Math.round(Math.sqrt(slots.length) * 0.7));
  slots.forEach((slot, rank) => Object.assign(slot, { rank, layer: 0, waiting: 0 }));
  for (const { to, back } of routes) if (!back) to.waiting++;
  const ready = slots.filter((slot) => !slot.waiting);
  const layers = [];
  while (ready.length) {
    const slot = ready.sort((a, b) => b.rank - a.rank).pop();
    while (layers[slot.layer]?.length >= room) slot.layer++;
    (layers[slot.layer] ??= []).push(slot);
    for (const { to } of slot.out.filter((route) => !route.back)) {
      to.layer = Math.max(to.layer, slot.layer + 1);
      if (!--to.waiting) ready.push(to);
    }
  }
  return layers;
}

/** Gives each route a slot in every layer that it passes, and ties neighbouring slots together. */
function addLanes(routes, layers) {
  const tie = (a, b, weight) => {
    a.ties.push({ other: b, weight });
    b.ties.push({ other: a, weight });
  };
  for (const route of routes) {
    const { from, to, back, edge } = route;
    const lane = back ? (to.backLane ??= []) : (to.lane ??= []);
    const weight = 1 + 12 * edge.strength ** 2;
    // A lane grows away from its block. A back edge also passes the layers of both of its ends.
    const length = back ? from.layer - to.layer + 1 : to.layer - from.layer - 1;
    while (lane.length < length) {
      const layer = back ? to.layer + lane.length : to.layer - 1 - lane.length;
      const slot = { layer, width: 0, ties: [] };
      tie(slot, lane.at(-1) ?? to, lane.length ? 10 + weight : back ? 1 : weight);
      layers[layer].push(slot);
      lane.push(slot);
    }
    route.via = lane.slice(0, length).reverse();
    tie(from, route.via[0] ?? to, back ? 1 : weight);
  }
}

const separation = (a, b) => (a.width + b.width) / 2 + (a.width && b.width ? SPACE.box : SPACE.lane);

/** Orders each layer by the barycentres of its neighbours, and gives each slot its x. */
function arrange(layers) {
  const aim = (slot, counts) => {
    const ties = slot.ties.filter(({ other }) => counts(other.layer - slot.layer));
    slot.pull = sum(ties, ({ weight }) => weight) || 0.01;
    const total = sum(ties, ({ other, weight }) => other.x * weight);
    slot.aim = ties.length ? total / slot.pull : slot.x;
  };
  const sweep = (order, counts, reorders) => {
    for (const layer of order) {
      for (const slot of layer) aim(slot, counts);
      if (reorders) layer.sort((a, b) => a.aim - b.aim);
      pack(layer);
    }
  };
  for (const slot of layers.flat()) slot.x = 0;
  const upward = layers.toReversed();
  for (let round = 0; round < 4; round++) {
    sweep(layers, (step) => step <= 0, true);
    sweep(upward, (step) => step >= 0, true);
  }
  sweep(layers, (step) => step <= 0, true);
  for (let round = 0; round < 12; round++) sweep(round % 2 ? layers : upward, () => true, false);
  compact(alignColumns(layers));
}

/** Places a layer's slots in order, as near their aims as they fit: an isotonic regression. */
function pack(layer) {
  const pools = [];
  let offset = 0;
  layer.forEach((slot, at) => {
    slot.offset = offset += at ? separation(layer[at - 1], slot) : 0;
    let pool = { first: at, pull: slot.pull, x: slot.aim - offset };
    while (pools.at(-1)?.x > pool.x) {
      const earlier = pools.pop();
      const pull = earlier.pull + pool.pull;
      pool = { first: earlier.first, pull, x: (earlier.x * earlier.pull + pool.x * pool.pull) / pull };
    }
    pools.push(pool);
  });
  pools.forEach((pool, at) => {
    for (const slot of layer.slice(pool.first, pools[at + 1]?.first)) slot.x = pool.x + slot.offset;
  });
}

/** Lines tied slots up in columns, the strongest ties first. Gives the columns left to right. */
function alignColumns(layers) {
  const all = layers.flat();
  for (const layer of layers) {
    layer.forEach((slot, at) => Object.assign(slot, { left: layer[at - 1], right: layer[at + 1], column: [slot] }));
  }
  const ties = all.flatMap((upper) =>
    upper.ties.filter(({ other }) => other.layer > upper.layer).map((tie) => ({ upper, ...tie })));
  // Joining columns across one that is joined already would make them cross.
  const joined = layers.map(() => []);
  for (const { upper, other: lower } of descending(ties, (tie) => tie.weight)) {
    const crosses = ([a, b]) => (a.x - upper.x) * (b.x - lower.x) <= 0;
    if (joined[upper.layer].some(crosses)) continue;
    joined[upper.layer].push([upper, lower]);
    for (const slot of lower.column) {
      upper.column.push(slot);
      slot.column = upper.column;
    }
  }

  const columns = [...new Set(all.map((slot) => slot.column))];
  for (const column of columns) column.waiting = column.filter((slot) => slot.left).length;
  const ordered = columns.filter((column) => !column.waiting);
  for (const column of ordered) {
    for (const { right } of column) if (right && !--right.column.waiting) ordered.push(right.column);
  }
  return ordered;
}

/** Packs columns as tightly as they go, then lets each slide to the median of its ties. */
function compact(columns) {
  const leftmost = (column, floor) => column.reduce((x, slot) =>
    (slot.left ? Math.max(x, slot.left.column.x + separation(slot, slot.left)) : x), floor);
  const rightmost = (column, ceiling) => column.reduce((x, slot) =>
    (slot.right ? Math.min(x, slot.right.column.x - separation(slot, slot.right)) : x), ceiling);
  const backward = columns.toReversed();
  for (const column of columns) column.x = column.least = leftmost(column, 0);
  const width = greatest(columns, (column) => column.x).x;
  for (const column of backward) column.x = rightmost(column, width);
  for (const column of columns) {
    column.x = (column.x + column.least) / 2;
    column.ties = column.flatMap((slot) => slot.ties).filter(({ other }) => other.column !== column);
  }
  for (let round = 0; round < 8; round++) {
    for (const column of round % 2 ? columns : backward) {
      const ties = column.ties.sort((a, b) => a.other.column.x - b.other.column.x);
      let rest = sum(ties, ({ weight }) => weight) / 2;
      const median = ties.find(({ weight }) => (rest -= weight) <= 0)?.other.column ?? column;
      column.x = leftmost(column, rightmost(column, median.x));
    }
  }
  for (const column of columns) for (const slot of column) slot.x = column.x;
}

/** Gives slots their y and routes their corners. Returns the height. */
function routeEdges(slots, routes, layers) {
  for (const slot of slots.values()) assignPorts(slot);
  // Gap n lies above layer n. A hop is an edge's sideways run in one gap.
  const gaps = [...layers, null].map(() => new Map());
  for (const route of routes) {
    const { from, to, via, back } = route;
    const entrance = to.x + (back ? BACK_ENTRANCE[via.at(-1).x < to.x ? "left" : "right"] : 0);
    const xs = [route.port, ...via.map((slot) => slot.x), entrance];
    route.hops = xs.slice(1).map((x, at) => {
      const hop = { start: xs[at], end: x };
      const gap = gaps[from.layer + 1 + (back ? -at : at)];
      const bundle = at === 0 && route.onBus ? from.out : (via[at] ?? (back ? to.backLane : to));
      if (!gap.has(bundle)) gap.set(bundle, []);
      gap.get(bundle).push(hop);
      return hop;
    });
  }

  let y = 0;
  gaps.forEach((gap, layer) => {
    const tracks = assignTracks([...gap.values()]);
    for (const hop of [...gap.values()].flat()) hop.y = y + SPACE.gap / 2 + 2 + hop.track * SPACE.track;
    y += SPACE.gap + Math.max(0, tracks - 1) * SPACE.track;
    for (const slot of layers[layer] ?? []) slot.y = y;
    y += layers[layer] ? BOX.height : 0;
  });

  for (const route of routes) {
    const { from, to, hops, port } = route;
    const turns = hops.filter(({ start, end }) => Math.abs(start - end) > 0.5);
    const corners = turns.flatMap(({ start, end, y }) => [[start, y], [end, y]]);
    route.points = [[port, from.y + BOX.height], ...corners, [hops.at(-1).end, to.y]];
    route.label = route.onBus
      ? [hops.at(-1).end + 7, to.y - 4]
      : [port + 5, from.y + BOX.height + 12];
  }
  return y;
}

/** The strongest edge leaves from the middle, and the others on the side that they head for. */
function assignPorts({ out, x }) {
  const heading = (route) => (route.via[0] ?? route.to).x;
  const order = out.toSorted((a, b) => heading(a) - heading(b));
  for (const route of out) {
    route.onBus = out.length > MAX_PORTS;
    route.port = x + (route.onBus ? 0 : (order.indexOf(route) - order.indexOf(out[0])) * SPACE.port);
  }
}

/** Stacks the bundles of one gap so that none overlap. Returns how many tracks that takes. */
function assignTracks(bundles) {
  const spans = bundles.map((hops) => {
    const xs = hops.flatMap(({ start, end }) => [start, end]);
    // Of two hops in one direction, the one that starts further along has to turn first.
    const order = hops[0].end > hops[0].start ? -hops[0].start : hops[0].start;
    return { hops, left: Math.min(...xs), right: Math.max(...xs), order };
  });
  const placed = [];
  for (const next of spans.sort((a, b) => a.order - b.order)) {
    const under = placed.filter(({ left, right }) => left < next.right + 4 && next.left < right + 4);
    next.track = under.reduce((track, other) => Math.max(track, other.track + 1), 0);
    for (const hop of next.hops) hop.track = next.track;
    if (next.right - next.left > 0.5) placed.push(next);
  }
  return placed.reduce((tracks, { track }) => Math.max(tracks, track + 1), 0);
}
