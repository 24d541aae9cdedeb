// Puts the page together. The address's fragment names the open model.

import { call, hasKey, latest, setKey } from "./api.js";
import { showBatch, startBatch } from "./batch.js";
import { $ } from "./dom.js";
import { editFormula, resumeFitting, startFitting } from "./fit.js";
import { linkTo } from "./models.js";
import { showPlots } from "./plots.js";
import { showPredictor } from "./predict.js";
import { clearComplaints, complain } from "./problems.js";
import { showReport } from "./report.js";
import { listModels, markOpenModel } from "./stored.js";
import { listVersions, showVersions } from "./versions.js";

const KEY = `fitline key for ${location.pathname}`;
const MODEL_REF = /^[\w%][\w%@ .-]*$/; // It cannot reach into the path of another call.
const nextModel = latest();

function show(model) {
  $("model").hidden = !model;
  $("welcome").hidden = Boolean(model);
  markOpenModel();
  showVersions(model);
  if (!model) return;
  showReport(model);
  showPlots(model);
  showPredictor(model);
  showBatch(model);
  $("edit-formula").onclick = () => editFormula(model);
  $("model-title").focus();
}

function onFitted(model) {
  nextModel();
  history.pushState(null, "", linkTo(model));
  show(model);
  listModels();
}

async function openLinked() {
  const signal = nextModel();
  const ref = location.hash.slice(1);
  clearComplaints($("welcome"));
  try {
    show(MODEL_REF.test(ref) ? await call("GET", `models/${ref}`, { signal }) : null);
  } catch (problem) {
    if (!signal.aborted) show(null);
    complain($("welcome"), problem);
  }
}

function showKeyForm(open) {
  $("key-form").hidden = !open;
  $("key-toggle").ariaExpanded = open;
  if (open) $("key").focus();
}

function askForKey(detail) {
  showKeyForm(true);
  clearComplaints($("key-form"));
  complain($("key-field"), { detail });
}

/** Drop the second click on a button: a quick server would do the work twice. */
function ignoreDoubleClick(event) {
  if (event.detail < 2 || !event.target.closest("button")) return;
  event.preventDefault();
  event.stopPropagation();
}

$("key-toggle").onclick = () => showKeyForm($("key-form").hidden);
$("key-form").onsubmit = (event) => {
  event.preventDefault();
  const key = $("key").value.trim();
  if (/[^ -~]/.test(key)) return askForKey("A key has only ASCII characters. Paste it again.");
  sessionStorage.setItem(KEY, key);
  setKey(key);
  clearComplaints(document);
  showKeyForm(false);
  $("key-toggle").focus();
  resumeFitting();
  listModels();
  openLinked();
};
addEventListener("unauthorized", () =>
  askForKey(hasKey() ? "The server does not accept this key." : "This server needs an API key."),
);
addEventListener("modelschanged", () => {
  listModels();
  listVersions();
});
addEventListener("hashchange", openLinked);
addEventListener("click", ignoreDoubleClick, { capture: true });
addEventListener("click", ({ target }) => {
  // A link to the present address fires no hashchange, yet its model may have failed to open.
  if (target.closest("a")?.href === location.href) openLinked();
});

$("key").value = sessionStorage.getItem(KEY) ?? "";
setKey($("key").value);
$("key-toggle").disabled = false;
startFitting(onFitted);
startBatch();
listModels();
openLinked();
