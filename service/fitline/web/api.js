// Calls to the service.

const CANCELLED = { code: "cancelled" };
const NOT_FITLINE = "Something other than fitline answered, such as a gateway. Reload the page.";
let key = "";

export const hasKey = () => key !== "";
export const setKey = (value) => (key = value);
export const modelPath = (model) => `models/${encodeURIComponent(model.model_id)}`;

/** Make a URL relative to the page, so that any prefix works. A list in `query` repeats its key. */
export function address(path, query = {}) {
  const url = new URL(path, document.baseURI);
  for (const [name, values] of Object.entries(query)) {
    for (const value of [values ?? []].flat()) url.searchParams.append(name, value);
  }
  return url.href;
}

/** Make a call, and give its JSON. It rejects as `exchange` does. */
export async function call(method, path, options = {}) {
  const { response } = await exchange(method, path, options);
  const reply = await jsonIn(response);
  if (options.signal?.aborted) throw CANCELLED;
  if (reply === null && response?.size) throw { detail: NOT_FITLINE };
  return reply;
}

/** Fetch a plot or an export, as a Blob. */
export async function fetchFile(path, options) {
  const { response } = await exchange("GET", path, options);
  return response;
}

/**
 * Give the finished request, whose `response` is a Blob, or reject with problem details.
 * It uses XMLHttpRequest because fetch does not report an upload's progress.
 */
export async function exchange(method, path, { query, body, accept, onProgress, signal } = {}) {
  const request = new XMLHttpRequest();
  request.open(method, address(path, query));
  request.responseType = "blob";
  if (key) request.setRequestHeader("Authorization", `Bearer ${key}`);
  if (accept) request.setRequestHeader("Accept", accept);
  if (onProgress) request.upload.onprogress = (event) => onProgress(event.loaded / event.total);
  signal?.addEventListener("abort", () => request.abort());
  await new Promise((resolve) => {
    request.onloadend = resolve;
    if (signal?.aborted) resolve();
    else request.send(body);
  });
  if (signal?.aborted) throw CANCELLED;
  if (request.status >= 200 && request.status < 300) return request;
  if (request.status === 401) dispatchEvent(new Event("unauthorized"));
  throw await problemOf(request, body);
}

/** Parse a reply. Gives null for one that is empty, or is not JSON. */
async function jsonIn(blob) {
  if (!blob?.type.includes("json")) return null;
  try {
    return JSON.parse(await blob.text());
  } catch {
    return null;
  }
}

async function problemOf({ status, response }, body) {
  if (status === 401) return { status, detail: "This needs a valid API key." };
  const problem = await jsonIn(response);
  if (problem?.detail) return problem;
  if (status) return { detail: `The server, or a gateway before it, answered ${status}.` };
  // A browser does not send a file that has changed on disk, and does not say that this was why.
  const aboutFile = body instanceof Blob ? " If the file has changed, choose it again." : "";
  return { detail: `No answer came. Check that the server is running.${aboutFile}` };
}

/** Make a source of signals, each of which cancels the one before, so only the newest reply shows. */
export function latest() {
  let controller;
  return () => {
    controller?.abort();
    controller = new AbortController();
    return controller.signal;
  };
}
