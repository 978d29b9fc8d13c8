// The banner, and the heading of the open function.

const MAX_CALLERS = 5;

function drawBanner() {
  const title = [report.profile, report.builds[1]?.name].filter(Boolean).join(" → ");
  document.title = `${title} · blockmark`;
  replace(byId("title"), title);
  replace(byId("facts"), report.facts.join(" · ")).title = report.facts.join("\n");
  byId("open-audit").hidden = !report.builds.some((build) => build.audit);
  byId("switch-comparison").hidden = !isComparison;
}

/** The blocks that did not come through propagation unchanged, hottest first. */
function changesOf(entry) {
  const blocks = entry.versions.flatMap((_, side) => graphOf(entry, side)?.blocks ?? []);
  const isChange = (block) =>
    isChanged(block) && block.count > 0 && (block.graph.side === 1 || !counterpartOf(block));
  return descending(blocks.filter(isChange), (block) => block.count);
}

function drawHeading({ entry, side, version, blocks, findings }, actions) {
  const { name, symbol, unit, share, weight, entry: entries, declaration } = version;
  replace(byId("function-name"), name).title = symbol;
  const file = files[declaration?.[0]];
  replace(byId("function-place"), file ? `${file.name}:${declaration[1]}` : unit).title = file?.path ?? "";

  const fact = (value, words) => span("", html("b", {}, value), ` ${words}`);
  const mispredicted = sum(blocks, (block) => sum(block.arms, (arm) => arm.mispredicted));
  const newest = entry.versions.at(-1);
  replace(byId("function-facts"),
    fact(percent(share), "of the profile"),
    fact(brief(weight), "weight"),
    fact(exact(entries), entries === 1 ? "entry" : "entries"),
    fact(exact(blocks.filter((block) => block.count > 0).length), `of ${plural(blocks.length, "block")} ran`),
    mispredicted > 0 && fact(exact(mispredicted), "mispredicted"),
    newest && (isComparison || newest.confidence < 1) && fact(percent(newest.confidence), "confidence"),
    newest && newest.name !== entry.own.name && span("", `renamed from ${entry.own.name} to ${newest.name}`));

  const callers = callersOf(entry, side);
  const links = callers.slice(0, MAX_CALLERS).map((caller) =>
    [link(shorten(caller.entry.title, 40), () => actions.open(caller.entry)), ` ${brief(caller.count)}`]);
  replace(byId("function-callers"),
    callers.length ? ["Called from", links] : "No caller in this report",
    callers.length > MAX_CALLERS && ` and ${exact(callers.length - MAX_CALLERS)} more`);

  const changes = changesOf(entry);
  replace(byId("next-finding"), `⚠ ${plural(findings.length, "finding")}`).hidden = !findings.length;
  replace(byId("next-change"), plural(changes.length, "changed block")).hidden = !changes.length;
}
