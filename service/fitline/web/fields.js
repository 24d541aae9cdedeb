// Fields for the options of a call. Their types, defaults and help come from the OpenAPI document.

import { call } from "./api.js";
import { element, field } from "./dom.js";

let openapi = null; // A promise of the document.

/** Give the options of a POST. The document is fetched once, or again if that failed. */
export async function queryParameters(path) {
  openapi ??= call("GET", "openapi.json").catch((problem) => {
    openapi = null;
    throw problem;
  });
  const { paths } = await openapi;
  return paths[path].post.parameters.filter((parameter) => parameter.in === "query");
}

/** A field whose control has the option's name, and holds its value as text. */
export function optionField({ name, description, schema }, id) {
  const kinds = schema.anyOf ?? [schema];
  const help = description.replace(/ Default: .*$/, ""); // The control shows it.
  if (kinds.some((kind) => kind.type === "array")) {
    // Lines, as a value such as -99,9 may hold any other separator.
    const lines = element("textarea", { id, name, rows: 2, spellcheck: false });
    return field(name, lines, `${help} One on each line.`);
  }
  const usual = String(schema["x-default"] ?? "");
  const choices = kinds.flatMap((kind) =>
    kind.type === "boolean" ? [true, false] : (kind.enum ?? []),
  );
  if (!choices.length) {
    const properties = { id, name, placeholder: usual, autocomplete: "off", spellcheck: false };
    return field(name, element("input", properties), help);
  }
  const select = element("select", { id, name });
  const others = choices.map(String).filter((choice) => choice !== usual);
  offer(select, others, usual);
  return field(name, select, help);
}

/** Fill a list. Its first item, `usual`, leaves the option unset. */
export function offer(select, choices, usual = "") {
  const items = choices.map((choice) => new Option(choice, choice));
  select.replaceChildren(new Option(usual || "(not set)", ""), ...items);
}

export const grid = (fields) => element("div", { className: "fields" }, ...fields);

export function foldedGroup(title, fields) {
  return element("details", {}, element("summary", {}, title), grid(fields));
}
