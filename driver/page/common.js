// The report, and what all parts of the page need to show it.
const report = JSON.parse(document.getElementById("report").textContent);
const plan = report.plans[0];  // Of several targets, it is the one that was timed, or else the best.
const layers = report.layers.filter((layer) => layer.target === plan.target);
const isTimed = layers.some((layer) => "seconds" in layer);

const sum = (numbers) => numbers.reduce((total, next) => total + next, 0);
const largest = (numbers) => numbers.reduce((most, next) => Math.max(most, next), 0);
const unique = (items) => [...new Set(items)];

layers.forEach((layer, position) =>
  Object.assign(layer, {position, shapes: layer.shapes.replace("->", "→"), reads: [], writes: []}));
for (const buffer of plan.buffers) {
  for (const position of buffer.readers) layers[position].reads.push(buffer);
  for (const position of buffer.writers) layers[position].writes.push(buffer);
}

const costOf = (layer) => (isTimed ? layer.seconds : layer.multiply_adds);
const totalCost = sum(layers.map(costOf)) || 1;
const largestCost = largest(layers.map(costOf)) || 1;
const costliest = layers.find((layer) => costOf(layer) === largestCost) ?? layers[0];

const PALETTE = [
  "#3b7dd8", "#e8963a", "#3aa675", "#a86bd1", "#d45d8c", "#2ba8b8", "#a39a2c", "#8791a3", "#a9683f", "#6f6fe8", "#7dbb3c", "#e2694f",
];
const kinds = unique(layers.map((layer) => layer.kind)).sort();
const colorOf = (kind) => `--color: ${PALETTE[kinds.indexOf(kind) % PALETTE.length]}`;

// Text from the model reaches the page only as text nodes, with escapes for what would not show as itself.
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else element.setAttribute(name, value);
  }
  const escape = (letter) => `\\u{${letter.codePointAt(0).toString(16)}}`;
  for (const child of children.flat())
    element.append(child instanceof Node ? child : String(child).replace(/[\p{Cc}\p{Cf}]/gu, escape));
  return element;
}
const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const show = (id, ...children) => {
  document.getElementById(id).replaceChildren();
  return fill(document.getElementById(id), {}, children);
};

function scaled(amount, step, units) {
  let unit = 0;
  for (; amount >= step && unit + 1 < units.length; ++unit) amount /= step;
  return `${amount.toFixed(Number.isInteger(amount) || amount >= 100 ? 0 : amount >= 10 ? 1 : 2)} ${units[unit]}`.trim();
}
const asBytes = (bytes) => scaled(bytes, 1024, ["B", "KiB", "MiB", "GiB"]);
const asCount = (count) => scaled(count, 1000, ["", "k", "M", "G", "T"]);
const asTime = (seconds) => scaled(seconds * 1e9, 1000, ["ns", "µs", "ms", "s"]);
const asShare = (layer) => `${((100 * costOf(layer)) / totalCost).toFixed(1)}%`;
const inFull = (number) => number.toLocaleString("en");
const operatorsOf = (layer) => unique(layer.nodes.map((node) => node.op_type)).join(", ") || layer.kind;
const kindLabel = (kind) => html("span", {class: "kind"}, html("i", {class: "swatch", style: colorOf(kind)}), kind);

// Makes `element` stand for a layer: a click selects that, and it is marked while that is selected.
function standFor(layer, element) {
  element.dataset.layer = layer.position;
  element.addEventListener("click", () => select(layer));
  return element;
}
