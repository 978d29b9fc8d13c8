// Audit findings: one in place, and the summary of them all.

const MAX_SUMMARISED = 40;

function drawFinding({ rule, message, sites }, actions) {
  const { cause, cost, remedy } = report.rules[rule];
  const blocks = [...new Set(sites.map((site) => site.block))];
  const links = blocks.map((block) => link(`#${block.id}`, () => actions.select(block)));
  return html("details", { class: "finding" },
    html("summary", { title: message }, html("b", {}, `⚠ ${rule} `), message),
    html("p", {}, cause, " ", cost),
    html("p", {}, html("b", {}, "Remedy: "), remedy),
    html("p", {}, "In", links));
}

/** Fills the dialog with each audited build's figures, advice and hottest findings. */
function summariseAudits(actions) {
  const sections = report.builds.map(({ name, audit }, side) => audit && [
    html("h3", {}, name),
    html("p", {},
      `${percent(audit.usable_calls)} of the calls and ${percent(audit.usable_branches)} of the ` +
      "branches that ran have a location that a sample profile can use."),
    audit.advice.map(({ flag, effect, findings }) =>
      html("p", {}, html("code", {}, flag), ` ${effect} (${plural(findings, "finding")}).`)),
    hottestFindings(side, actions),
  ]);
  replace(byId("audit").lastElementChild, sections);
}

function hottestFindings(side, actions) {
  const all = report.functions.flatMap((entry) => graphOf(entry, side)?.findings ?? []);
  const hottest = descending(all, ({ count }) => count).slice(0, MAX_SUMMARISED);
  const rows = hottest.map(({ sites: [{ block }], rule, count }) => {
    const { entry } = block.graph;
    const go = () => {
      byId("audit").close();
      actions.open(entry, block);
    };
    const cells = [exact(count), span("flag", rule), link(shorten(entry.title, 100), go)];
    return html("tr", {}, cells.map((cell) => html("td", {}, cell)));
  });
  const title = `The hottest of the ${plural(all.length, "finding")} in this report's functions`;
  return all.length > 0 && [html("h3", {}, title), html("table", {}, rows)];
}
