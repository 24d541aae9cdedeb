// A model's equation, metrics, warnings, coefficients and exports.

import { call, modelPath } from "./api.js";
import { $, button, clearComplaints, complain, download, element, figure, table } from "./dom.js";

const PARTS = { train: "Training", test: "Held out", cv: "Cross-validated" };
const MOST_LEVELS = 1000; // The terms of a larger category are counted, not listed.

export const hasManyLevels = ({ levels }) => levels?.length > MOST_LEVELS;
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
  $("metrics-note").textContent = metricsNote(model);
  $("inference-note").textContent = coefficientsNote(model);
  showEffects(model);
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

function metricsNote({ metrics, training: { options } }) {
  if (!metrics.test) return "";
  const sentences = [
    options.order_by && `The holdout is the latest rows by ${options.order_by}.`,
    options.refit && "After the holdout was scored, the model was refitted on all rows.",
  ];
  return sentences.filter(Boolean).join(" ");
}

function coefficientsNote(model) {
  const transform = model.formula.match(/^(log|log1p|sqrt)\(/)?.[1];
  const sentences = [
    model.inference && `Standard errors are ${kindOfErrors(model)}.`,
    transform && `Coefficients are on the ${transform} scale; predictions and metrics are not.`,
    ...Object.entries(model.references).map(
      ([name, level]) => `The reference level of ${name} is '${level}'.`,
    ),
    ...model.columns.map(({ name, unit }) => unit && `${name} is in ${unit}.`),
    ...model.columns
      .filter(hasManyLevels)
      .map(({ name, levels }) => `The ${figure(levels.length)} levels of ${name} are not listed.`),
    model.inference_note,
  ];
  return sentences.filter(Boolean).join(" ");
}

function kindOfErrors({ inference: { std_errors, clusters }, training }) {
  if (clusters) return `clustered by ${training.options.cluster}, in ${figure(clusters)} clusters`;
  return std_errors === "robust" ? "robust (HC3)" : "classical";
}

/** Where each effect is a single term, the coefficients say as much. */
function showEffects({ effects, terms }) {
  const rows = (effects ?? []).map(({ name, importance, p_value }) => [
    name,
    figure(importance),
    figure(p_value, 2),
  ]);
  $("effects-card").hidden = [0, terms.length].includes(rows.length);
  $("effects").replaceChildren(table(["Effect", "Importance", "Joint p"], rows));
}

function coefficients({ terms, coefficients, intercept, inference, training, columns }) {
  const row = (name, value, estimate) => {
    if (!inference) return [name, figure(value, 6)];
    const { std_error, t, p_value, lower, upper } = estimate;
    const interval = lower === null ? "–" : `${figure(lower)} to ${figure(upper)}`;
    return [name, figure(value, 6), figure(std_error), figure(t, 3), figure(p_value, 2), interval];
  };
  const unlisted = new Set(
    columns
      .filter(hasManyLevels)
      .flatMap(({ name, levels }) => levels.map((level) => `${name}=${level}`)),
  );
  const rows = terms.flatMap((term, at) =>
    unlisted.has(term) ? [] : [row(term, coefficients[at], inference?.coefficients[at])],
  );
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
