// What the user has chosen in the fit form, and the request that follows from it.
// Nothing here touches the page: options.js draws the state, and fit.js changes it.

export const READING = [
  "header",
  "separator",
  "decimal",
  "day_first",
  "encoding",
  "skip_rows",
  "sheet",
  "na_values",
  "level_case",
];
export const ROLES = ["target", "weight_column", "order_by", "cluster"];
const SAID_BY_SEARCH = ["degree", "interactions"];
const SAID_BY_FORMULA = ["target", "features", "exclude", ...SAID_BY_SEARCH];

/**
 * A choice about a column is kept by the column's name, even while the file at hand lacks it.
 * So no file, however wrong, can undo one.
 */
export function newState() {
  return {
    file: null,
    preset: null, // The options that came with the file, if it is an example.
    importedAs: null, // The name of the model, if the file is an export.
    typed: {}, // The user's options as text, but for those of reading.
    ticks: new Map(), // The features that the user has ticked (true) or unticked (false).
    categorical: new Set(),
    columns: [],
    readWith: null, // The reading options that gave `columns`; null until the file is read.
    ofFile: newFileNotes(),
    ofEarlierFiles: new Map(), // By the file's name.
  };
}

/** What holds for one file alone: how to read it, and the columns that a fit leaves out. */
const newFileNotes = () => ({ reading: {}, leftOut: [] });

// Changes

export function chooseFile(state, file) {
  if (state.file) {
    state.ofEarlierFiles.set(state.file.name, state.ofFile);
    state.ofFile = state.ofEarlierFiles.get(file.name) ?? newFileNotes();
  }
  Object.assign(state, { file, preset: null, importedAs: null, columns: [], readWith: null });
}

/** Start afresh with an example. The user's options might fail it, or give it their model's name. */
export function chooseExample(state, { file, options }) {
  Object.assign(state, newState(), { file, preset: options });
}

export function setOption(state, name, text) {
  if (READING.includes(name)) state.ofFile.reading[name] = text;
  else if (name === "formula") state.typed.formula = text.replaceAll("\n", " ");
  else state.typed[name] = text;
  if (name === "cluster") state.ticks.delete(text);
}

/** Ask for a "line", or with "auto" for a shape that the server finds. */
export function setShape(state, shape) {
  state.typed.formula = shape === "auto" ? "auto" : "";
  if (shape === "line") state.typed.degree = "";
}

export function setTick(state, name, column, ticked) {
  if (name === "features") state.ticks.set(column, ticked);
  else if (ticked) state.categorical.add(column);
  else state.categorical.delete(column);
}

/** Take in a file's columns. `leftOut` are those that the server would skip, such as free text. */
export function setColumns(state, columns, leftOut, reading) {
  // Another encoding or header gives the same columns other names.
  if (columns.length === state.columns.length && reading.sheet === state.readWith?.sheet) {
    renameColumns(state, columns);
  }
  Object.assign(state, { columns, readWith: reading });
  state.ofFile.leftOut = leftOut;
}

function renameColumns(state, columns) {
  const renamed = (column) => columns[state.columns.indexOf(column)] ?? column;
  for (const role of ROLES) {
    if (role in state.typed) state.typed[role] = renamed(state.typed[role]);
  }
  state.ticks = new Map([...state.ticks].map(([column, ticked]) => [renamed(column), ticked]));
  state.categorical = new Set([...state.categorical].map(renamed));
}

/** Correct what is left out from a fit, which has seen more than a large file's first lines. */
export function noteLeftOut(state, query, model) {
  if (query.formula || query.features) return;
  const used = new Set([...model.features, query.target, query.weight_column, query.cluster]);
  const excluded = new Set(query.exclude);
  const known = new Set(state.ofFile.leftOut);
  state.ofFile.leftOut = state.columns.filter((column) =>
    excluded.has(column) ? known.has(column) : !used.has(column),
  );
  for (const column of state.ofFile.leftOut) state.ticks.delete(column);
}

// What the form shows

export function textOf(state, name) {
  if (READING.includes(name)) return state.ofFile.reading[name] ?? "";
  if (ROLES.includes(name)) return columnFor(state, name);
  return state.typed[name] ?? state.preset?.[name] ?? "";
}

/** Give the column that has a role. The target is guessed only until the user has chosen one. */
function columnFor({ typed, columns }, role) {
  if (role === "target" && !("target" in typed)) return columns.at(-1) ?? "";
  return columns.includes(typed[role]) ? typed[role] : "";
}

export function isReplacedByFormula(state, name) {
  const formula = textOf(state, "formula").trim();
  return formula !== "" && (formula === "auto" ? SAID_BY_SEARCH : SAID_BY_FORMULA).includes(name);
}

/** Give the shape that `setShape` set, or null if the user has written a formula or a degree. */
export function shapeOf(state) {
  const [formula, degree] = ["formula", "degree"].map((name) => textOf(state, name).trim());
  if (formula) return formula === "auto" ? "auto" : null;
  return ["", "1"].includes(degree) ? "line" : null;
}

/** The columns that `features` or `categorical` offers: all that have no other use. */
export function offeredColumns(state, name) {
  const targetIsKnown = name === "features" || !isReplacedByFormula(state, "target");
  const taken = [columnFor(state, "weight_column"), targetIsKnown && columnFor(state, "target")];
  return state.columns.filter((column) => !taken.includes(column));
}

export function tickedColumns(state, name) {
  const offered = offeredColumns(state, name);
  if (name === "categorical") return offered.filter((column) => state.categorical.has(column));
  const skipped = skippedByServer(state);
  return offered.filter((column) => state.ticks.get(column) ?? !skipped.has(column));
}

function skippedByServer(state) {
  const leftOut = state.ofFile.leftOut.filter((column) => !state.categorical.has(column));
  return new Set([...leftOut, columnFor(state, "cluster")]);
}

// What the form sends

/** Whether the columns are unknown, or were read with other options than those now set. */
export function needsReading(state) {
  if (!state.readWith) return true;
  const hasChanged = JSON.stringify(state.readWith) !== JSON.stringify(readingQuery(state));
  return hasChanged && state.columns.length > 0;
}

export const readingQuery = (state) => queryOf(state.ofFile.reading);

export function fitQuery(state) {
  const query = {
    ...queryOf({ ...state.preset, ...state.typed }),
    ...Object.fromEntries(ROLES.map((role) => [role, columnFor(state, role)])),
    ...featureQuery(state),
    categorical: tickedColumns(state, "categorical"),
    ...readingQuery(state),
  };
  const isSent = ([name, value]) => value.length > 0 && !isReplacedByFormula(state, name);
  return Object.fromEntries(Object.entries(query).filter(isSent));
}

/**
 * Turn the features' ticks into an option.
 * With `features` the server uses every column listed, even free text or a row index. So the
 * ticks go as `exclude`, unless the user has ticked a column that the server would skip.
 */
function featureQuery(state) {
  const features = tickedColumns(state, "features");
  const skipped = skippedByServer(state);
  if (features.some((column) => skipped.has(column))) return { features };
  const exclude = offeredColumns(state, "features").filter(
    (column) => state.ticks.get(column) === false,
  );
  return { exclude };
}

/** The options that are set, as typed: the server checks them. Several lines are a list. */
export function queryOf(texts) {
  const query = {};
  for (const [name, text] of Object.entries(texts)) {
    const lines = text
      .split("\n")
      .map((line) => line.trim())
      .filter(Boolean);
    if (lines.length) query[name] = lines.length === 1 ? lines[0] : lines;
  }
  return query;
}
