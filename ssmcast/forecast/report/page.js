// Puts the page together. The address names the series in view, so links and the back button work.

const ALL = "*";
const SHOWN_TOGETHER = 4;  // more series than this are shown one at a time

const report = JSON.parse(document.getElementById("content").textContent);
const charts = document.getElementById("charts");
const numbers = text => text.split(" ").map(word => word === "nan" ? null : Number(word));
for (const [name, text] of Object.entries(report.scores)) report.series[name] = numbers(text);
const allSeries = report.series.name.map((_, index) => {
  const series = { index, charts: report.charts[index], keys: report.keys.map(([, texts]) => texts[index]) };
  for (const name in report.series) series[name] = report.series[name][index];
  return Object.assign(series, { unit: report.units[series.target], depth: series.keys.filter(key => key !== ALL).length });
});
const together = allSeries.length <= SHOWN_TOGETHER && !report.keys.length;
const isTotal = series => series.keys.includes(ALL);
const leads = series => Boolean(series.charts) || isTotal(series);
const holds = (whole, part) =>
  whole !== part && whole.target === part.target && whole.keys.every((key, column) => key === ALL || key === part.keys[column]);

// For each id column that a total sums over, its parts: the coarsest series that name a value of that column.
function splits(total) {
  const inside = allSeries.filter(series => holds(total, series));
  return report.keys.flatMap(([name], column) => {
    const named = total.keys[column] === ALL ? inside.filter(series => series.keys[column] !== ALL) : [];
    const depth = named.reduce((least, series) => Math.min(least, series.depth), Infinity);
    return named.length ? [{ name, column, parts: named.filter(series => series.depth === depth) }] : [];
  }).sort((a, b) => a.parts[0].depth - b.parts[0].depth);
}

function partsOf(total) {
  const ways = splits(total);
  if (!ways.length) return null;
  let way;
  const table = new SeriesTable(report, "Parts", leads, series => series.keys[way.column]);
  const choice = element("select", { "aria-label": "Split by", change: () => table.fill((way = ways[choice.selectedIndex]).parts) },
    ways.map(({ name }) => element("option", {}, `by ${name}`)));
  table.fill((way = ways[0]).parts);
  return element("div", { class: "parts" }, element("h3", {}, "Its parts"), element("p", { class: "tools" }, choice), table.node);
}

function totalsAbove(series) {
  const totals = report.keys.length ? allSeries.filter(whole => holds(whole, series)).sort((a, b) => a.depth - b.depth) : [];
  return totals.length > 0 &&
    element("nav", { class: "note", "aria-label": "Totals" }, "Part of ", totals.flatMap((whole, place) => [place ? " · " : "", seriesLink(whole)]));
}

function record(series) {
  if (series.mae === null) return "This series was not tested.";
  const beside = series.relative_mae === null ? "" : `, ${percent(series.relative_mae)} of the rule's error`;
  return `Off by ${roughly(series.mae, series.unit.error)} in the test${beside}. Its ${report.level}% band covered ${percent(series.coverage)}.`;
}

function addArticle(series) {
  const view = kind => series.charts?.[kind] && new ChartView(report, series.charts[kind], `Chart of the ${kind} of ${series.name}`, series.unit.value);
  const forecast = view("forecast"), effects = view("effects"), panel = allSeries.length > 1;
  charts.append(element("article", { id: `series-${series.index}` },
    element("h2", { tabindex: -1 }, series.name),
    totalsAbove(series),
    panel && element("p", { class: "note" }, record(series), " ", !together && element("a", { href: "#series", class: "onward" }, "Choose another series")),
    forecast?.node ?? element("p", {}, "The page has no room for this chart. Its numbers are in the tables beside this page."),
    effects && element("div", { class: "effects" }, element("h3", {}, "What each effect adds to the forecast"), effects.node),
    isTotal(series) && partsOf(series)));
  forecast?.draw();
  effects?.draw();
}

function follow() {
  const named = allSeries[/^#series-(\d+)$/.exec(location.hash)?.[1]];
  const series = named ?? (location.hash && charts.firstChild ? null : allSeries[0]);
  if (!together && series && charts.firstChild?.id !== `series-${series.index}`) {
    charts.querySelectorAll(".plot").forEach(plot => Plotly.purge(plot));
    charts.replaceChildren();
    addArticle(series);
  }
  if (named) {
    const article = document.getElementById(`series-${named.index}`);
    article.scrollIntoView();
    article.querySelector("h2").focus({ preventScroll: true });
  }
}

function addListing() {
  const [search, losing] = ["search", "losing"].map(id => document.getElementById(id));
  const table = new SeriesTable(report, "All series", leads);
  const filter = () => {
    const wanted = folded(search.value);
    table.fill(allSeries.filter(series =>
      (series.loses || !losing.checked) && (!wanted || (series.folded ??= folded(series.name)).includes(wanted))));
  };
  search.oninput = losing.onchange = filter;
  document.getElementById("series").append(table.node);
  filter();
}

function addSummary([id, chart]) {
  const place = document.getElementById(id), { heading } = place.dataset;
  const view = new ChartView(report, chart, `Chart of the errors by ${heading.toLowerCase()}`, undefined, heading);
  place.append(view.node);
  view.draw();
}

if (allSeries.length > 1) addListing();
if (together) [...allSeries].sort((a, b) => a.target - b.target || b.size - a.size).forEach(addArticle);
follow();
Object.entries(report.summaries).forEach(addSummary);
addEventListener("hashchange", follow);
