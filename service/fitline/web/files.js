// The user's files. The page looks only at their start: the server is the one that reads them.

export const HEAD_BYTES = 2 ** 20;
const zones = [];

/**
 * Call `onFile` with each file that is chosen in `zone`, or dropped on `area`.
 * A drop elsewhere goes to the first zone: a near miss would make the browser leave for the file.
 */
export function takeFiles(zone, area, onFile) {
  zones.push({ zone, area, onFile });
  const input = zone.querySelector("input");
  const takeChosen = () => {
    if (input.files.length) onFile(input.files[0]);
    input.value = ""; // So that the same file can be chosen again once it is corrected.
  };
  input.onchange = takeChosen;
  takeChosen(); // One may have been chosen while the scripts were loading.
}

function onDrag(event) {
  if (!event.dataTransfer.types.includes("Files")) return;
  event.preventDefault();
  const aimedAt = zones.find(({ area }) => area.contains(event.target)) ?? zones[0];
  for (const each of zones) {
    each.zone.classList.toggle("over", each === aimedAt && event.type === "dragover");
  }
  if (event.type === "drop") aimedAt?.onFile(event.dataTransfer.files[0]);
}

for (const type of ["dragover", "dragleave", "drop"]) addEventListener(type, onDrag);

/** Read a file's start. One that has changed on disk gives nothing: its upload will say so. */
async function headOf(file) {
  const head = file.slice(0, HEAD_BYTES);
  return new Uint8Array(await head.arrayBuffer().catch(() => []));
}

/** Enough of a text file for its columns. The server refuses a piece of any other kind. */
export async function firstLines(file) {
  const bytes = await headOf(file);
  const end = bytes.lastIndexOf(0x0a) + 1;
  return file.slice(0, bytes[end] === 0 ? end + 1 : end); // In UTF-16 a newline has two bytes.
}

export async function isExportedModel(file) {
  const text = new TextDecoder().decode(await headOf(file));
  return /^\s*\{/.test(text) && /"format"\s*:\s*"fitline-model"/.test(text);
}
