// A model's equation, metrics, warnings, coefficients and exports.

import { call, modelPath } from "./api.js";
import { $, button, clearComplaints, complain, download, element, figure, table } from "./dom.js";

const PARTS = { train: "Training", test: "Held out", cv: "Cross-validated" };

export const titleOf = ({ name, version, model_id }) => (name ? `${name}@${version}` : model_id);

export function showReport(model) {
  const { converged, iterations, optimizer } = model.training;
  const steps = `${figure(iterations)} step${iterations === 1 ? "" : "s"} of ${optimizer}`;
  $("model-title").textContent = titleOf(model);
  $("training").textContent = `${converged ? "Converged in" : "Not converged after"} ${steps}`;
  $("training").classList.toggle("warning", !converged);
  const terms = model.equation.split(/(?= [+-] )/); // Lines break between terms.
  $("equation").replaceChildren(...terms.map((term) => element("span", {}, term)));
  $("warnings").replaceChildren(
    ...model.warnings.map(({ message }) => element("li", { className: "warning" }, message)),
  );
  $("metrics").replaceChildren(metrics(model));
  $("coefficients").replaceChildren(coefficients(model));
  const units = model.columns
    .filter(({ unit }) => unit)
    .map(({ name, unit }) => `${name} is in ${unit}.`);
  $("inference-note").textContent = [...units, model.inference_note].join(" ").trim();
  clearComplaints($("export-field"));
  $("exports").replaceChildren(
    ...["json", "sql", "onnx"].map((kind) => button(kind.toUpperCase(), () => save(model, kind))),
  );
}

function metrics(model) {
  const rows = Object.entries(PARTS).flatMap(([part, title]) => {
    const scores = model.metrics[part];
    if (!scores) return [];
    return [[title, ...["rows", "r2", "rmse", "mae", "mse"].map((key) => figure(scores[key]))]];
  });
  return table(["Scored on", "Rows", "R²", "RMSE", "MAE", "MSE"], rows);
}

function coefficients({ terms, coefficients, intercept, inference, training }) {
  const row = (name, value, estimate) => {
    if (!inference) return [name, figure(value, 6)];
    const { std_error, t, p_value, lower, upper } = estimate;
    const interval = `${figure(lower)} to ${figure(upper)}`;
    return [name, figure(value, 6), figure(std_error), figure(t, 3), figure(p_value, 2), interval];
  };
  const rows = terms.map((term, at) => row(term, coefficients[at], inference?.coefficients[at]));
  if (training.options.fit_intercept)
    rows.unshift(row("(intercept)", intercept, inference?.intercept));
  const more = inference
    ? ["Std. error", "t", "p", `${figure(100 * inference.confidence)}% interval`]
    : [];
  return table(["Term", "Coefficient", ...more], rows);
}

async function save(model, kind) {
  clearComplaints($("export-field"));
  try {
    const file = await call("GET", `${modelPath(model)}/export.${kind}`, { raw: true });
    download(file, `${titleOf(model)}.${kind}`);
  } catch (problem) {
    complain($("export-field"), problem);
  }
}
