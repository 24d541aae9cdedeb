// The coefficients of two versions side by side.

import { call, latest } from "./api.js";
import { $, element, figure } from "./dom.js";
import { isHeight } from "./models.js";
import { complain } from "./problems.js";
import { showTable } from "./tables.js";

const nextComparison = latest();

/** Offer to compare `model` with another version, if there is one. It is fetched when asked for. */
export function offerComparison(model, version) {
  const details = $("comparison");
  details.hidden = !version;
  details.querySelector("summary").textContent = `Coefficients beside those of version ${version}`;
  details.ontoggle = () => {
    const signal = nextComparison();
    $("compared").replaceChildren();
    if (version && details.open) compare(model, version, signal);
  };
  details.ontoggle();
}

async function compare(model, version, signal) {
  const path = `models/${encodeURIComponent(model.name)}@${version}`;
  try {
    const other = await call("GET", path, { signal });
    showPair(version < model.version ? [other, model] : [model, other]);
  } catch (problem) {
    complain($("compared"), problem);
  }
}

function showPair(models) {
  const coefficients = models.map(coefficientsByTerm);
  const terms = new Set(coefficients.flatMap((each) => [...each.keys()]));
  const row = (term) => [term, ...coefficients.map((each) => figure(each.get(term), 6))];
  const headings = ["Term", ...models.map(({ version }) => `Version ${version}`)];
  showTable($("compared"), headings, [...terms].map(row), { noun: "terms" });
  for (const { version, formula } of models) {
    $("compared").append(element("p", { className: "hint" }, `Version ${version}: ${formula}`));
  }
}

/** Map each term to its coefficient, but for heights: two versions seldom have the same knots. */
function coefficientsByTerm(model) {
  const slopes = model.terms.map((term, at) => [term, model.coefficients[at]]);
  const plain = slopes.filter(([term]) => !isHeight(term, model));
  return new Map([["(intercept)", model.intercept], ...plain]);
}
