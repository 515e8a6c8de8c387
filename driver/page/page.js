// The summary, and then the other parts.
function drawSummary() {
  const figure = (value, meaning) => html("div", {class: "panel"}, html("b", {}, value), meaning);
  const row = (kind, name, facts) =>
    html("tr", {}, html("td", {class: "faint"}, kind), html("td", {class: "name"}, name), html("td", {class: "name"}, facts));
  const tensorRow = (kind) => (tensor) => row(kind, tensor.name, `${tensor.type}[${(tensor.shape ?? tensor.max_shape).join(", ")}]`);
  const kernels = unique(layers.map((layer) => layer.function)).length;
  const threads = report.threads > 1 ? `, on ${report.threads} threads` : "";
  document.title = `${report.name} · onnx2cpp`;
  show("summary",
       html("h1", {}, report.name),
       html("p", {}, `For ${plan.target}${threads}, by onnx2cpp ${report.version}. Figures are at the largest dimensions.`),
       html("div", {id: "figures"},
            isTimed ? figure(asTime(report.median_seconds), `median of ${inFull(report.runs)} runs`) : [],
            figure(asCount(report.multiply_adds), "multiply-adds (MACs)"),
            figure(asBytes(report.workspace_bytes), "workspace, in RAM"),
            report.state_bytes > 0 ? figure(asBytes(report.state_bytes), "state, in RAM") : [],
            figure(asBytes(report.weight_bytes), "weights, read-only"),
            figure(inFull(layers.length), `layers, of ${inFull(kernels)} kernels`)),
       html("table", {id: "ports"},
            report.inputs.map(tensorRow("input")), report.outputs.map(tensorRow("output")), report.states.map(tensorRow("state")),
            report.dims.map((dim) => row("dimension", dim.name, `${dim.min}..${dim.max}`))),
       report.notes.map((note) => html("p", {}, `Note: ${note}`)),
       report.warnings.map((warning) => html("p", {class: "warning"}, `Warning: ${warning}`)));
}

drawSummary();
drawWorkspace();
drawGraph();
drawTable();
if (costliest) select(costliest);
