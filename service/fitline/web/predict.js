// The form that predicts one row.

import { call, latest } from "./api.js";
import { showCurl } from "./curl.js";
import { $, clearComplaints, complain, element, field, figure } from "./dom.js";

const nextPrediction = latest();

// How to write a value of each kind of column, given the number that the model holds for it.
const SPELLING = {
  number: (value) => String(Number(value.toPrecision(6))),
  date: (days) => new Date(days * 86_400_000).toJSON()?.slice(0, 10) ?? "",
  time: (hours) => `${Math.floor(hours)}:${String(Math.floor((hours % 1) * 60)).padStart(2, "0")}`,
};

export function showPredictor(model) {
  const form = $("predict-form");
  const fields = new Map(
    model.columns.map((column, at) => [column.name, input(column, `input-${at}`)]),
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

function input({ name, kind, unit, low, high, levels }, id) {
  if (levels) {
    return field(
      name,
      element("select", { id }, ...levels.map((level) => new Option(level, level))),
    );
  }
  const control = element("input", {
    id,
    type: kind === "date" ? "date" : "text",
    autocomplete: "off",
  });
  if (low === null) return field(name, control);
  const spell = SPELLING[kind];
  control.value = spell(low / 2 + high / 2);
  const measure = kind === "number" && unit ? ` ${unit}` : "";
  return field(name, control, `Trained on ${spell(low)} to ${spell(high)}${measure}`);
}

/** A number goes as one: as text it would be read with the decimal mark of the model's file. */
function cell({ kind }, at) {
  const text = $(`input-${at}`).value;
  if (!text.trim()) return null;
  return kind === "number" && Number.isFinite(Number(text)) ? Number(text) : text;
}

function showPrediction({ target, inference }, { predictions: [value], lower, upper }) {
  if (value === null) return $("prediction").replaceChildren("No prediction");
  $("prediction").replaceChildren(element("strong", {}, `${target} = ${figure(value, 6)}`));
  if (!lower) return;
  const range = `${figure(lower[0], 6)} to ${figure(upper[0], 6)}`;
  const note = `${figure(100 * inference.confidence)}% interval: ${range}`;
  $("prediction").append(element("span", { className: "hint" }, note));
}
