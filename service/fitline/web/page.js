// Puts the page together. The address's fragment names the open model.

import { call, hasKey, latest, setKey } from "./api.js";
import { $, clearComplaints, complain } from "./dom.js";
import { resumeFitting, startFitting } from "./fit.js";
import { showPlots } from "./plots.js";
import { showPredictor } from "./predict.js";
import { showReport } from "./report.js";
import { linkTo, listModels, markOpenModel } from "./stored.js";

const KEY = `fitline key for ${location.pathname}`;
const nextModel = latest();

function show(model) {
  $("model").hidden = !model;
  $("welcome").hidden = Boolean(model);
  markOpenModel();
  if (!model) return;
  showReport(model);
  showPlots(model);
  showPredictor(model);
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
    show(/^[\w%][\w%@ .-]*$/.test(ref) ? await call("GET", `models/${ref}`, { signal }) : null);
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
addEventListener("hashchange", openLinked);

setKey(($("key").value = sessionStorage.getItem(KEY) ?? ""));
try {
  startFitting(await call("GET", "openapi.json"), onFitted);
} catch (problem) {
  complain($("fit-field"), problem);
}
listModels();
openLinked();
