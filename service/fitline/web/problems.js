// What went wrong, in words for someone who is using the page.

import { element } from "./dom.js";

const A_TABLE = "Choose a table: CSV, TSV, JSON, Parquet, Arrow or Excel.";

/** Reword a problem for the page. The server speaks to a program's author, of bodies and curl. */
function plainWords({ code, detail }) {
  const sentences = detail.replace(/^The body\b/, "The file").split(/(?<=\.) /);
  if (code === "empty_body" || code === "unsupported_format") return `${sentences[0]} ${A_TABLE}`;
  if (code === "model_has_alias") {
    return `${sentences[0]} Promote another version, or remove the alias, under “Versions”.`;
  }
  if (code === "bad_encoding") {
    return "The file cannot be read as a table. If it is text, give its encoding under “Reading the file”.";
  }
  return sentences
    .filter((sentence) => !sentence.includes("--data-binary"))
    .join(" ")
    .replace("; GET /models lists them", "")
    .replace("; curl --retry does", "");
}

/** Put a problem's text beside the field that it is about, and bring that into view. */
export function complain(place, problem, className = "error") {
  if (problem.code === "cancelled") return;
  if (problem.status === 401) return; // The form for the key has opened, and says it once.
  if (problem instanceof Error) throw problem;
  const message = element("p", { className }, plainWords(problem));
  message.setAttribute("role", "alert");
  place.append(message);
  place.closest("details")?.setAttribute("open", "");
  if (className !== "error") return;
  const control = place.querySelector("input, select, textarea");
  control?.setAttribute("aria-invalid", "true");
  control?.focus();
  message.scrollIntoView({ block: "nearest" });
}

export function clearComplaints(place) {
  for (const message of place.querySelectorAll("[role=alert]")) message.remove();
  for (const control of place.querySelectorAll("[aria-invalid]")) {
    control.removeAttribute("aria-invalid");
  }
}
