// Elements and numbers. A string only ever becomes a text node, so no name in the data can be markup.

function element(tag, attributes = {}, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else if (value != null && value !== false) node.setAttribute(name, value);
  }
  node.append(...children.flat().filter(child => child != null && child !== false));
  return node;
}

const scrolling = (label, table) => element("div", { class: "scroll", tabindex: 0, role: "region", "aria-label": label }, table);

// A joined id may go on to the next line after any of its slashes.
const breakable = name => name.split(/(?<=\/)/).flatMap(part => [part, element("wbr")]);

function amount(value, [before, after] = ["", ""], digits = { maximumSignificantDigits: 15 }) {
  if (value == null) return "";
  const size = Math.abs(value), plain = size === 0 || (size >= 1e-6 && size < 1e15);
  const text = plain ? size.toLocaleString("en", digits) : Number(size.toPrecision(6)).toExponential();
  return (value < 0 ? "−" : "") + before + text + after;
}

const roughly = (value, unit) => amount(value, unit, { maximumSignificantDigits: 3 });
const percent = share => amount(share && 100 * share, ["", "%"], { maximumFractionDigits: share < 0.095 ? 1 : 0 });

// For searching: without case, accents and outer spaces. Letters with a stroke have no accent to take off.
const STROKED = { ø: "o", ł: "l", đ: "d", ħ: "h", ς: "σ" };
const folded = text => text.normalize("NFKD").replace(/\p{Mn}/gu, "").toUpperCase().toLowerCase()
  .replace(/[øłđħς]/g, letter => STROKED[letter]).replace(/\s+/g, " ").trim();
