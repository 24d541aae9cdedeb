// One prediction, taken apart into what each effect adds.

import { $, element, figure } from "./dom.js";
import { scaleOf } from "./models.js";
import { showTable, withBar } from "./tables.js";

const AT_FIRST = 8;

const signed = (value) => (value > 0 ? `+${figure(value)}` : figure(value));

/** Show the contributions in a reply of /predict for one row, the largest first. */
export function showExplanation(model, { baseline, contributions }) {
  const parts = Object.entries(contributions).map(([name, [value]]) => ({ name, value }));
  parts.sort((one, other) => Math.abs(other.value) - Math.abs(one.value));
  const largest = Math.abs(parts[0]?.value) || 1;
  const rows = parts.map(({ name, value }) => [name, withBar(signed(value), value / largest)]);
  showTable($("explanation"), ["Effect", "Adds"], rows, { noun: "effects", atFirst: AT_FIRST });
  const total = parts.reduce((sum, { value }) => sum + value, baseline);
  const scale = scaleOf(model);
  const sum = `From a baseline of ${figure(baseline, 6)}, these add up to ${figure(total, 6)}`;
  const note = scale ? `${sum}, on the scale of ${scale}.` : `${sum}.`;
  $("explanation").append(element("p", { className: "hint" }, note));
}
