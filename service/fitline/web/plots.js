// A model's plots. They are fetched, not linked, because an <img> cannot send the API key.

import { fetchFile, latest, modelPath } from "./api.js";
import { $, element } from "./dom.js";

const TITLES = {
  effects: "What each effect adds to the prediction",
  fit: "The rows with the fitted curve",
  predicted: "Predicted against actual",
  calibration: "The actual share against the predicted probability",
  roc: "The ROC curve",
  cost: "Cost against iteration",
  residuals: "Residuals against predictions",
};
const FOR_NUMBERS = ["fit", "predicted", "cost", "residuals"];
const FOR_CLASSES = ["fit", "calibration", "roc", "cost"];
const CHOOSERS = { effects: $("effects-feature"), fit: $("plot-feature") };
const PANEL_WIDTH = 260; // The fewest pixels in which a panel of effects can be read.

const dark = matchMedia("(prefers-color-scheme: dark)");
const frames = Object.fromEntries(
  Object.keys(TITLES).map((plot) => [plot, { node: element("figure"), next: latest() }]),
);
let drawnColumns;

export function showPlots(model) {
  const plots = model.loss === "logistic" ? FOR_CLASSES : FOR_NUMBERS;
  offerFeatures(model, "effects", "the most important");
  offerFeatures(model, "fit", "most influential");
  $("effects-plot").replaceChildren(frames.effects.node);
  $("plots").replaceChildren(...plots.map((plot) => frames[plot].node));
  dark.onchange = () => ["effects", ...plots].forEach((plot) => draw(model, plot));
  dark.onchange();
  window.onresize = () => {
    if (!$("model").hidden && columnsThatFit() !== drawnColumns) draw(model, "effects");
  };
}

function offerFeatures(model, plot, usual) {
  const choices = model.features.map((name) => new Option(name, name));
  CHOOSERS[plot].replaceChildren(new Option(usual, ""), ...choices);
  CHOOSERS[plot].parentElement.hidden = choices.length < 2;
  CHOOSERS[plot].onchange = () => draw(model, plot);
}

function columnsThatFit() {
  return Math.min(Math.max(Math.floor($("effects-plot").clientWidth / PANEL_WIDTH), 1), 3);
}

async function draw(model, plot) {
  const { node, next } = frames[plot];
  const query = { theme: dark.matches ? "dark" : "light", feature: CHOOSERS[plot]?.value || null };
  if (plot === "effects") query.columns = drawnColumns = columnsThatFit();
  URL.revokeObjectURL(node.querySelector("img")?.src);
  node.replaceChildren(element("p", { className: "hint" }, "Drawing…"));
  try {
    // In SVG the browser draws the names, so the server needs no font for them.
    const path = `${modelPath(model)}/plots/${plot}.svg`;
    const src = URL.createObjectURL(await fetchFile(path, { query, signal: next() }));
    node.replaceChildren(element("img", { src, alt: TITLES[plot] }));
  } catch (problem) {
    if (problem.code !== "cancelled") node.firstChild.textContent = problem.detail;
  }
}
