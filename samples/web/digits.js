"use strict";
const SIDE = 28;
const DIGIT_SIDE = 20;  // The training images have a digit of this size, with its centre of mass in the middle.

const element = (id) => document.getElementById(id);
const paper = element("paper");
const pen = Object.assign(paper.getContext("2d"), {lineCap: "round", lineJoin: "round", strokeStyle: "white"});
const small = new OffscreenCanvas(SIDE, SIDE).getContext("2d", {willReadFrequently: true});
Object.assign(small, {lineCap: "round", lineJoin: "round"});
const meters = Array.from({length: 10}, (_, digit) => {
  const label = element("bars").appendChild(document.createElement("label"));
  label.append(digit);
  return label.appendChild(document.createElement("meter"));
});
let strokes = [];

function draw(context, lineWidth, place = (point) => point) {
  context.clearRect(0, 0, context.canvas.width, context.canvas.height);
  context.lineWidth = lineWidth;
  context.beginPath();
  for (const stroke of strokes) {
    context.moveTo(...place(stroke[0]));
    for (const point of stroke) context.lineTo(...place(point));
  }
  context.stroke();
}

// The strokes as the model's input, from 0 for paper to 1 for ink. Their size and place do not matter.
function pixels() {
  const lineWidth = 2.4;
  const axes = [0, 1].map((axis) => strokes.flat().map((point) => point[axis]));
  const least = axes.map((values) => Math.min(...values));
  const scale = (DIGIT_SIDE - lineWidth) / Math.max(1, ...axes.map((values, axis) => Math.max(...values) - least[axis]));
  const inkAt = (corner) => {
    draw(small, lineWidth, (point) => point.map((value, axis) => corner[axis] + (value - least[axis]) * scale));
    const colors = small.getImageData(0, 0, SIDE, SIDE).data;
    return Float32Array.from({length: SIDE * SIDE}, (_, i) => colors[4 * i + 3] / 255);
  };
  const ink = inkAt([lineWidth, lineWidth]);
  const weighed = (weight) => ink.reduce((sum, value, i) => sum + value * weight(i), 0);
  const centre = [(i) => i % SIDE, (i) => Math.floor(i / SIDE)].map((place) => weighed(place) / (weighed(() => 1) || 1));
  return inkAt(centre.map((value) => lineWidth + SIDE / 2 - value));
}

function show(probabilities) {
  meters.forEach((meter, digit) => (meter.value = probabilities?.[digit] ?? 0));
  element("prediction").value = probabilities?.indexOf(Math.max(...probabilities)) ?? "";
}

async function start() {
  const bytes = Uint8Array.from(atob(MODULE), (letter) => letter.charCodeAt(0));
  const model = (await WebAssembly.instantiate(bytes)).instance.exports;
  const image = new Float32Array(model.memory.buffer, model.image(), SIDE * SIDE);
  const probabilities = new Float32Array(model.memory.buffer, model.probabilities(), 10);

  function extend({clientX, clientY}) {
    const {x, y} = paper.getBoundingClientRect();
    strokes.at(-1).push([clientX - x, clientY - y]);
    draw(pen, 18);
    image.set(pixels());
    const status = model.run();
    if (status !== 0) element("status").textContent = `The model returned status ${status}.`;
    show(status === 0 ? probabilities : null);
  }
  let isDrawing = false;
  paper.addEventListener("pointerdown", (event) => {
    isDrawing = true;
    strokes.push([]);
    extend(event);
  });
  addEventListener("pointermove", (event) => isDrawing && extend(event));
  for (const end of ["pointerup", "pointercancel"]) addEventListener(end, () => (isDrawing = false));
  element("clear").addEventListener("click", () => {
    strokes = [];
    draw(pen, 18);
    show(null);
  });
  element("status").textContent = `The whole model is ${Math.round(bytes.length / 1024)} KiB of WebAssembly, and runs in this page.`;
}

const started = start().catch((error) => (element("status").textContent = `The model cannot run here: ${error.message}`));
