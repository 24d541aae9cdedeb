// Pieces of the page. Text only ever goes in as text, never as HTML.

export const $ = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

export const button = (text, onclick, properties = {}) =>
  element("button", { type: "button", onclick, ...properties }, text);

export function field(label, control, hint) {
  const note = element("p", { className: "hint", id: `${control.id}-hint` }, hint ?? "");
  control.setAttribute("aria-describedby", note.id);
  const title = element("label", { htmlFor: control.id }, label);
  return element("div", { className: "field" }, title, control, note);
}

export function table(head, rows) {
  const heading = (text, scope) => element("th", { scope }, text);
  const row = ([name, ...cells]) =>
    element("tr", {}, heading(name, "row"), ...cells.map((cell) => element("td", {}, cell)));
  return element(
    "table",
    {},
    element("thead", {}, element("tr", {}, ...head.map((text) => heading(text, "col")))),
    element("tbody", {}, ...rows.map(row)),
  );
}

/** A number to read: `digits` significant ones, but never fewer than its whole part has. */
export function figure(value, digits = 4) {
  if (value == null) return "–";
  const size = Math.abs(value);
  if (size && (size < 1e-4 || size >= 1e12)) {
    return value.toExponential(digits - 1).replace(/\.?0+e/, "e");
  }
  const shown = Math.max(digits, String(Math.trunc(size)).length);
  return value.toLocaleString("en", { maximumSignificantDigits: shown });
}

/** Put a problem's text beside the field that it is about, and bring that into view. */
export function complain(place, problem, className = "error") {
  if (problem.code === "cancelled") return;
  if (problem instanceof Error) throw problem;
  const message = element("p", { className }, problem.detail);
  message.setAttribute("role", "alert");
  place.append(message);
  place.closest("details")?.setAttribute("open", "");
  if (className !== "error") return;
  const control = place.querySelector("input, select, textarea");
  control?.setAttribute("aria-invalid", "true");
  control?.focus();
}

export function clearComplaints(place) {
  for (const message of place.querySelectorAll("[role=alert]")) message.remove();
  for (const control of place.querySelectorAll("[aria-invalid]")) {
    control.removeAttribute("aria-invalid");
  }
}

export function download(blob, name) {
  const href = URL.createObjectURL(blob);
  element("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
