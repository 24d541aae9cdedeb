// The options of a fit. Their types, defaults and help come from the OpenAPI document.

import { $, element, field } from "./dom.js";

const FIRST = ["target", "features", "degree", "test_size", "name"];
const READING = ["header", "separator", "decimal", "day_first", "encoding", "skip_rows", "sheet"];
const GROUPS = {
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
const ONE_COLUMN = ["target", "weight_column"];
const SOME_COLUMNS = ["features", "exclude", "categorical"];

const fields = new Map();
const control = (name) => $(`option-${name}`);
const boxes = (name) => [...control(name).querySelectorAll("input:enabled")];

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
  control("target").addEventListener("change", excludeTaken);
  control("weight_column").addEventListener("change", excludeTaken);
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
  const made = field(name, input, description);
  made.classList.toggle("wide", ["target", "name"].includes(name));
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
      element("input", { type: "checkbox", value, checked: name === "features" });
    control(name).replaceChildren(
      ...names.map((column) => element("label", {}, box(column), column)),
    );
  }
  for (const name of [...ONE_COLUMN, ...SOME_COLUMNS]) fields.get(name).hidden = !names.length;
  excludeTaken();
}

function excludeTaken() {
  const taken = ONE_COLUMN.map((name) => control(name).value);
  for (const box of $("options").querySelectorAll(".columns input")) {
    box.disabled = box.parentElement.hidden = taken.includes(box.value);
  }
}

/** Options that `values` lacks go back to their defaults. */
export function setOptions(values) {
  for (const name of fields.keys()) {
    if (!SOME_COLUMNS.includes(name)) control(name).value = values[name] ?? "";
    if (name in values) control(name).closest("details")?.setAttribute("open", "");
  }
  excludeTaken();
}

/** Only those that differ from the defaults, as typed: the server is the one that checks them. */
export function chosenOptions(names = [...fields.keys()]) {
  return Object.fromEntries(
    names.map((name) => [name, valueOf(name)]).filter(([, value]) => value),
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
  const ticked = boxes(name).filter((box) => box.checked);
  const usual = name === "features" ? boxes(name).length : 0;
  return ticked.length === usual ? null : ticked.map((box) => box.value);
}
