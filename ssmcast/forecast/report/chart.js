// Draws a chart of figures.py, and lets it be read and zoomed by mouse, touch and keyboard.

const TOUCH = matchMedia("(pointer: coarse)").matches;
const FEWEST_STEPS = 6, PRINT_WIDTH = 680;
const CLEAR = "rgba(0,0,0,0)";

class ChartView {
  constructor(report, chart, label, unit, heading = "Ahead") {
    const { pool } = report;
    Object.assign(this, { unit, heading });
    this.times = pool[chart.times];
    this.lines = chart.lines.map(([look, start, values]) => ({ label: pool[look][0], trace: pool[look][1], start, values: pool[values] }));
    this.layout = { ...structuredClone(pool[chart.layout]), template: report.template, paper_bgcolor: CLEAR, plot_bgcolor: CLEAR };
    this.last = this.times.length - 1;
    this.home = [Math.max(this.times.length - (chart.view ?? Infinity), 0), this.last];
    const forecast = this.lines.find(line => line.label === "Forecast");
    this.origin = forecast?.start ?? this.last;
    const rank = line => line === forecast ? 0 : line.trace.legendrank ?? 2;
    this.columns = [...this.lines].sort((a, b) => rank(a) - rank(b));

    const keys = "Arrow keys read its values, plus and minus zoom.";
    this.plot = element("div", { class: "plot", tabindex: 0, role: "application", "aria-label": `${label}. ${keys}`, keydown: event => this.press(event) });
    this.readout = element("output");
    const numbers = element("details", { toggle: () => numbers.children.length > 1 || numbers.append(scrolling(label, this.table())) },
      element("summary", {}, "Numbers"));
    this.node = element("figure", {}, this.plot, this.last > FEWEST_STEPS && this.tools(), this.readout, numbers);
  }

  // Call once the node is in the page, which gives it its width.
  async draw() {
    const traces = this.lines.map(({ trace, start, values }) =>
      ({ ...structuredClone(trace), x: this.times.slice(start, start + values.length), y: values }));
    // On a touch screen, dragging must scroll the page.
    const layout = { ...this.layout, dragmode: TOUCH ? false : "zoom" };
    [this.from, this.to] = this.home;
    if (this.from) {
      layout.xaxis.range = [this.times[this.from], this.times[this.to]];
      layout.yaxis.range = this.valueRange(traces);
    }
    this.read(this.origin);
    await Plotly.newPlot(this.plot, traces, layout, { displayModeBar: false, responsive: true, showTips: false, doubleClick: false });
    const readPoint = ({ points: [point] }) => this.read(this.lines[point.curveNumber].start + point.pointNumber);
    this.plot.on("plotly_hover", readPoint);
    this.plot.on("plotly_click", readPoint);
    this.plot.on("plotly_doubleclick", () => this.show(...this.home));
    this.plot.on("plotly_restyle", () => this.show(this.from, this.to));
    this.plot.on("plotly_relayout", ({ "xaxis.range[0]": low, "xaxis.range[1]": high }) => {
      if (low === undefined || high === undefined) return;
      this.show(Math.max(this.times.findLastIndex(time => time <= low), 0), this.times.findLastIndex(time => time <= high) + 1);
    });
  }

  tools() {
    const button = (text, label, click) => element("button", { type: "button", "aria-label": label, title: label, click }, text);
    return element("div", { class: "tools" },
      button("←", "Earlier", () => this.pan(-1)), button("→", "Later", () => this.pan(1)),
      button("+", "Zoom in", () => this.zoom(1 / 2)), button("−", "Zoom out", () => this.zoom(2)),
      button("Reset", "Reset the view", () => this.show(...this.home)));
  }

  press(event) {
    const action = {
      ArrowLeft: () => this.step(this.cursor - 1), ArrowRight: () => this.step(this.cursor + 1),
      Home: () => this.step(0), End: () => this.step(this.last),
      "+": () => this.zoom(1 / 2), "=": () => this.zoom(1 / 2), "-": () => this.zoom(2), Escape: () => this.show(...this.home),
    }[event.key];
    if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    action();
  }

