// The form that sends a file to /fit.

import { call, latest } from "./api.js";
import { showCurl } from "./curl.js";
import { $, button, clearComplaints, complain, download, figure } from "./dom.js";
import { EXAMPLES } from "./examples.js";
import * as options from "./options.js";

const HEAD_BYTES = 2 ** 20;
const nextUpload = latest();
let file, columns, isExample, onFitted;
let uploads = 0;

export function startFitting(spec, fitted) {
  onFitted = fitted;
  options.buildOptions(spec);
  $("examples").append(...EXAMPLES.map((each) => button(each.title, () => tryExample(each))));
  $("file").onchange = ({ target }) => {
    if (target.files.length) choose(target.files[0]);
    target.value = ""; // So that the same file can be chosen again once it is corrected.
  };
  $("options").oninput = refreshCurl;
  $("options").onchange = ({ target }) => {
    if (file && options.changesColumns(target)) readColumns();
    refreshCurl();
  };
  $("cancel").onclick = nextUpload;
  $("fit-form").onsubmit = (event) => {
    event.preventDefault();
    if (!uploads) fit();
  };
  // The whole window takes the drop: a near miss would make the browser leave for the file.
  for (const type of ["dragover", "dragleave", "drop"]) {
    addEventListener(type, (event) => {
      if (!event.dataTransfer.types.includes("Files")) return;
      event.preventDefault();
      $("drop").classList.toggle("over", type === "dragover");
      if (type === "drop") choose(event.dataTransfer.files[0]);
    });
  }
}

export function resumeFitting() {
  if (file && !columns) readColumns();
  refreshCurl();
}

async function tryExample(example) {
  await choose(example.file, example.options);
  if (file === example.file && columns) fit();
}

function choose(chosen, preset) {
  if (preset || isExample) options.setOptions(preset ?? {}); // An example's options go with it.
  [file, isExample] = [chosen, Boolean(preset)];
  $("file-name").textContent = file.name;
  $("file-note").textContent = `${figure(file.size / 1000, 2)} kB`;
  if (isExample) {
    $("file-note").append(
      button("Download", () => download(file, file.name), { className: "link" }),
    );
  }
  return readColumns();
}

/** Without a target, /fit refuses and lists the columns, as the server reads them. */
async function readColumns() {
  const signal = nextUpload();
  clearComplaints($("fit-form"));
  columns = null;
  const ask = (body) => upload(body, options.readingOptions(), "Reading the columns…", signal);
  let reply =
    file.size > HEAD_BYTES ? await ask(await firstLines()).catch((problem) => problem) : {};
  if (reply.code !== "missing_target") reply = await ask(file).catch((problem) => problem);
  if (reply.code === "cancelled") return;
  if (reply.code === "missing_target") columns = reply.columns;
  else if (reply.model_id)
    onFitted(reply); // The file was a whole request, with X and y.
  else complain(options.optionField(reply.option) ?? $("file-field"), reply);
  options.offerColumns(columns ?? []);
  refreshCurl();
}

/** Enough of a text file for its columns. The server refuses a piece of any other kind. */
async function firstLines() {
  const head = await file
    .slice(0, HEAD_BYTES)
    .arrayBuffer()
    .catch(() => []);
  const bytes = new Uint8Array(head);
  const end = bytes.lastIndexOf(0x0a) + 1;
  return file.slice(0, bytes[end] === 0 ? end + 1 : end); // In UTF-16 a newline has two bytes.
}

async function fit() {
  clearComplaints($("fit-form"));
  const query = options.chosenOptions();
  if (!file) return complain($("file-field"), { detail: "Choose a file, or try an example." });
  if (query.features?.length === 0) {
    return complain(options.optionField("features"), { detail: "Tick at least one column." });
  }
  try {
    onFitted(await upload(file, query, "Fitting…", nextUpload()));
  } catch (problem) {
    complain(options.optionField(blamed(problem, query)) ?? $("fit-field"), problem);
    if (problem.option === "formula" && "position" in problem) options.pointAt(problem.position);
  }
}

/** The option that a problem is about, if any. */
function blamed({ code, option, column }, query) {
  if (option || !column)
    return option ?? (code === "missing_target" ? "target" : undefined);
  const roles = ["target", "weight_column", "order_by", "cluster"];
  const role = roles.find((name) => query[name] === column);
  return role ?? (query.formula ? "formula" : columns && "features");
}

async function upload(body, query, then, signal) {
  const onProgress = (share) => {
    if (share < 1) $("progress").value = share;
    else $("progress").removeAttribute("value");
    $("status").textContent = share < 1 ? `Uploading: ${Math.floor(100 * share)}%` : then;
  };
  showBusy(++uploads);
  onProgress(0);
  try {
    return await call("POST", "fit", { query, body, onProgress, signal });
  } finally {
    showBusy(--uploads);
  }
}

function showBusy(busy) {
  $("progress").hidden = $("cancel").hidden = $("status").hidden = !busy;
  $("fit").setAttribute("aria-disabled", Boolean(busy)); // `disabled` would drop the focus.
}

function refreshCurl() {
  if (file)
    showCurl($("fit-curl"), "fit", options.chosenOptions(), "--data-binary", `@${file.name}`);
}
