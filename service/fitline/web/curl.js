// The curl line that does what a form does.

import { address, hasKey } from "./api.js";
import { button, element, hint } from "./dom.js";

const quoted = (text) => (/^[\w@.-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`);

/** Show the line for a call. The key is left to a variable, so that it is safe to share. */
export function showCurl(place, path, query, ...flags) {
  const key = hasKey() ? ' -H "Authorization: Bearer $FITLINE_API_KEY"' : "";
  // A query may hold these signs as they are, which keeps a formula readable.
  const url = address(path, query).replace(/%(28|29|3A|7E)/g, decodeURIComponent);
  const line = `curl ${quoted(url)}${key} ${flags.map(quoted).join(" ")}`;
  if (!place.firstChild) place.append(box());
  place.querySelector("code").textContent = line;
}

function box() {
  const code = element("code");
  const copy = button("Copy", async () => {
    getSelection().selectAllChildren(code);
    // Only a secure page has navigator.clipboard.
    if (navigator.clipboard) await navigator.clipboard.writeText(code.textContent);
    else document.execCommand("copy");
    copy.textContent = "Copied";
    setTimeout(() => (copy.textContent = "Copy"), 1500);
  });
  const title = hint("The same with curl");
  const head = element("div", { className: "row apart" }, title, copy);
  return element("div", { className: "curl" }, head, code);
}
