// The form that predicts one row.

import { call, latest } from "./api.js";
import { showCurl } from "./curl.js";
import { $, clearComplaints, complain, element, field, figure } from "./dom.js";
import { hasManyLevels } from "./report.js";

const nextPrediction = latest();

// How to write a value of each kind of column, given the number that the model holds for it.
const SPELLING = {
  number: (value) => String(Number(value.toPrecision(6))),
  date: (days) => new Date(days * 86_400_000).toJSON()?.slice(0, 10) ?? "",
  moment: (days) => new Date(Math.round(days * 1440) * 60_000).toJSON()?.slice(0, 16) ?? "",
  time: (hours) => `${Math.floor(hours)}:${String(Math.floor((hours % 1) * 60)).padStart(2, "0")}`,
};
const INPUT_TYPES = { date: "date", moment: "datetime-local" };

export function showPredictor(model) {
  const form = $("predict-form");
  const fields = new Map(
    model.columns.map((column, at) => [column.name, input(model, column, `input-${at}`)]),
  );
  const request = () =>
    JSON.stringify({
      model_id: model.model_id,
      data: [
        Object.fromEntries(model.columns.map((column, at) => [column.name, cell(column, at)])),
      ],
      interval: model.inference?.confidence,
    });
  $("inputs").replaceChildren(...fields.values());
  form.oninput = () => {
    nextPrediction();
    clearComplaints(form);
    $("prediction").replaceChildren();
    showCurl($("predict-curl"), "predict", {}, "-d", request());
  };
  form.oninput();
  form.onsubmit = async (event) => {
    event.preventDefault();
    clearComplaints(form);
    const place = (column) => fields.get(column) ?? $("predict-field");
    try {
      const reply = await call("POST", "predict", { body: request(), signal: nextPrediction() });
      showPrediction(model, reply);
      const severity = reply.predictions[0] === null ? "error" : "warning";
      for (const { message, columns } of reply.warnings) {
        complain(place(columns?.[0]), { detail: message }, severity);
      }
    } catch (problem) {
      complain(place(problem.column), problem);
    }
  };
}

function input(model, column, id) {
  const { name, unit, low, high, levels } = column;
  if (hasManyLevels(column)) {
    const control = element("input", { id, value: levels[0], autocomplete: "off" });
    return field(name, control, `One of ${figure(levels.length)} levels`);
  }
  if (levels) {
    return field(
      name,
      element("select", { id }, ...levels.map((level) => new Option(level, level))),
    );
  }
  const kind = needsTimeOfDay(model, column) ? "moment" : column.kind;
  const control = element("input", { id, type: INPUT_TYPES[kind] ?? "text", autocomplete: "off" });
  if (low === null) return field(name, control);
  const spell = SPELLING[kind];
  control.value = spell(low / 2 + high / 2);
  const measure = kind === "number" && unit ? ` ${unit}` : "";
  return field(name, control, `Trained on ${spell(low)} to ${spell(high)}${measure}`);
}

function needsTimeOfDay({ formula }, { kind, low, high }) {
  return kind === "date" && (formula.includes("hour(") || low % 1 !== 0 || high % 1 !== 0);
}

/** A number goes as one: as text it would be read with the decimal mark of the model's file. */
function cell({ kind }, at) {
  const text = $(`input-${at}`).value;
  if (!text.trim()) return null;
  return kind === "number" && Number.isFinite(Number(text)) ? Number(text) : text;
}

/** A target of dates is answered in text. */
const answer = (value) => (typeof value === "string" ? value : figure(value, 6));

function showPrediction({ target, inference }, { predictions: [value], lower, upper }) {
  if (value === null) return $("prediction").replaceChildren("No prediction");
  $("prediction").replaceChildren(element("strong", {}, `${target} = ${answer(value)}`));
  if (!lower) return;
  const range = `${answer(lower[0])} to ${answer(upper[0])}`;
  const note = `${figure(100 * inference.confidence)}% interval: ${range}`;
  $("prediction").append(element("span", { className: "hint" }, note));
}
