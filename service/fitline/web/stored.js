// The list of stored models.

import { call, latest, modelPath } from "./api.js";
import { $, button, element, figure, hint } from "./dom.js";
import {
  aliasBadges,
  bestScores,
  createdAt,
  linkTo,
  METRICS,
  metricsFor,
  titleOf,
} from "./models.js";
import { clearComplaints, complain } from "./problems.js";

const nextListing = latest();

/** List the first page of models, or with `cursor` one more. */
export async function listModels(cursor = null) {
  clearComplaints($("stored"));
  $("models-need-key").hidden = true;
  if (cursor === null) $("more").hidden = true;
  try {
    const page = await call("GET", "models", {
      query: { limit: 10, cursor },
      signal: nextListing(),
    });
    if (cursor === null) $("models").replaceChildren();
    $("models").append(...page.models.map(item));
    $("no-models").hidden = $("models").children.length > 0;
    $("more").hidden = page.next === null;
    $("more").onclick = () => listModels(page.next);
    markOpenModel();
  } catch (problem) {
    if (problem.status === 401) {
      $("models").replaceChildren();
      $("no-models").hidden = true;
      $("models-need-key").hidden = false;
    }
    complain($("stored"), problem);
  }
}

export function markOpenModel() {
  for (const link of $("models").querySelectorAll("a")) {
    link.setAttribute("aria-current", link.hash === location.hash);
  }
}

function item(model) {
  const [scores, [metric]] = [bestScores(model), metricsFor(model)];
  const score = `${METRICS[metric]} ${figure(scores[metric], 3)} (${scores.part.toLowerCase()})`;
  const note = hint(`${model.target} · ${score} · ${createdAt(model)}`);
  const title = element("span", { className: "row" }, element("strong", {}, titleOf(model)));
  title.append(...aliasBadges(model.aliases));
  const link = element("a", { href: linkTo(model) }, title, note);
  const label = { ariaLabel: `Delete ${titleOf(model)}` };
  return element(
    "li",
    {},
    link,
    button("Delete", () => remove(model), label),
  );
}

async function remove(model) {
  if (!confirm(`Delete ${titleOf(model)}? This cannot be undone.`)) return;
  clearComplaints($("stored"));
  try {
    await call("DELETE", modelPath(model));
  } catch (problem) {
    if (problem.status !== 404) return complain($("stored"), problem);
  }
  if (location.hash === linkTo(model)) location.replace("#");
  $("stored-title").focus(); // The button that had the focus is about to go.
  dispatchEvent(new Event("modelschanged"));
}
