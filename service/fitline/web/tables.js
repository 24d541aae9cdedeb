// Tables of figures. None hides a row or a digit without saying so.

import { element, showFirst } from "./dom.js";

const MOST_COLUMNS_ON_A_PHONE = 3;

/** Fill `place` with a table. The first cell of a row names it; `noun` says what the rows are. */
export function showTable(place, headings, rows, { noun = "rows", atFirst = 30 } = {}) {
  const head = headings.map((text) => element("th", { scope: "col" }, text));
  const body = element("tbody");
  const table = element("table", {}, element("thead", {}, element("tr", {}, ...head)), body);
  table.classList.toggle("many-columns", headings.length > MOST_COLUMNS_ON_A_PHONE);
  place.replaceChildren(table);
  const draw = (cells) => tableRow(headings, cells);
  showFirst(atFirst, rows, { place: body, foot: place, draw, noun });
}

function tableRow(headings, [name, ...contents]) {
  const cells = contents.map((content, at) => {
    const cell = element("td", {}, content);
    cell.dataset.heading = headings[at + 1];
    return cell;
  });
  return element("tr", {}, element("th", { scope: "row" }, name), ...cells);
}

/** A cell with a bar before its text. `share` is of the longest, and a negative one differs. */
export function withBar(text, share) {
  const bar = element("span", { className: share < 0 ? "bar negative" : "bar" });
  bar.style.setProperty("--share", Math.abs(share));
  return element("span", { className: "with-bar" }, bar, text);
}
