// The table of layers, and the details of the one that is selected.
const perSecond = (amount, layer) => (amount > 0 && layer.seconds > 0 ? amount / layer.seconds / 1e9 : 0);
const flops = (layer) => perSecond(2 * layer.multiply_adds, layer);
const numberCell = (text) => html("td", {class: "number"}, text);

function nodesCell(layer) {
  const name = layer.nodes[0]?.name ?? "";
  return html("td", {class: "name"}, operatorsOf(layer), " ", html("span", {class: "faint"}, name));
}

// A column that has a `key` can be sorted by it, with the greatest first.
const COLUMNS = [
  {title: "#", key: (layer) => -layer.position, cell: (layer) => numberCell(layer.position)},
  {title: "ONNX nodes", cell: nodesCell},
  {title: "Kernel", cell: (layer) => html("td", {}, kindLabel(layer.kind))},
  {title: "Shapes", cell: (layer) => html("td", {class: "name"}, layer.shapes)},
  {title: "MACs", key: (layer) => layer.multiply_adds, cell: (layer) => numberCell(inFull(layer.multiply_adds))},
  {title: "Moves", key: (layer) => layer.bytes_moved, cell: (layer) => numberCell(asBytes(layer.bytes_moved))},
  isTimed && {title: "GFLOP/s", key: flops, cell: (layer) => numberCell(flops(layer) ? flops(layer).toFixed(1) : "")},
  isTimed && {title: "Time", key: costOf, cell: (layer) => numberCell(asTime(layer.seconds))},
  {
    title: isTimed ? "Share" : "Share of MACs",
    key: costOf,
    cell: (layer) => html("td", {class: "number share", style: `--share: ${(100 * costOf(layer)) / largestCost}%`}, asShare(layer)),
  },
].filter(Boolean);

function drawTable() {
  const rows = layers.map((layer) => standFor(layer, html("tr", {}, COLUMNS.map(({cell}) => cell(layer)))));
  const body = html("tbody", {onclick: () => document.getElementById("explorer").scrollIntoView({block: "nearest"})}, rows);
  const headings = COLUMNS.map(({title, key}) => {
    if (!key) return html("th", {}, title);
    const heading = html("th", {class: "number"}, html("button", {title: "Sort", onclick: sort}, title));
    function sort() {
      for (const each of headings) each.removeAttribute("aria-sort");
      heading.setAttribute("aria-sort", "other");
      for (const layer of [...layers].sort((a, b) => key(b) - key(a))) body.append(rows[layer.position]);
    }
    return heading;
  });
  show("layers", html("thead", {}, html("tr", {}, headings)), body);

  document.getElementById("filter").addEventListener("input", ({target}) => {
    for (const layer of layers) {
      const words = [layer.kind, layer.function, ...layer.nodes.flatMap((node) => [node.name, node.op_type])];
      rows[layer.position].hidden = !words.some((word) => word.toLowerCase().includes(target.value.toLowerCase()));
    }
  });
}

const pairsTable = (pairs) =>
  html("table", {}, pairs.filter(Boolean).map(([key, value]) => html("tr", {}, html("td", {}, key), html("td", {class: "name"}, value))));

function showDetails(layer) {
  const holdsIt = ({begin, end}) => begin <= layer.position && layer.position < end;
  const [chain, loop] = [plan.chains.find(holdsIt), plan.loops.find(holdsIt)];
  show("details",
       html("h3", {}, `Layer ${layer.position}`),
       pairsTable([
         ["Kernel", kindLabel(layer.kind)],
         ["Function", layer.function],
         ["Shapes", layer.shapes],
         ["MACs", inFull(layer.multiply_adds)],
         isTimed && ["Time", `${asTime(layer.seconds)}, ${asShare(layer)}`],
         chain && ["In tiles", `with ${during(chain)}`],
         loop && ["In a loop", `with ${during(loop)}`],
         ...layer.reads.map((buffer) => ["Reads", describeBuffer(buffer)]),
         ...layer.writes.map((buffer) => ["Writes", describeBuffer(buffer)]),
       ]),
       html("h3", {}, "ONNX nodes"),
       layer.nodes.length > 0 ? pairsTable(layer.nodes.map((node) => [node.op_type, node.name])) : "None: the compiler added it.");
}

function select(layer) {
  for (const element of document.querySelectorAll(".selected")) element.classList.remove("selected");
  for (const element of document.querySelectorAll(`[data-layer="${layer.position}"]`)) element.classList.add("selected");
  showDetails(layer);
  const graph = document.getElementById("graph");
  const [view, box] = [graph, graph.querySelector(".selected")].map((element) => element.getBoundingClientRect());
  if (box.top < view.top || box.bottom > view.bottom || box.left < view.left || box.right > view.right)
    graph.scrollBy(box.x + box.width / 2 - view.x - view.width / 2, box.y + box.height / 2 - view.y - view.height / 2);
}
