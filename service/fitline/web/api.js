// Calls to the service.

const CANCELLED = { code: "cancelled" };
let key = "";

export const hasKey = () => key !== "";
export const setKey = (value) => (key = value);
export const modelPath = (model) => `models/${encodeURIComponent(model.model_id)}`;

/** Relative to the page, so that any prefix works. A list in `query` is a repeated key. */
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
  throw await problemOf(request);
}

async function jsonIn(blob) {
  return blob?.size && blob.type.includes("json") ? JSON.parse(await blob.text()) : null;
}

async function problemOf({ status, response }) {
  const problem = await jsonIn(response);
  if (problem?.detail) return problem;
  if (status) return { detail: `The server, or a gateway before it, answered ${status}.` };
  return {
    detail:
      "No answer came. Check that the server is running; if the file has changed, choose it again.",
  };
}

/** A source of signals, each of which cancels the one before: only the newest reply is shown. */
export function latest() {
  let controller;
  return () => {
    controller?.abort();
    controller = new AbortController();
    return controller.signal;
  };
}
