// The form that sends a file to /fit. Each event changes the state, and the form is drawn again.

import { call } from "./api.js";
import { showCurl } from "./curl.js";
import { $, button, download, fileSize } from "./dom.js";
import { EXAMPLES } from "./examples.js";
import { firstLines, HEAD_BYTES, isExportedModel, takeFiles } from "./files.js";
import { titleOf } from "./models.js";
import { buildOptions, drawOptions, fieldOf, pointAt } from "./options.js";
import { clearComplaints, complain } from "./problems.js";
import * as form from "./state.js";
import { Uploader } from "./uploader.js";

const READING_FILE = "Reading the file";
const FITTING = "Fitting";
const state = form.newState();
const uploader = new Uploader($("fit-upload"), draw);
const saveExample = button("Download", () => download(state.file, state.file.name), {
  className: "link",
});
let onModel;

/** Make the form respond. `onNewModel` is called with each model that it stores. */
export function startFitting(onNewModel) {
  onModel = onNewModel;
  $("examples").append(...EXAMPLES.map((each) => button(each.title, () => tryExample(each))));
  $("options").oninput = ({ target }) => {
    if (target.type === "checkbox") form.setTick(state, target.name, target.value, target.checked);
    else if (target.type === "radio") form.setShape(state, target.value);
    else form.setOption(state, target.name, target.value);
    draw();
  };
  $("options").onchange = ({ target }) => {
    if (form.READING.includes(target.name)) refreshColumns();
  };
  // Leaving a field may redraw the form, and move the button away in the middle of a click.
  $("fit").onmousedown = (event) => event.preventDefault();
  $("fit-form").onsubmit = (event) => {
    event.preventDefault();
    if (uploader.task !== FITTING) run(FITTING, fit);
  };
  $("fit").disabled = false;
  takeFiles($("drop"), $("fit-form"), takeFile);
  showOptions();
}

/** Show the fields of the options, and say whether that worked: they come from the server. */
async function showOptions() {
  try {
    await buildOptions();
  } catch (problem) {
    clearComplaints($("fit-form"));
    complain($("fit-field"), problem);
    return false;
  }
  draw();
  return true;
}

/** Go on with a file that could not be read for want of an API key. */
export function resumeFitting() {
  if (state.file) draw();
  refreshColumns();
}

export async function editFormula({ formula, training: { options } }) {
  form.setOption(state, "formula", formula);
  // The search keeps the rows that have gaps, and so must the formula that it found.
  if (options.formula === "auto") form.setOption(state, "missing", options.missing);
  if (await showOptions()) $("option-formula").focus();
}

function draw() {
  drawOptions(state);
  // `disabled` would drop the focus.
  $("fit").setAttribute("aria-disabled", uploader.task === FITTING);
  if (!state.file) return;
  $("file-name").textContent = state.file.name;
  const note = state.importedAs ? `Imported as ${state.importedAs}` : fileSize(state.file.size);
  $("file-note").replaceChildren(note, state.preset ? saveExample : "");
  $("fit-curl").hidden = Boolean(state.importedAs);
  showCurl($("fit-curl"), "fit", form.fitQuery(state), "--data-binary", `@${state.file.name}`);
}

/** Run `work` in place of any other. A problem that it throws is blamed on the file. */
async function run(task, work) {
  clearComplaints($("fit-form"));
  try {
    await uploader.run(task, async (upload) => {
      const hasOptions = await showOptions();
      if (hasOptions && !upload.signal.aborted) await work(upload);
    });
  } catch (problem) {
    complain(fieldOf(problem.option) ?? $("file-field"), problem);
  }
}

function takeFile(file) {
  form.chooseFile(state, file);
  run(READING_FILE, readFile);
}

function tryExample(example) {
  if (uploader.task === FITTING && state.file === example.file) return;
  form.chooseExample(state, example);
  run(FITTING, fit);
}

function refreshColumns() {
  if (state.file && form.needsReading(state) && uploader.task !== FITTING) {
    run(READING_FILE, readFile);
  }
}

/** Learn a table's columns. Gives false if the file was no table, and has made a model instead. */
async function readFile(upload) {
  const { file } = state;
  const query = form.readingQuery(state);
  const isExport = await isExportedModel(file);
  const reply = isExport
    ? await call("POST", "models", { body: file, ...upload })
    : await askForColumns(file, { query, ...upload });
  const isTable = !reply.model_id;
  form.setColumns(state, isTable ? reply.columns : [], reply.left_out ?? [], query);
  if (isExport) state.importedAs = titleOf(reply);
  draw();
  if (!isTable) onModel(reply);
  return isTable;
}

/**
 * Ask the server for a file's columns.
 * Without a target, /fit refuses and lists the columns, as the server reads them.
 * A file that is a whole request, with X and y, gets its model instead.
 */
async function askForColumns(file, options) {
  const ask = (body) => call("POST", "fit", { body, ...options }).catch((problem) => problem);
  let reply = file.size > HEAD_BYTES ? await ask(await firstLines(file)) : {};
  if (reply.code !== "missing_target") reply = await ask(file);
  if (reply.code !== "missing_target" && !reply.model_id) throw reply;
  return reply;
}

async function fit(upload) {
  if (!state.file) throw { detail: "Choose a file, or try an example." };
  if (state.importedAs) throw { detail: "This file is a model already. Choose a table to fit." };
  if (form.needsReading(state) && !(await readFile(upload))) return;
  checkColumns();
  const query = form.fitQuery(state);
  try {
    const model = await call("POST", "fit", { query, body: state.file, ...upload });
    form.noteLeftOut(state, query, model);
    onModel(model);
  } catch (problem) {
    complain(fieldOf(blamedOption(problem, query)) ?? $("fit-field"), problem);
    if (problem.option === "formula" && "position" in problem) pointAt(problem.position);
  }
}

function checkColumns() {
  if (!state.columns.length || form.isReplacedByFormula(state, "features")) return;
  if (!form.textOf(state, "target")) {
    throw { option: "target", detail: "Choose the column to predict." };
  }
  if (!form.tickedColumns(state, "features").length) {
    throw { option: "features", detail: "Tick at least one column." };
  }
}

/** The option that a problem is about, if any. */
function blamedOption({ code, option, column }, query) {
  if (option) return option;
  if (code === "missing_target") return "target";
  if (!column) return null;
  const role = form.ROLES.find((name) => query[name] === column);
  if (role) return role;
  if (query.formula && query.formula !== "auto") return "formula";
  return state.columns.length ? "features" : null;
}