  // Shows the steps from one place to another, moved inside the data, with the values' axis fitted to them.
  show(from, to) {
    const width = Math.min(Math.max(Math.round(to - from), FEWEST_STEPS), this.last);
    this.from = Math.min(Math.max(Math.round(from), 0), this.last - width);
    this.to = this.from + width;
    if (width === this.last) return Plotly.relayout(this.plot, { "xaxis.autorange": true, "yaxis.autorange": true });
    const values = this.valueRange(this.plot.data);
    return Plotly.relayout(this.plot, {
      "xaxis.range": [this.times[this.from], this.times[this.to]], ...(values ? { "yaxis.range": values } : { "yaxis.autorange": true }),
    });
  }

  valueRange(traces) {
    if (traces.some(trace => trace.type === "bar")) return undefined;  // stacked, they reach further than any one
    const values = this.lines.filter((_, index) => (traces[index].visible ?? true) === true)
      .flatMap(({ start, values }) => values.slice(Math.max(this.from - start, 0), Math.max(this.to + 1 - start, 0)))
      .filter(value => value !== null);
    const low = values.reduce((a, b) => Math.min(a, b), Infinity), high = values.reduce((a, b) => Math.max(a, b), -Infinity);
    return high > low ? [low - (high - low) / 20, high + (high - low) / 20] : undefined;
  }

  zoom(factor) {
    const centre = this.cursor >= this.from && this.cursor <= this.to ? this.cursor : (this.from + this.to) / 2;
    const half = (this.to - this.from) * factor / 2;
    this.show(centre - half, centre + half);
  }

  pan(direction) {
    const shift = direction * (this.to - this.from) / 2;
    this.show(this.from + shift, this.to + shift);
  }

  async step(place) {
    this.read(place = Math.min(Math.max(place, 0), this.last));
    const half = (this.to - this.from) / 2;
    if (place < this.from || place > this.to) await this.show(place - half, place + half);
    const points = this.lines.map(({ start }, curveNumber) => ({ curveNumber, pointNumber: place - start }))
      .filter(({ curveNumber }) => (this.plot.data[curveNumber].visible ?? true) === true && valueAt(this.lines[curveNumber], place) != null);
    if (points.length) Plotly.Fx.hover(this.plot, points);
  }

  read(place) {
    this.cursor = place;
    const values = this.columns.filter(line => line.trace.type === "bar" ? valueAt(line, place) : valueAt(line, place) != null)
      .map(line => element("span", {}, `${line.label} `, element("b", {}, amount(valueAt(line, place), this.unit))));
    const time = element("span", {}, element("b", {}, String(this.times[place])));
    this.readout.replaceChildren(...[time, ...(values.length ? values : ["no value"])].flatMap(part => [part, " "]));
  }

  // The forecast's steps, then the history's from the latest back.
  table() {
    const places = this.times.map((_, place) => place);
    const parts = [places.slice(this.origin), places.slice(this.home[0], this.origin).reverse()].filter(part => part.length);
    return parts.map(part => {
      const columns = this.columns.filter(line => part.some(place => valueAt(line, place) != null));
      const digits = columns.map(sameDecimals);
      const row = place => element("tr", {}, element("th", { scope: "row" }, String(this.times[place])),
        columns.map((line, index) => element("td", {}, amount(valueAt(line, place), this.unit, digits[index]))));
      const headings = [part[0] < this.origin ? "History" : this.heading, ...columns.map(line => line.label)];
      return element("table", {}, element("thead", {}, element("tr", {}, headings.map(text => element("th", { scope: "col" }, text)))),
        element("tbody", {}, part.map(row)));
    });
  }
}

const valueAt = (line, place) => line.values[place - line.start];

function sameDecimals({ values }) {
  const decimals = values.reduce((most, value) => Math.max(most, /\.(\d+)$/.exec(value)?.[1].length ?? 0), 0);
  return { minimumFractionDigits: Math.min(decimals, 20), maximumFractionDigits: Math.min(decimals, 20) };
}

// A chart keeps the width that it was drawn at, and paper is narrower than most screens.
for (const [event, change] of [["beforeprint", { width: PRINT_WIDTH }], ["afterprint", { width: null, autosize: true }]]) {
  addEventListener(event, () => document.querySelectorAll(".js-plotly-plot").forEach(plot => Plotly.relayout(plot, { ...change })));
}
