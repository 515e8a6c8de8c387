// The workspace as a picture: layers go across, and addresses go up.
const scratch = plan.buffers.filter((buffer) => buffer.kind === "workspace");
const during = ({begin, end}) => (end - begin === 1 ? `layer ${begin}` : `layers ${begin} to ${end - 1}`);

function describeBuffer(buffer) {
  if (buffer.kind !== "workspace") return `${buffer.kind} ${buffer.name}, ${asBytes(buffer.bytes)}`;
  const ring = buffer.ring_rows > 0 ? `, a ${buffer.ring_rows}-row ring` : "";
  return `${asBytes(buffer.bytes)} at offset ${inFull(buffer.offset)}${ring}`;
}

// The first run of layers during which the most bytes are live.
function findPeak() {
  const live = layers.map(() => 0);
  for (const buffer of scratch) {
    for (let layer = buffer.live.begin; layer < buffer.live.end; ++layer) live[layer] += buffer.bytes;
  }
  const bytes = largest(live);
  const begin = live.indexOf(bytes);
  const end = live.findIndex((each, layer) => layer > begin && each !== bytes);
  return {bytes, begin, end: end < 0 ? layers.length : end};
}

// Multiples of a power of `base`, of which at most `most` are up to `limit`.
function ticks(limit, base, most) {
  const step = base ** Math.max(0, Math.ceil(Math.log(limit / most) / Math.log(base)));
  return Array.from({length: Math.floor(limit / step) + 1}, (_, i) => i * step);
}

function drawWorkspace() {
  if (scratch.length === 0) {
    show("workspace-caption", "No layer keeps anything in the workspace.");
    document.getElementById("workspace").remove();
    return;
  }
  const [width, height, left, top, right, bottom] = [1200, 340, 76, 30, 1184, 292];
  const x = (layer) => left + ((right - left) * layer) / layers.length;
  const y = (bytes) => bottom - ((bottom - top) * bytes) / plan.workspace_bytes;
  const across = ({begin, end}) => ({x: x(begin), width: x(end) - x(begin)});
  const label = (at, text) => svg("text", {class: "faint", ...at}, text);

  const sizes = ticks(plan.workspace_bytes, 2, 7).flatMap((bytes) => [
    svg("path", {class: "grid", d: `M${left} ${y(bytes)}H${right}`}),
    label({x: left - 8, y: y(bytes) + 4, "text-anchor": "end"}, asBytes(bytes)),
  ]);
  const positions = ticks(layers.length - 1, 2, 24).map((layer) =>
    label({x: x(layer + 0.5), y: bottom + 28, "text-anchor": "middle"}, layer));
  const spans = [["chain", plan.chains, 4, "a few rows at a time"], ["loop", plan.loops, 10, "in a loop"]].flatMap(
    ([kind, ranges, drop, how]) => ranges.map((range) =>
      svg("rect", {class: kind, x: x(range.begin + 0.1), width: x(range.end - 0.2) - x(range.begin), y: bottom + drop, height: 4},
          svg("title", {}, `Runs ${how}: ${during(range)}`))));
  const blocks = scratch.map((buffer) => {
    const owner = layers[buffer.writers[0] ?? buffer.readers[0]];
    const tall = Math.max(1.5, bottom - y(buffer.bytes));
    return standFor(owner, svg(
      "rect", {class: "buffer", style: colorOf(owner.kind), ...across(buffer.live), y: y(buffer.offset) - tall, height: tall},
      svg("title", {}, `${operatorsOf(owner)}: ${describeBuffer(buffer)}, live in ${during(buffer.live)}`)));
  });

  const peak = findPeak();
  const isLate = peak.begin > layers.length / 2;
  show("workspace", svg(
    "svg", {viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": "Buffers by layer and address"},
    sizes, positions, spans, blocks,
    label({x: left - 8, y: bottom + 28, "text-anchor": "end"}, "layer"),
    svg("rect", {class: "peak", ...across(peak), y: top - 4, height: bottom - top + 4}),
    svg("text", {id: "peak", x: x(isLate ? peak.end : peak.begin), y: top - 10, "text-anchor": isLate ? "end" : "start"},
        `Peak: ${inFull(peak.bytes)} bytes live in ${during(peak)}`)));
  show("workspace-caption",
       `Each block is a buffer, at its offset and for the layers that need it. The plan takes ${inFull(plan.workspace_bytes)} bytes.`,
       plan.chains.length > 0 ? " Layers over a grey bar run together, a few rows at a time." : "",
       plan.loops.length > 0 ? " Layers over a blue bar run in a loop." : "");
  show("legend", html("span", {}, "Written by:"), kinds.map(kindLabel));
}
