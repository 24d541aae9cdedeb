// A model's equation, metrics, warnings, effects, coefficients and exports.

import { fetchFile, modelPath } from "./api.js";
import { $, button, download, element, figure, showFirst } from "./dom.js";
import { hasManyLevels, isHeight, METRICS, metricsFor, PARTS, scaleOf, titleOf } from "./models.js";
import { clearComplaints, complain } from "./problems.js";
import { showTable, withBar } from "./tables.js";

const TERMS_AT_FIRST = 20;
const EFFECTS_AT_FIRST = 12;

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
  // The server's note tells a program's author where the heights are.
  $("equation-note").textContent = (equation_note ?? "").replace(
    /`terms`.*? draws/,
    "“Effects” draws",
  );
}

function showMetrics(model) {
  const keys = metricsFor(model);
  const rows = Object.entries(PARTS).flatMap(([part, title]) => {
    const scores = model.metrics[part];
    if (!scores) return [];
    return [[title, ...["rows", ...keys].map((key) => figure(scores[key]))]];
  });
  showTable($("metrics"), ["Scored on", "Rows", ...keys.map((key) => METRICS[key])], rows);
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
  const scale = scaleOf(model);
  const heights = model.terms.filter((term) => isHeight(term, model)).length;
  const sentences = [
    model.inference && `Standard errors are ${kindOfErrors(model)}.`,
    heights && `The ${figure(heights)} heights of the smooth terms are drawn under “Effects”.`,
    scale && `The terms add up to ${scale}; predictions and metrics are not on that scale.`,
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

function kindOfErrors({ inference: { std_errors, clusters }, loss, training }) {
  if (clusters) return `clustered by ${training.options.cluster}, in ${figure(clusters)} clusters`;
  if (std_errors !== "robust") return "classical";
  return loss === "squared" ? "robust (HC3)" : "robust (HC0)";
}

/** List the effects, which come most important first. A model that 0.1.0 fitted has none. */
function showEffects({ effects }) {
  $("importances").hidden = !effects?.length;
  if (!effects?.length) return;
  const largest = effects[0].importance || 1;
  const isTested = effects.some(({ p_value }) => p_value !== null);
  const rows = effects.map(({ name, importance, p_value }) => [
    name,
    withBar(figure(importance), importance / largest),
    ...(isTested ? [figure(p_value, 2)] : []),
  ]);
  const headings = ["Effect", "Importance", ...(isTested ? ["Joint p"] : [])];
  showTable($("effects"), headings, rows, { noun: "effects", atFirst: EFFECTS_AT_FIRST });
  $("joint-note").hidden = !isTested;
}

function showCoefficients(model) {
  const { terms, coefficients, intercept, inference, training, columns } = model;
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
    unlisted.has(term) || isHeight(term, model)
      ? []
      : [row(term, coefficients[at], inference?.coefficients[at])],
  );
  if (training.options.fit_intercept)
    rows.unshift(row("(intercept)", intercept, inference?.intercept));
  const statistic = model.loss === "squared" ? "t" : "z";
  const more = inference
    ? ["Std. error", statistic, "p", `${figure(100 * inference.confidence)}% interval`]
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
