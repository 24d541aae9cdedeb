// A form's work with the server: one task at a time, with its progress and a way to cancel it.

import { latest } from "./api.js";
import { button, element, hint } from "./dom.js";

export class Uploader {
  task = null; // The name of the one that is running.
  #place;
  #onChange;
  #nextSignal = latest();
  #progress = element("progress", { ariaLabel: "Upload" });
  #status = hint("");

  constructor(place, onChange) {
    this.#place = place;
    this.#onChange = onChange;
    this.#status.setAttribute("role", "status");
    const cancel = button("Cancel", () => this.cancel());
    place.append(this.#progress, this.#status, cancel);
  }

  /** Cancel the running task, and run `work`. It gets the options to pass to each of its calls. */
  async run(task, work) {
    const signal = this.#nextSignal();
    const onProgress = (share) => this.#showProgress(share);
    this.#setTask(task);
    onProgress(0);
    try {
      await work({ signal, onProgress });
    } finally {
      if (!signal.aborted) this.#setTask(null);
    }
  }

  cancel() {
    this.#nextSignal();
    this.#setTask(null);
  }

  #setTask(task) {
    this.task = task;
    this.#place.hidden = !task;
    this.#onChange();
  }

  #showProgress(share) {
    if (share < 1) {
      this.#progress.value = share;
      this.#status.textContent = `Uploading: ${Math.floor(100 * share)}%`;
    } else {
      this.#progress.removeAttribute("value");
      this.#status.textContent = `${this.task}…`;
    }
  }
}
