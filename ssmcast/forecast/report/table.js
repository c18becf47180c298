// A table of series with their scores, which sorts by any column and leads to each one's chart.

const ROWS_AT_ONCE = 25;
const byName = new Intl.Collator("en", { numeric: true, sensitivity: "base" }).compare;

const seriesLink = (series, text = series.name) => element("a", { href: `#series-${series.index}` }, breakable(text));

function scoreColumns(report) {
  const ratio = series => series.relative_mae ?? (series.loses ? Infinity : null);  // the rule made no error
  return [
    { heading: "Size", value: series => series.size, text: series => roughly(series.size, series.unit.value) },
    { heading: "Error", value: series => series.mae, text: series => roughly(series.mae, series.unit.error) },
    {
      heading: "Error vs. rule", value: ratio, poor: series => series.loses,
      text: series => ratio(series) === Infinity ? "∞" : percent(series.relative_mae),
    },
    { heading: "Error / size", value: series => series.wape, text: series => percent(series.wape) },
    { heading: "Bias", value: series => series.bias, text: series => (series.bias > 0 ? "+" : "") + roughly(series.bias, series.unit.error) },
    {
      heading: `In ${report.level}% band`, value: series => series.coverage, text: series => percent(series.coverage), rising: true,
      poor: series => series.coverage !== null && series.coverage < report.leastCoverage,
    },
  ];
}

class SeriesTable {
  // `label` gives the text of a series' first cell, and `leads` whether there is more to see of it.
  constructor(report, title, leads, label = series => series.name) {
    Object.assign(this, { leads, label, scores: scoreColumns(report) });
    this.names = { heading: "Series", rising: true };
    this.headings = new Map([this.names, ...this.scores].map(column =>
      [column, element("th", { scope: "col" }, element("button", { type: "button", click: () => this.sortBy(column) }, column.heading))]));
    this.body = element("tbody");
    this.count = element("span", { class: "note", role: "status" });
    this.more = element("button", { type: "button", click: () => this.render(4 * this.body.rows.length) }, "Show more");
    const table = element("table", {}, element("thead", {}, element("tr", {}, [...this.headings.values()])), this.body);
    this.node = element("div", { class: "ranking" }, scrolling(title, table), element("p", {}, this.count), element("p", { class: "tools" }, this.more));
  }

  // Until a column is chosen, the largest of each target come first.
  fill(rows) {
    const { column, rising } = this, sign = rising ? 1 : -1;
    const order = !column ? (a, b) => a.target - b.target || b.size - a.size
      : column === this.names ? (a, b) => sign * byName(this.label(a), this.label(b))
      : (a, b) => (column.value(a) === null) - (column.value(b) === null) || sign * (column.value(a) - column.value(b)) || 0;
    this.rows = [...rows].sort(order);
    this.render(ROWS_AT_ONCE);
  }

  sortBy(column) {
    this.rising = column === this.column ? !this.rising : Boolean(column.rising);
    this.column = column;
    for (const heading of this.headings.values()) heading.removeAttribute("aria-sort");
    this.headings.get(column).setAttribute("aria-sort", this.rising ? "ascending" : "descending");
    this.fill(this.rows);
  }

  render(atMost) {
    const shown = this.rows.slice(0, atMost), rows = document.createDocumentFragment();
    for (const series of shown) {
      const name = this.leads(series) ? seriesLink(series, this.label(series)) : breakable(this.label(series));
      rows.append(element("tr", {}, element("th", { scope: "row" }, name),
        this.scores.map(column => element("td", { class: Boolean(column.poor?.(series)) && "bad" }, column.text(series) || "–"))));
    }
    this.body.replaceChildren(rows);
    this.more.hidden = shown.length === this.rows.length;
    this.count.textContent = !shown.length ? "No series matches."
      : `${this.more.hidden ? "" : `${amount(shown.length)} of `}${amount(this.rows.length)} series`;
  }
}
