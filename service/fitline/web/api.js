// Calls to the service.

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

/**
 * Gives the reply's JSON, or with `raw` its Blob; rejects with problem details.
 * It uses XMLHttpRequest because fetch does not report an upload's progress.
 */
export async function call(method, path, { query, body, raw, onProgress, signal } = {}) {
  const request = new XMLHttpRequest();
  request.open(method, address(path, query));
  request.responseType = "blob";
  if (key) request.setRequestHeader("Authorization", `Bearer ${key}`);
  if (onProgress) request.upload.onprogress = (event) => onProgress(event.loaded / event.total);
  signal?.addEventListener("abort", () => request.abort());
  await new Promise((resolve) => {
    request.onloadend = resolve;
    if (signal?.aborted) resolve();
    else request.send(body);
  });
  const { status, response } = request;
  const isJson = response?.size && response.type.includes("json");
  const reply = isJson ? JSON.parse(await response.text()) : response;
  if (signal?.aborted) throw { code: "cancelled" };
  if (status >= 200 && status < 300) return raw ? response : reply;
  if (status === 401) dispatchEvent(new Event("unauthorized"));
  if (reply?.detail) throw reply;
  throw {
    detail: status
      ? `The server, or a gateway before it, answered ${status}.`
      : "No answer came. Check that the server is running; if the file has changed, choose it again.",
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
