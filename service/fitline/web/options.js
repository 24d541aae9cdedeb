// The options of a fit, drawn from the form's state. The controls hold nothing of their own.

import { $, element, field } from "./dom.js";
import { foldedGroup, grid, offer, optionField, queryParameters } from "./fields.js";
import {
  isReplacedByFormula,
  offeredColumns,
  READING,
  ROLES,
  shapeOf,
  textOf,
  tickedColumns,
} from "./state.js";

const FIRST = ["target", "features", "formula", "degree", "test_size", "name"];
const SHAPES = { line: "Straight line", auto: "Find the shape" };
const GROUPS = {
  "Loss: yes or no, counts, outliers": ["loss", "positive"],
  "Validation and standard errors": [
    "order_by",
    "cluster",
    "cv",
    "shuffle",
    "refit",
    "seed",
    "std_errors",
    "confidence",
  ],
  "Terms and penalty": ["interactions", "fit_intercept", "alpha", "l1_ratio", "normalize"],
  Descent: [
    "optimizer",
    "learning_rate",
    "momentum",
    "num_iterations",
    "tolerance",
    "target_cost",
    "init",
  ],
  "Reading the file": READING,
};
const WIDE = ["target", "features", "categorical", "formula", "name"];
const TICK_LISTS = ["features", "categorical"];

const fields = new Map();
const groups = []; // Each has the `names` of its options, and a `badge` that counts those set.
let drawnColumns;

const areBuilt = () => fields.size > 0;
const control = (name) => $(`option-${name}`);

/** Find an option's field. The features' ticks stand for `exclude` too. */
export const fieldOf = (name) => fields.get(name === "exclude" ? "features" : name);

/** Build the empty fields, once. An option that is not placed above lands in the last group. */
export async function buildOptions() {
  const parameters = await queryParameters("/fit");
  if (areBuilt()) return;
  for (const parameter of parameters) {
    if (parameter.name === "exclude") continue;
    const made = build(parameter);
    made.classList.toggle("wide", WIDE.includes(parameter.name));
    fields.set(parameter.name, made);
  }
  const placed = [...FIRST, ...Object.values(GROUPS).flat()];
  const rest = [...fields.keys()].filter((name) => !placed.includes(name));
  $("options").append(grid(FIRST.map(fieldOf)));
  fieldOf("formula").before(shapeSwitch());
  for (const [title, names] of Object.entries({ ...GROUPS, "More options": rest })) {
    const group = foldedGroup(title, names.map(fieldOf));
    const badge = element("span", { className: "badge" });
    group.querySelector("summary").append(badge);
    groups.push({ names, badge });
    $("options").append(group);
  }
}

function build(parameter) {
  const { name, description } = parameter;
  const id = `option-${name}`;
  if (ROLES.includes(name)) return field(name, element("select", { id, name }), description);
  if (name === "formula") return field(name, formulaBox(id), description);
  if (!TICK_LISTS.includes(name)) return optionField(parameter, id);
  return element(
    "fieldset",
    { className: "field" },
    element("legend", {}, name),
    element("div", { id, className: "columns" }),
    element("p", { className: "hint" }, description),
  );
}

/** Two ways to fill in the formula, for those who would not write one. */
function shapeSwitch() {
  const choices = Object.entries(SHAPES).map(([value, title]) =>
    element("label", {}, element("input", { type: "radio", name: "shape", value }), title),
  );
  const group = element("div", { className: "switch wide", ariaLabel: "Shape" }, ...choices);
  group.setAttribute("role", "radiogroup");
  return group;
}

/** Make the formula's box. It grows with its text, but Enter fits, as in any other field. */
function formulaBox(id) {
  const placeholder = "y ~ a + log(b) + c*d";
  const box = element("textarea", { id, name: "formula", placeholder, spellcheck: false });
  box.setAttribute("autocapitalize", "off");
  box.onkeydown = (event) => {
    if (event.key !== "Enter" || event.isComposing) return;
    event.preventDefault();
    box.form.requestSubmit();
  };
  return box;
}

export function drawOptions(state) {
  if (!areBuilt()) return;
  if (state.columns !== drawnColumns) drawColumns(state.columns);
  for (const name of fields.keys()) {
    if (TICK_LISTS.includes(name)) drawTicks(state, name);
    else drawText(state, name);
  }
  for (const choice of $("options").querySelectorAll("[name=shape]")) {
    choice.checked = choice.value === shapeOf(state);
  }
  for (const { names, badge } of groups) {
    const count = names.filter((name) => isSet(state, name)).length;
    badge.textContent = `${count} set`;
    badge.hidden = count === 0;
  }
}

function isSet(state, name) {
  const value = TICK_LISTS.includes(name) ? tickedColumns(state, name) : textOf(state, name);
  return value.length > 0;
}

/** Make the controls that list columns. It takes their focus, so it is only for new columns. */
function drawColumns(columns) {
  drawnColumns = columns;
  for (const name of ROLES) offer(control(name), columns);
  for (const name of TICK_LISTS) {
    control(name).replaceChildren(...columns.map((column) => tickBox(name, column)));
  }
  for (const name of [...ROLES, ...TICK_LISTS]) fields.get(name).hidden = !columns.length;
}

function tickBox(name, column) {
  return element("label", {}, element("input", { type: "checkbox", name, value: column }), column);
}

function drawText(state, name) {
  const [input, text] = [control(name), textOf(state, name)];
  if (input.value !== text) input.value = text; // Setting it moves the caret.
  input.disabled = isReplacedByFormula(state, name);
}

function drawTicks(state, name) {
  const offered = new Set(offeredColumns(state, name));
  const ticked = new Set(tickedColumns(state, name));
  fields.get(name).disabled = isReplacedByFormula(state, name);
  for (const box of control(name).querySelectorAll("input")) {
    box.checked = ticked.has(box.value);
    box.parentElement.hidden = !offered.has(box.value);
  }
}

/** Select the word of the formula at `position`, which counts characters of the trimmed text. */
export function pointAt(position) {
  const input = control("formula");
  const sent = input.value.trimStart();
  const start = input.value.length - [...sent].slice(position).join("").length;
  const [word] = input.value.slice(start).match(/^(`[^`]*`|[\p{L}\p{N}_.]+|.?)/u);
  input.setSelectionRange(start, start + word.length);
}
