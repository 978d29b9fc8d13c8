// Chooses the part of a function that is drawn.

/** A function with no more blocks than this is drawn whole. */
const SMALL_FUNCTION = 16;
const FIRST_EXCERPT = 32;

function firstLimit({ blocks }) {
  if (blocks.length <= SMALL_FUNCTION) return SMALL_FUNCTION;
  return Math.min(FIRST_EXCERPT, blocks.filter((block) => block.count > 0).length || FIRST_EXCERPT);
}

/** For each graph, its `limit` hottest blocks and those that were asked for, with counterparts. */
function excerpts(graphs, limit, pinned) {
  const hottest = graphs.flatMap((graph) => graph?.hottestFirst.slice(0, limit) ?? []);
  const wanted = [...hottest, ...pinned];
  const shown = new Set(graphs.length > 1 ? [...wanted, ...wanted.map(counterpartOf)] : wanted);
  return graphs.map((graph) => graph?.blocks.filter((block) => shown.has(block)));
}

/** The edges among some blocks. One that leaves them is followed along the hottest way back. */
function edgesAmong(blocks) {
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
    const edges = new Map();
    for (const arm of from.arms) {
      const bypass = !shown.has(arm.to);
      const to = bypass ? arm.count > 0 && wayBack(arm.to) : arm.to;
      if (!to) continue;
      // A real edge keeps its own count, so a detour to the same block is not added to it.
      const earlier = edges.get(to);
      if (!earlier || (earlier.bypass && !bypass)) edges.set(to, { ...arm, to, bypass });
      else if (earlier.bypass) {
        earlier.count += arm.count;
        earlier.probability += arm.probability;
      }
    }
    const strength = ({ count }) => Math.sqrt(Math.min(1, count / (from.graph.greatestCount || 1)));
    return [...edges.values()].map((edge) => ({ ...edge, strength: strength(edge) }));
  });
}
