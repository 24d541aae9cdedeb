// Pieces of the page. Text only ever goes in as text, never as HTML.

export const $ = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

export const button = (text, onclick, properties = {}) =>
  element("button", { type: "button", onclick, ...properties }, text);

export const hint = (text) => element("span", { className: "hint" }, text);

export function field(label, control, help) {
  const note = element("p", { className: "hint", id: `${control.id}-hint` }, help ?? "");
  control.setAttribute("aria-describedby", note.id);
  const title = element("label", { htmlFor: control.id }, label);
  return element("div", { className: "field" }, title, control, note);
}

/** Put the first `count` items in `place`, and in `foot` a button that adds the rest. */
export function showFirst(count, items, { place, foot, draw, noun }) {
  const drawn = (some) => {
    const fragment = new DocumentFragment();
    for (const item of some) fragment.append(draw(item));
    return fragment;
  };
  place.replaceChildren(drawn(items.slice(0, count)));
  if (items.length <= count) return;
  const more = button(`Show all ${figure(items.length)} ${noun}`, () => {
    place.append(drawn(items.slice(count)));
    more.remove();
  });
  more.className = "more";
  foot.append(more);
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

export function fileSize(bytes) {
  if (bytes < 1e3) return `${bytes} bytes`;
  return bytes < 1e6 ? `${figure(bytes / 1e3, 2)} kB` : `${figure(bytes / 1e6, 2)} MB`;
}

export function download(blob, name) {
  const href = URL.createObjectURL(blob);
  element("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
