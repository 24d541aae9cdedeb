// The form that predicts one row.

import { call, latest } from "./api.js";
import { showCurl } from "./curl.js";
import { $, element, field, figure, hint } from "./dom.js";
import { showExplanation } from "./explanation.js";
import { intervalOf, withAnyInterval } from "./intervals.js";
import { hasManyLevels } from "./models.js";
import { clearComplaints, complain } from "./problems.js";

const nextPrediction = latest();

// How to write a number or a time of day, given the number that the model holds for it.
const SPELLING = {
  number: (value) => String(Number(value.toPrecision(6))),
  time: (hours) => `${Math.floor(hours)}:${String(Math.floor((hours % 1) * 60)).padStart(2, "0")}`,
};
const SECONDS_IN_A_DAY = 86_400;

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
      interval: intervalOf(model),
      explain: true,
    });
  const showRequest = () => showCurl($("predict-curl"), "predict", {}, "-d", request());
  const predict = () => {
    showRequest();
    return call("POST", "predict", { body: request(), signal: nextPrediction() });
  };
  $("inputs").replaceChildren(...fields.values());
  form.oninput = () => {
    nextPrediction();
    clearComplaints(form);
    $("prediction").replaceChildren();
    $("explanation").replaceChildren();
    showRequest();
  };
  form.oninput();
  form.onsubmit = async (event) => {
    event.preventDefault();
    clearComplaints(form);
    const place = (column) => fields.get(column) ?? $("predict-field");
    try {
      const reply = await withAnyInterval(model, predict);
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

function input(column, id) {
  const { name, kind, unit, low, high, levels } = column;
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
  if (kind === "date") return dateInput(column, id);
  const control = element("input", { id, autocomplete: "off" });
  if (low === null) return field(name, control);
  const spell = SPELLING[kind];
  control.value = spell(low / 2 + high / 2);
  const measure = kind === "number" && unit ? ` ${unit}` : "";
  return field(name, control, `Trained on ${spell(low)} to ${spell(high)}${measure}`);
}

/** Make a date's field. It takes a time too: a range of whole days may have other hours in it. */
function dateInput({ name, low, high }, id) {
  const control = element("input", { id, type: "datetime-local" });
  if (low === null) return field(name, control, "In UTC");
  const ends = [low, high].map((days) => Math.round(days * SECONDS_IN_A_DAY));
  // The coarsest of a day, a minute and a second in which both ends can be written.
  const step = [SECONDS_IN_A_DAY, 60, 1].find((size) => ends.every((end) => end % size === 0));
  const middle = Math.floor((ends[0] + ends[1]) / 2 / step) * step;
  const iso = (seconds) => new Date(1000 * seconds).toJSON()?.slice(0, 19) ?? "";
  control.step = Math.min(step, 60);
  control.value = iso(middle);
  const [first, last] = ends.map((end) =>
    iso(end)
      .replace(/T00:00:00$|:00$/, "")
      .replace("T", " "),
  );
  return field(name, control, `Trained on ${first} to ${last}, in UTC`);
}

/** Give a field's value. A number sent as text would be read with the fit's decimal mark. */
function cell({ kind }, at) {
  const text = $(`input-${at}`).value;
  if (!text.trim()) return null;
  return kind === "number" && Number.isFinite(Number(text)) ? Number(text) : text;
}

/** Write a prediction. That of a date is text already. */
const answer = (value) => (typeof value === "string" ? value : figure(value, 6));

function showPrediction(model, reply) {
  const { target, positive } = model;
  const [value] = reply.predictions;
  if (value === null) return $("prediction").replaceChildren("No prediction");
  const predicted = positive === null ? target : `P(${target} is ${positive})`;
  $("prediction").replaceChildren(element("strong", {}, `${predicted} = ${answer(value)}`));
  showExplanation(model, reply);
  if (!reply.lower) return;
  const range = `${answer(reply.lower[0])} to ${answer(reply.upper[0])}`;
  $("prediction").append(hint(`${figure(100 * intervalOf(model))}% interval: ${range}`));
}
