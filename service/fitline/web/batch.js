// Predictions for a file. The server writes the CSV and makes its cells safe for a spreadsheet.
// The page holds both files as Blobs and reads neither, so their size costs it no time.

import { exchange } from "./api.js";
import { showCurl } from "./curl.js";
import { $, button, download, element, figure, fileSize, hint } from "./dom.js";
import { foldedGroup, optionField, queryParameters } from "./fields.js";
import { takeFiles } from "./files.js";
import { intervalOf, withAnyInterval } from "./intervals.js";
import { clearComplaints, complain } from "./problems.js";
import { queryOf, READING } from "./state.js";
import { Uploader } from "./uploader.js";

const BYTE_ORDER_MARK = "\ufeff"; // Without it, Excel does not take a CSV for UTF-8.
const COLUMNS_NAMED = 8;
const WARNINGS = {
  missing_value: "No prediction for ROWS with a missing value.",
  unreadable_value: "No prediction for ROWS with a value that cannot be read.",
  unseen_category: "No prediction for ROWS with a level that the training rows lack.",
  undefined_value: "No prediction for ROWS where the formula has no value.",
  overflow: "No prediction for ROWS with a value too large to compute with.",
  filled_value: "The prediction is less sure for ROWS where a missing value was filled in.",
  averaged_category: "The prediction is less sure for ROWS with a level that counts as average.",
  extrapolation: "The prediction is less sure for ROWS outside the training range.",
};

const state = { model: null, file: null, reading: {}, result: null };
const uploader = new Uploader($("batch-upload"), draw);

export function startBatch() {
  takeFiles($("batch-drop"), $("batch-form"), takeFile);
  $("batch-options").onchange = ({ target }) => {
    state.reading[target.name] = target.value;
    predict();
  };
  $("batch-form").onsubmit = (event) => event.preventDefault();
}

/** Start afresh for a model, so that no download holds the predictions of another. */
export function showBatch(model) {
  Object.assign(state, { model, file: null, reading: {}, result: null });
  $("batch-options").replaceChildren();
  $("batch-curl").replaceChildren();
  clearComplaints($("batch-form"));
  uploader.cancel();
}

function takeFile(file) {
  if (file.name !== state.file?.name) {
    state.reading = {};
    $("batch-options").replaceChildren();
  }
  state.file = file;
  predict();
}

/** Show the fields that say how to read the file, unless they are there. */
async function showReadingOptions(signal) {
  const parameters = await queryParameters("/predict");
  if (signal.aborted || $("batch-options").hasChildNodes()) return;
  const fields = parameters
    .filter(({ name }) => READING.includes(name) && name !== "level_case") // The fit settled it.
    .map((parameter) => optionField(parameter, `batch-${parameter.name}`));
  $("batch-options").append(foldedGroup("Reading the file", fields));
}

function query() {
  const { model } = state;
  return { model_id: model.model_id, interval: intervalOf(model), ...queryOf(state.reading) };
}

async function predict() {
  state.result = null;
  clearComplaints($("batch-form"));
  try {
    await uploader.run("Predicting", async (upload) => {
      await showReadingOptions(upload.signal);
      const options = { body: state.file, accept: "text/csv", ...upload };
      const send = () => exchange("POST", "predict", { query: query(), ...options });
      const request = await withAnyInterval(state.model, send);
      state.result = {
        csv: new Blob([BYTE_ORDER_MARK, request.response], { type: "text/csv" }),
        warnings: warningsIn(request.getResponseHeader("Fitline-Warnings") ?? ""),
      };
    });
  } catch (problem) {
    complain($(`batch-${problem.option}`)?.closest(".field") ?? $("batch-file-field"), problem);
  }
}

/** The sentences for a header such as "missing_value=2, extrapolation=1". */
function warningsIn(header) {
  return [...header.matchAll(/(\w+)=(\d+)/g)].map(([, code, count]) => {
    const rows = count === "1" ? "1 row" : `${figure(Number(count))} rows`;
    return (WARNINGS[code] ?? `The warning ${code} applies to ROWS.`).replace("ROWS", rows);
  });
}

function draw() {
  const { model, file, result } = state;
  $("batch-file-name").textContent = file?.name ?? "Drop a file of new rows, or choose one";
  $("batch-file-note").textContent = file ? fileSize(file.size) : neededColumns(model);
  $("batch-result").replaceChildren(...(result ? downloadOffer(result.csv) : []));
  $("batch-warnings").replaceChildren(
    ...(result?.warnings ?? []).map((text) => element("li", { className: "warning" }, text)),
  );
  if (!file) return;
  const flags = ["-H", "Accept: text/csv", "--data-binary", `@${file.name}`];
  showCurl($("batch-curl"), "predict", query(), ...flags);
}

function neededColumns({ features }) {
  if (features.length > COLUMNS_NAMED) return `It needs the model's ${features.length} features`;
  return `It needs ${new Intl.ListFormat("en-GB").format(features)}`;
}

function downloadOffer(csv) {
  const name = `${state.file.name.replace(/\.\w+(\.gz)?$/, "")}-predictions.csv`;
  const confidence = intervalOf(state.model);
  const interval = confidence ? ` and its ${figure(100 * confidence)}% interval` : "";
  return [
    button("Download CSV", () => download(csv, name), { className: "primary" }),
    hint(`Your rows, each with its prediction${interval}. ${fileSize(csv.size)}`),
  ];
}
