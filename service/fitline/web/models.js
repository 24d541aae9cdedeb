// How the page speaks of a model, whether it has the whole reply or an entry of the list.

import { element } from "./dom.js";

export const PARTS = { train: "Training", test: "Held out", cv: "Cross-validated" };
const MOST_LEVELS = 1000; // The terms of a larger category are counted, not listed.

export const titleOf = ({ name, version, model_id }) => (name ? `${name}@${version}` : model_id);
export const linkTo = (model) => `#${encodeURIComponent(model.model_id)}`;
export const hasManyLevels = ({ levels }) => levels?.length > MOST_LEVELS;

export function aliasBadges(aliases) {
  return aliases.map((alias) => element("span", { className: "badge" }, alias));
}

export function createdAt({ created_at }) {
  return new Date(created_at).toLocaleString([], { dateStyle: "short", timeStyle: "short" });
}

/** The scores that say most about new rows, and the `part` of the rows that they are from. */
export function bestScores({ metrics }) {
  const key = ["test", "cv", "train"].find((each) => metrics[each]);
  return { ...metrics[key], part: PARTS[key] };
}
