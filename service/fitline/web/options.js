// The options of a fit. Their types, defaults and help come from the OpenAPI document.

import { $, element, field } from "./dom.js";

const FIRST = ["target", "features", "formula", "degree", "test_size", "name"];
const READING = ["header", "separator", "decimal", "day_first", "encoding", "skip_rows", "sheet"];
const GROUPS = {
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
  "Reading the file": [...READING, "na_values", "level_case"],
};
const ONE_COLUMN = ["target", "weight_column", "order_by", "cluster"];
const SOME_COLUMNS = ["features", "exclude", "categorical"];
const SAID_BY_FORMULA = ["target", "features", "degree", "interactions"];

const fields = new Map();
const control = (name) => $(`option-${name}`);
const boxes = (name) => [...control(name).querySelectorAll("input:enabled")];
const isReplaced = (name) => SAID_BY_FORMULA.includes(name) && valueOf("formula") !== "";
const isUsualFeature = (box) => box.value !== control("cluster").value;

export const optionField = (name) => fields.get(name);
export const changesColumns = (input) => READING.some((name) => control(name) === input);

/** An option that is not placed above lands in the last group. */
export function buildOptions(spec) {
  for (const parameter of spec.paths["/fit"].post.parameters) {
    if (parameter.in === "query") fields.set(parameter.name, build(parameter));
  }
  const placed = [...FIRST, ...Object.values(GROUPS).flat()];
  const rest = [...fields.keys()].filter((name) => !placed.includes(name));
  const grid = (names) =>
    element("div", { className: "fields" }, ...names.flatMap((name) => fields.get(name) ?? []));
  const groups = Object.entries({ ...GROUPS, "More options": rest }).map(([title, names]) =>
    element("details", {}, element("summary", {}, title), grid(names)),
  );
  $("options").append(grid(FIRST), ...groups);
  control("formula").placeholder = "y ~ a + log(b) + c*d";
  for (const name of ["target", "weight_column", "formula"]) {
    control(name).addEventListener("input", disableUnused);
  }
  control("cluster").addEventListener("input", untickCluster);
  offerColumns([]);
}

function build({ name, description, schema }) {
  const id = `option-${name}`;
  if (SOME_COLUMNS.includes(name)) {
    const parts = [
      element("legend", {}, name),
      element("div", { id, className: "columns" }),
      element("p", { className: "hint" }, description),
    ];
    return element("fieldset", { className: "field wide" }, ...parts);
  }
  const kinds = schema.anyOf ?? [schema];
  if (kinds.some((kind) => kind.type === "array")) {
    // Lines, as a value such as -99,9 may hold any other separator.
    const lines = element("textarea", { id, rows: 2, spellcheck: false });
    return field(name, lines, `${description} One on each line.`);
  }
  const choices = kinds.flatMap((kind) =>
    kind.type === "boolean" ? [true, false] : (kind.enum ?? []),
  );
  const usual = String(schema["x-default"] ?? "");
  let input = element("input", { id, placeholder: usual, autocomplete: "off", spellcheck: false });
  if (choices.length || ONE_COLUMN.includes(name)) {
    const others = choices.map(String).filter((choice) => choice !== usual);
    const items = others.map((choice) => new Option(choice, choice));
    input = element("select", { id }, new Option(usual || "(not set)", ""), ...items);
  }
  const made = field(name, input, description.replace(/ Default: .*$/, "")); // The input shows it.
  made.classList.toggle("wide", ["target", "formula", "name"].includes(name));
  return made;
}

export function offerColumns(names) {
  for (const name of ONE_COLUMN) {
    const select = control(name);
    const kept = names.includes(select.value) ? select.value : null;
    const items = names.map((column) => new Option(column, column));
    select.replaceChildren(new Option("(not set)", ""), ...items);
    select.value = kept ?? (name === "target" ? (names.at(-1) ?? "") : "");
  }
  for (const name of SOME_COLUMNS) {
    const box = (value) =>
      element("input", { type: "checkbox", value, defaultChecked: name === "features" });
    control(name).replaceChildren(
      ...names.map((column) => element("label", {}, box(column), column)),
    );
  }
  for (const name of [...ONE_COLUMN, ...SOME_COLUMNS]) fields.get(name).hidden = !names.length;
  untickCluster();
  disableUnused();
}

/** The cluster is no feature unless it is ticked again. The one before it is one once more. */
function untickCluster() {
  for (const box of control("features").querySelectorAll("input")) {
    if (box.defaultChecked !== isUsualFeature(box)) {
      box.checked = box.defaultChecked = isUsualFeature(box);
    }
  }
}

/** Grey out what a formula stands in for, and hide the columns that have another role. */
function disableUnused() {
  for (const name of SAID_BY_FORMULA) {
    (SOME_COLUMNS.includes(name) ? fields.get(name) : control(name)).disabled = isReplaced(name);
  }
  const taken = Object.values(chosenOptions(["target", "weight_column"]));
  for (const box of $("options").querySelectorAll(".columns input")) {
    box.disabled = box.parentElement.hidden = taken.includes(box.value);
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

/** Options that `values` lacks go back to their defaults. */
export function setOptions(values) {
  for (const name of fields.keys()) {
    if (!SOME_COLUMNS.includes(name)) control(name).value = values[name] ?? "";
    if (name in values) control(name).closest("details")?.setAttribute("open", "");
  }
  untickCluster();
  disableUnused();
}

/** Only those that differ from the defaults, as typed: the server is the one that checks them. */
export function chosenOptions(names = [...fields.keys()]) {
  const used = names.filter((name) => !isReplaced(name));
  return Object.fromEntries(
    used.map((name) => [name, valueOf(name)]).filter(([, value]) => value),
  );
}

export const readingOptions = () => chosenOptions(READING);

function valueOf(name) {
  const input = control(name);
  if (input.matches("textarea")) {
    const lines = input.value.split("\n").filter((line) => line.trim());
    return lines.length ? lines : null;
  }
  if (!SOME_COLUMNS.includes(name))
    return input.matches("input") ? input.value.trim() : input.value;
  if (boxes(name).every((box) => box.checked === box.defaultChecked)) return null;
  return boxes(name)
    .filter((box) => box.checked)
    .map((box) => box.value);
}
