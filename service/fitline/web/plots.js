// A model's plots. They are fetched, not linked, because an <img> cannot send the API key.

import { fetchFile, latest, modelPath } from "./api.js";
import { $, element } from "./dom.js";

const TITLES = {
  fit: "The rows with the fitted curve",
  predicted: "Predicted against actual",
  cost: "Cost against iteration",
  residuals: "Residuals against predictions",
};
const dark = matchMedia("(prefers-color-scheme: dark)");
const frames = Object.keys(TITLES).map((plot) => ({
  plot,
  node: element("figure"),
  next: latest(),
}));

export function showPlots(model) {
  const choices = model.features.map((name) => new Option(name, name));
  $("plot-feature").replaceChildren(new Option("most influential", ""), ...choices);
  $("along").hidden = choices.length < 2;
  $("plots").replaceChildren(...frames.map(({ node }) => node));
  $("plot-feature").onchange = () => draw(model, frames[0]);
  dark.onchange = () => frames.forEach((frame) => draw(model, frame));
  dark.onchange();
}

async function draw(model, { plot, node, next }) {
  const feature = (plot === "fit" && $("plot-feature").value) || null;
  const query = { theme: dark.matches ? "dark" : "light", feature };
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
