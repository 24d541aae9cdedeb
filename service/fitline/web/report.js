// A model's equation, metrics, warnings, effects, coefficients and exports.

import { fetchFile, modelPath } from "./api.js";
import { $, button, download, element, figure, showFirst } from "./dom.js";
import { hasManyLevels, PARTS, titleOf } from "./models.js";
import { clearComplaints, complain } from "./problems.js";
import { showTable } from "./tables.js";

const TERMS_AT_FIRST = 20;

export function showReport(model) {
  const { converged, iterations, optimizer } = model.training;
  const steps = `${figure(iterations)} step${iterations === 1 ? "" : "s"} of ${optimizer}`;
  $("model-title").textContent = titleOf(model);
  $("training").textContent = `${converged ? "Converged in" : "Not converged after"} ${steps}`;
  $("training").classList.toggle("warning", !converged);
  showEquation(model);
  $("warnings").replaceChildren(
    ...model.warnings.map(({ message }) => element("li", { className: "warning" }, message)),
  );
  showMetrics(model);
  showCoefficients(model);
  $("metrics-note").textContent = metricsNote(model);
  $("inference-note").textContent = coefficientsNote(model);
  showEffects(model);
  clearComplaints($("export-field"));
  $("exports").replaceChildren(
    ...["json", "sql", "onnx"].map((kind) => button(kind.toUpperCase(), () => save(model, kind))),
  );
}

function showEquation({ equation, equation_note }) {
  const terms = equation.split(/(?= [+-] )/); // Lines break between terms.
  const place = element("span");
  $("equation").replaceChildren(place);
  const draw = (term) => element("span", { className: "term" }, term);
  showFirst(TERMS_AT_FIRST, terms, { place, foot: $("equation"), draw, noun: "terms" });
  $("equation-note").textContent = equation_note ?? "";
}

function showMetrics(model) {
  const rows = Object.entries(PARTS).flatMap(([part, title]) => {
    const scores = model.metrics[part];
    if (!scores) return [];
    return [[title, ...["rows", "r2", "rmse", "mae", "mse"].map((key) => figure(scores[key]))]];
  });
  showTable($("metrics"), ["Scored on", "Rows", "R²", "RMSE", "MAE", "MSE"], rows);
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

/** The reply has the most important first. A model that 0.1.0 fitted has none. */
function showEffects({ effects }) {
  $("effects-card").hidden = !effects?.length;
  if (!effects?.length) return;
  const largest = effects[0].importance || 1;
  const rows = effects.map(({ name, importance, p_value }) => [
    name,
    withBar(figure(importance), importance / largest),
    figure(p_value, 2),
  ]);
  showTable($("effects"), ["Effect", "Importance", "Joint p"], rows, { noun: "effects" });
}

function withBar(text, share) {
  const bar = element("span", { className: "bar" });
  bar.style.setProperty("--share", share);
  return element("span", { className: "with-bar" }, bar, text);
}

function showCoefficients({ terms, coefficients, intercept, inference, training, columns }) {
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
  showTable($("coefficients"), ["Term", "Coefficient", ...more], rows, { noun: "terms" });
}

async function save(model, kind) {
  clearComplaints($("export-field"));
  try {
    const file = await fetchFile(`${modelPath(model)}/export.${kind}`);
    download(file, `${titleOf(model)}.${kind}`);
  } catch (problem) {
    complain($("export-field"), problem);
  }
}
