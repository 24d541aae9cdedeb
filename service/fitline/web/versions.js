// The versions of the open model's name, and the aliases that point to them.

import { call, latest } from "./api.js";
import { offerComparison } from "./comparison.js";
import { $, button, element, figure, hint } from "./dom.js";
import { aliasBadges, bestScores, createdAt, linkTo, METRICS, metricsFor } from "./models.js";
import { clearComplaints, complain } from "./problems.js";
import { showTable } from "./tables.js";

const USUAL_ALIAS = "production";
const AT_FIRST = 5;
const MORE_AT_A_TIME = 20;
const nextListing = latest();

const state = {
  model: null,
  versions: [], // The newest first.
  shown: AT_FIRST, // How many to list.
  hasOlder: false,
  aliases: new Map(), // From each to its version.
  alias: USUAL_ALIAS, // The one that the buttons move.
  lastMove: null, // The server's reply to it, which has the way back.
};

const aliasesPath = (name) => `models/${encodeURIComponent(name)}/aliases`;
const aliasPath = (name, alias) => `${aliasesPath(name)}/${encodeURIComponent(alias)}`;

$("alias").oninput = ({ target }) => {
  state.alias = target.value.trim() || USUAL_ALIAS;
  draw();
};
$("older").onclick = () => {
  state.shown += MORE_AT_A_TIME;
  listVersions();
};

/** Show the versions of the open model, which is null if none is open. */
export function showVersions(model) {
  if (model?.name !== state.model?.name) {
    Object.assign(state, { versions: [], shown: AT_FIRST, aliases: new Map() });
  }
  state.model = model;
  $("versions-card").hidden = !model?.name;
  if (model?.name) draw();
  listVersions();
}

export async function listVersions() {
  const signal = nextListing();
  const name = state.model?.name;
  if (!name) return;
  clearComplaints($("versions-card"));
  try {
    const page = await call("GET", "models", { query: { name, limit: state.shown }, signal });
    const { aliases } = await call("GET", aliasesPath(name), { signal });
    state.versions = page.models;
    state.hasOlder = page.next !== null;
    state.aliases = new Map(aliases.map(({ alias, version }) => [alias, version]));
    draw();
  } catch (problem) {
    complain($("versions-card"), problem);
  }
}

function moveAlias(version) {
  changeAlias("PUT", JSON.stringify({ version }));
}

function removeAlias() {
  const ref = `${state.model.name}@${state.alias}`;
  if (confirm(`Remove ${ref}? Calls that use it will fail.`)) changeAlias("DELETE");
}

async function changeAlias(method, body) {
  clearComplaints($("versions-card"));
  try {
    state.lastMove = await call(method, aliasPath(state.model.name, state.alias), { body });
  } catch (problem) {
    return complain($("alias-field"), problem);
  }
  $("alias-status").focus(); // The button that had the focus is about to go.
  dispatchEvent(new Event("modelschanged"));
}

function draw() {
  const { model, versions, aliases, hasOlder } = state;
  $("versions-title").textContent = `Versions of ${model.name}`;
  $("known-aliases").replaceChildren(...[...aliases.keys()].map((alias) => new Option(alias)));
  $("alias-status").replaceChildren(...(versions.length ? aliasStatus() : []));
  const metrics = shownMetrics().map((key) => METRICS[key]);
  const headings = ["Version", "Fitted", "Scored on", "Rows", ...metrics, "Alias"];
  showTable($("versions"), headings, versions.map(versionRow), { atFirst: Infinity });
  $("older").hidden = !hasOlder;
  offerComparison(model, versionToCompare());
}

/** The metrics of the open version. A version with another loss may lack them. */
const shownMetrics = () => metricsFor(state.model).slice(0, 2);

function aliasStatus() {
  const { model, alias, aliases, lastMove } = state;
  const ref = `${model.name}@${alias}`;
  const version = aliases.get(alias);
  if (!version) return [hint(`Callers of ${ref} will get the version that you promote.`)];
  const parts = [element("span", {}, `${ref} is version ${version}.`)];
  const isLastMove = lastMove && `${lastMove.name}@${lastMove.alias}` === ref;
  const previous = isLastMove && lastMove.version === version && lastMove.previous_version;
  if (previous) parts.push(button(`Undo: back to version ${previous}`, () => moveAlias(previous)));
  return [...parts, button("Remove alias", removeAlias)];
}

function versionRow(listed) {
  const { version } = listed;
  const link = element("a", { href: linkTo(listed) }, `Version ${version}`);
  link.setAttribute("aria-current", version === state.model.version);
  const aliases = [...state.aliases.keys()].filter((each) => state.aliases.get(each) === version);
  const title = element("span", { className: "row" }, link, ...aliasBadges(aliases));
  if (listed.target !== state.model.target) title.append(hint(`predicts ${listed.target}`));
  const scores = bestScores(listed);
  const figures = ["rows", ...shownMetrics()].map((key) => figure(scores[key]));
  return [title, createdAt(listed), scores.part, ...figures, moveButton(version)];
}

function moveButton(version) {
  const current = state.aliases.get(state.alias);
  if (version === current) return "In use";
  const action = current > version ? "Roll back to" : "Promote";
  return button(`${action} ${version}`, () => moveAlias(version));
}

/** The version to compare the open one with: that in use, or else the one before. */
function versionToCompare() {
  const { model, versions, aliases, alias } = state;
  const before = versions.find(({ version }) => version < model.version)?.version;
  return [aliases.get(alias), before].find((version) => version && version !== model.version);
}
