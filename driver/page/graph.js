// The graph of layers, drawn in ranks from top to bottom.
const BOX = {width: 176, height: 54, gap: 16, pitch: 78};

// A vertex for each layer and port, sources first. A layer's sources are what wrote its buffers last.
function buildGraph() {
  const vertices = [];
  const add = (subject, sources) => {
    vertices.push({...subject, sources: unique(sources), width: BOX.width});
    return vertices.at(-1);
  };
  const writers = new Map();
  for (const buffer of plan.buffers) {
    const isGiven = buffer.kind === "input" || buffer.kind === "state";
    writers.set(buffer, isGiven && buffer.readers.length > 0 ? [add({buffer}, [])] : []);
  }
  for (const layer of layers) {
    const vertex = add({layer}, layer.reads.flatMap((buffer) => writers.get(buffer)));
    for (const buffer of layer.writes) {
      // The parts of a concatenation add up, but an update in place already follows the earlier writers.
      const earlier = layer.reads.includes(buffer) ? [] : writers.get(buffer).filter((each) => each.layer);
      writers.set(buffer, [...earlier, vertex]);
    }
  }
  for (const buffer of plan.buffers) {
    const isResult = buffer.kind === "output" || buffer.kind === "state";
    if (isResult && buffer.writers.length > 0) add({buffer}, writers.get(buffer));
  }
  return vertices;
}

// Each vertex goes below its sources, and then as near to its first reader as it can.
function assignRanks(vertices) {
  for (const vertex of vertices) vertex.rank = largest(vertex.sources.map((source) => source.rank + 1));
  for (const vertex of [...vertices].reverse()) {
    vertex.rank = vertex.latest ?? vertex.rank;
    for (const source of vertex.sources) source.latest = Math.min(source.latest ?? Infinity, vertex.rank - 1);
  }
}

// Gives the vertices by rank. Arrows that skip ranks go through narrow vertices, which those of one source share.
function routeArrows(vertices) {
  const ranks = Array.from({length: largest(vertices.map((vertex) => vertex.rank)) + 1}, () => []);
  const place = (vertex) => ranks[vertex.rank].push(Object.assign(vertex, {x: 0, readers: [], track: [vertex]}));
  vertices.forEach(place);
  const reach = ({track, rank}, wanted) => {
    while (rank + track.length <= wanted) {
      track.push({sources: [track.at(-1)], rank: rank + track.length, width: 0});
      place(track.at(-1));
    }
    return track[wanted - rank];
  };
  for (const vertex of vertices) vertex.sources = vertex.sources.map((source) => reach(source, vertex.rank - 1));
  for (const vertex of ranks.flat()) vertex.sources.forEach((source) => source.readers.push(vertex));
  return ranks;
}

// Moves a rank's vertices as near to their neighbours as they can be without overlap. Boxes outweigh arrows.
function arrange(rank, side) {
  for (const vertex of rank) {
    if (vertex[side].length > 0) vertex.x = sum(vertex[side].map((each) => each.x)) / vertex[side].length;
  }
  rank.sort((a, b) => a.x - b.x);
  const groups = [];
  let edge = 0;
  for (const vertex of rank) {
    vertex.packed = edge + vertex.width / 2;
    edge += vertex.width + BOX.gap;
    const weight = vertex.width > 0 ? 20 : 1;
    let group = {members: [vertex], weight, shift: vertex.x - vertex.packed};
    while (groups.length > 0 && groups.at(-1).shift > group.shift) {
      const before = groups.pop();
      const both = before.weight + group.weight;
      const shift = (before.shift * before.weight + group.shift * group.weight) / both;
      group = {members: before.members.concat(group.members), weight: both, shift};
    }
    groups.push(group);
  }
  for (const {members, shift} of groups) members.forEach((vertex) => (vertex.x = vertex.packed + shift));
}

function drawVertex({layer, buffer, x, y}) {
  const clip = (text) => (text.length > 24 ? `${[...text].slice(0, 23).join("")}…` : text);
  const box = svg("rect", {class: "box", width: BOX.width, height: BOX.height, rx: layer ? 5 : BOX.height / 2});
  const lines = (first, ...rest) => [clip(first), ...rest].map((text, line) =>
    svg("text", {x: BOX.width / 2, y: 16 + 14 * line, "text-anchor": "middle", class: line > 0 ? "faint" : ""}, text));
  const transform = `translate(${x - BOX.width / 2} ${y})`;
  if (buffer) {
    return svg("g", {class: "port", transform}, box, lines(buffer.name, buffer.kind, asBytes(buffer.bytes)),
               svg("title", {}, describeBuffer(buffer)));
  }
  const facts = [layer.multiply_adds > 0 && `${asCount(layer.multiply_adds)} MACs`, isTimed && asTime(layer.seconds)];
  return standFor(layer, svg(
    "g", {class: "node", style: colorOf(layer.kind), transform}, box,
    svg("rect", {class: "cost", x: 3, y: BOX.height - 5, height: 3, width: ((BOX.width - 6) * costOf(layer)) / largestCost}),
    lines(operatorsOf(layer), `#${layer.position} · ${layer.kind}`, facts.filter(Boolean).join(" · ")),
    svg("title", {}, `${operatorsOf(layer)}: ${layer.shapes}`)));
}

function drawArrow(from, to) {
  const start = from.y + BOX.height;
  const middle = (start + to.y) / 2;
  const end = to.width > 0 ? to.y - 6 : to.y;
  const d = `M${from.x} ${start}C${from.x} ${middle} ${to.x} ${middle - 6} ${to.x} ${end}`;
  return svg("path", to.width > 0 ? {class: "edge", d, "marker-end": "url(#arrow)"} : {class: "edge", d: `${d}v${BOX.height}`});
}

function drawGraph() {
  const vertices = buildGraph();
  assignRanks(vertices);
  const ranks = routeArrows(vertices);
  for (let sweep = 0; sweep < 5; ++sweep) {
    const goesDown = sweep % 2 === 0;
    for (const rank of goesDown ? ranks : [...ranks].reverse()) arrange(rank, goesDown ? "sources" : "readers");
  }
  const all = ranks.flat();
  const margin = largest(all.map((vertex) => vertex.width / 2 - vertex.x)) + BOX.gap;
  for (const vertex of all) Object.assign(vertex, {x: Math.round(vertex.x + margin), y: BOX.gap + vertex.rank * BOX.pitch});
  show("graph", svg(
    "svg", {width: largest(all.map((vertex) => vertex.x + vertex.width / 2)) + BOX.gap, height: ranks.length * BOX.pitch + 6},
    svg("marker", {id: "arrow", refY: 3, markerWidth: 6, markerHeight: 6, orient: "auto", markerUnits: "userSpaceOnUse"},
        svg("path", {d: "M0 0L6 3L0 6z"})),
    all.flatMap((vertex) => vertex.sources.map((source) => drawArrow(source, vertex))),
    vertices.map(drawVertex)));
}
