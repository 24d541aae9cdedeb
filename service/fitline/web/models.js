// How the page speaks of a model, whether it has the whole reply or an entry of the list.

import { element } from "./dom.js";

export const PARTS = { train: "Training", test: "Held out", cv: "Cross-validated" };
export const METRICS = {
  r2: "R²",
  rmse: "RMSE",
  mae: "MAE",
  mse: "MSE",
  d2: "D²",
  deviance: "Deviance",
  auc: "AUC",
  accuracy: "Accuracy",
  log_loss: "Log loss",
};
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

/** The metrics that suit a model's loss, the most telling first. */
export function metricsFor({ loss, metrics: { train } }) {
  if ("auc" in train) return ["auc", "log_loss", "accuracy", "d2"];
  if ("d2" in train) return ["d2", "deviance", "rmse", "mae"];
  return loss === "huber" ? ["mae", "r2", "rmse"] : ["r2", "rmse", "mae", "mse"];
}

/** What the terms add up to, such as log(price); null if that is the prediction itself. */
export function scaleOf({ loss, target, positive, formula }) {
  if (loss === "logistic") return `the log-odds that ${target} is ${positive}`;
  if (loss === "poisson" || loss === "gamma") return `log(${target})`;
  const transform = formula.match(/^(log|log1p|sqrt)\(/)?.[1];
  return transform ? `${transform}(${target})` : null;
}

/** Whether a term is one of the heights of a smooth term, such as s(age=40). */
export function isHeight(term, { features }) {
  const isNamedLikeOne = (name) => name.startsWith("s(") && term.startsWith(name);
  return term.startsWith("s(") && term.includes("=") && !features.some(isNamedLikeOne);
}
