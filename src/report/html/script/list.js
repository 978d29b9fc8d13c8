// The sortable, searchable list of functions.

const column = (style, heading, title, value, text) => ({ style, heading, title, value, text });
const auditedSide = report.builds.findIndex((build) => build.audit);
const COLUMNS = [
  column("name", "Function", "Name", (entry) => entry.title, String),
  column("share", "Share", "Share of the instructions that ran", (entry) => entry.own.share, percent),
  !isComparison && column("entry", "Entries", "How often it was called", (entry) => entry.own.entry, brief),
  (isComparison || report.functions.some((entry) => entry.own.confidence < 1)) &&
    column("confidence", "Conf.", "Confidence in the propagated counts",
      (entry) => entry.versions.at(-1)?.confidence ?? Infinity,
      (share) => (share > 1 ? "–" : `${Math.floor(share * 100)}%`)),
  auditedSide >= 0 &&
    column("findings", "⚠", "Audit findings", (entry) => entry.versions[auditedSide]?.findings ?? 0,
      (count) => (count ? exact(count) : "")),
].filter(Boolean);

class FunctionList {
  constructor(actions) {
    this.actions = actions;
    this.rows = new Map(report.functions.map((entry) => [entry, this.row(entry)]));
    this.headings = new Map(COLUMNS.map((each) => {
      const button = html("button", { title: each.title, click: () => this.sort(each) }, each.heading);
      return [each, html("span", { class: each.style, role: "columnheader" }, button)];
    }));
    replace(byId("list-headings"), [...this.headings.values()]);
    byId("search").addEventListener("input", () => this.update());
    this.sort(COLUMNS[1]);
  }

  row(entry) {
    const cells = COLUMNS.map(({ style, value, text }) =>
      html("span", { class: style, role: "gridcell" }, text(value(entry))));
    const style = `--bar: ${(100 * entry.own.share) / report.functions[0].own.share}%`;
    const click = () => this.actions.open(entry);
    return html("div", { id: `row-${entry.rank}`, role: "row", title: entry.title, style, click }, cells);
  }

  /** Sorts by a column, or reverses the order if that is the column already. */
  sort(by) {
    this.ascending = by === this.column ? !this.ascending : ["name", "confidence"].includes(by.style);
    this.headings.get(this.column)?.removeAttribute("aria-sort");
    this.headings.get(by).setAttribute("aria-sort", this.ascending ? "ascending" : "descending");
    this.column = by;
    this.update();
  }

  sortByNext() {
    this.sort(COLUMNS[(COLUMNS.indexOf(this.column) + 1) % COLUMNS.length]);
  }

  update() {
    const words = byId("search").value.toLowerCase().split(/\s+/);
    const matches = (entry) => {
      const { symbol, declaration } = entry.own;
      const text = `${entry.title} ${symbol} ${files[declaration?.[0]]?.name ?? ""}`.toLowerCase();
      return words.every((word) => text.includes(word));
    };
    const { value } = this.column;
    const compare = (a, b) => (typeof a === "string" ? a.localeCompare(b, "en") : (a > b) - (a < b));
    const direction = this.ascending ? 1 : -1;
    this.listed = report.functions.filter(matches).sort((a, b) => direction * compare(value(a), value(b)));
    replace(byId("list-rows"), this.listed.map((entry) => this.rows.get(entry)));
    byId("list").scrollTop = 0;
    const share = percent(Math.min(1, +sum(this.listed, (entry) => entry.versions[0]?.share ?? 0).toFixed(9)));
    replace(byId("list-status"),
      `${exact(this.listed.length)} of ${plural(report.functions_run, "function")} that ran, ${share} of the weight`);
  }

  select(entry) {
    this.rows.get(this.chosen)?.removeAttribute("aria-selected");
    this.chosen = entry;
    const row = this.rows.get(entry);
    row.setAttribute("aria-selected", true);
    row.scrollIntoView({ block: "nearest" });
    byId("list").setAttribute("aria-activedescendant", row.id);
  }

  /** Opens the function that is some rows from the chosen one. */
  step(rows) {
    const at = Math.max(0, Math.min(this.listed.length - 1, this.listed.indexOf(this.chosen) + rows));
    if (this.listed[at]) this.actions.open(this.listed[at]);
  }
}
