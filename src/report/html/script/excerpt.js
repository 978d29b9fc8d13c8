// Chooses the part of a function that is drawn.

/** A function with no more blocks than this is drawn whole. */
const SMALL_FUNCTION = 16;
const FIRST_EXCERPT = 40;
/** An excerpt leaves out the jump-table edges and detours that are less likely than this. */
const RARE = 0.02;

/** At first, blocks with less than this part of the greatest count are hidden. */
const FAINT = 0.001;
const FIRST_UNPAIRED = 8;

function firstLimit({ blocks, greatestCount }) {
  if (blocks.length <= SMALL_FUNCTION) return SMALL_FUNCTION;
  return Math.min(FIRST_EXCERPT, blocks.filter((block) => block.count >= FAINT * greatestCount).length);
}

/** The hottest of a graph's lost or inferred blocks, which are drawn however they rank. */
function unpairedOf({ hottestFirst }) {
  const isUnpaired = ({ mark, count }) => count > 0 && (mark === "lost" || mark === "inferred");
  return hottestFirst.filter(isUnpaired).slice(0, FIRST_UNPAIRED);
}

/** For each graph, its `limit` hottest blocks and those that were asked for, with counterparts. */
function excerpts(graphs, limit, pinned) {
  const hottest = graphs.flatMap((graph) => (graph ? [...graph.hottestFirst.slice(0, limit), ...unpairedOf(graph)] : []));
  const wanted = [...hottest, ...pinned];
  const shown = new Set(graphs.length > 1 ? [...wanted, ...wanted.map(counterpartOf)] : wanted);
  return graphs.map((graph) => graph?.blocks.filter((block) => shown.has(block)));
}

/** The edges among some blocks. One that leaves them is followed along the hottest way back. */
function edgesAmong(graph, blocks) {
  const shown = new Set(blocks);
  const wayBack = (start) => {
    const passed = new Set();
    let block = start;
    while (block && !shown.has(block)) {
      passed.add(block);
      block = block.arms.find((arm) => arm.count > 0 && !passed.has(arm.to))?.to;
    }
    return block;
  };
  return blocks.flatMap((from) => {
    const detours = new Map();
    for (const arm of from.arms.filter(({ to, count }) => count > 0 && !shown.has(to))) {
      const to = wayBack(arm.to);
      if (!to) continue;
      if (!detours.has(to)) detours.set(to, { from, to, count: 0, probability: 0, bypass: true });
      detours.get(to).count += arm.count;
      detours.get(to).probability += arm.probability;
    }
    const edges = [...from.arms.filter(({ to }) => shown.has(to)), ...detours.values()];
    const strength = ({ count }) => Math.sqrt(Math.min(1, count / (graph.greatestCount || 1)));
    const isClutter = ({ to, bypass, probability }) =>
      blocks.length < graph.blocks.length && probability < RARE &&
      (bypass || (from.arms.length > MAX_PORTS && greatest(to.arrivals, (arm) => arm.count).from !== from));
    return edges.filter((edge) => !isClutter(edge)).map((edge) => ({ ...edge, strength: strength(edge) }));
  });
}
