// The panel for training: its controls, the learning curves and the result.

import { Chart } from "./chart.js";
import {
  createButton,
  createCheckbox,
  createDiv,
  createElement,
  createFileInput,
  setText,
  updateChildren,
} from "./dom.js";

/** @import { App } from "./app.js" */
/** @import { Details, Frame, Result, Scene } from "./messages.js" */

export class TrainingPanel {
  /** @type {Frame["progress"]} */
  progress = null;
  /** @type {Scene | null} */
  scene = null;
  /** @type {Chart[]} */
  charts = [];
  progressBar = createElement("progress", "", { max: 1, value: 0, ariaLabel: "Progress" });
  hint = createDiv("hint training-hint");
  chartList = createDiv("curves");
  result = createElement("div", "result", { ariaLive: "polite" });
  replicaNote = createDiv("hint replica-note");

  /** @param {App} app */
  constructor(app) {
    /** @param {MouseEvent} event */
    const toggleTraining = (event) => {
      const isDoubleClick = event.detail > 1; // its first click has already changed the button
      if (!isDoubleClick) app.sendCommand({ command: this.progress ? "stop_training" : "start_training" });
    };
    this.trainButton = createButton(
      "Train",
      "Run the scenario's phases at full speed",
      toggleTraining,
      "primary",
    );
    this.freeze = createCheckbox(
      "Freeze policy",
      "Keep the swimmers from learning while they play",
      (isFrozen) => app.sendCommand({ command: "freeze", is_frozen: isFrozen }),
    );
    const fileInput = createFileInput({ accept: ".json", ariaLabel: "Policy file" }, (files) =>
      app.uploadFiles(files, app.setup?.max_policy_bytes ?? 0, { command: "load_policy" }),
    );
    const download = () => app.sendCommand({ command: "download_policy" });
    this.policyButtons = createDiv(
      "row",
      createButton("Download policy", "Save the inspected swimmer's policy", download, "small"),
      createButton("Load policy", "Give the first group a saved policy", () => fileInput.click(), "small"),
      fileInput,
    );
    this.element = createElement(
      "section",
      "training",
      { ariaLabel: "Training" },
      createDiv("row", this.trainButton, this.progressBar, this.freeze.element),
      this.hint,
      this.chartList,
      this.result,
      this.replicaNote,
      this.policyButtons,
    );
  }

  /** @param {Scene | null} scene */
  setScene(scene) {
    this.scene = scene;
    this.trainButton.disabled = !scene?.has_phases;
    this.freeze.element.hidden = this.policyButtons.hidden = !scene?.has_policies;
    this.progressBar.value = 0;
    this.setProgress(null);
    this.showResult(null);
    this.showCurves([], "");
  }

  /** @param {Frame["progress"]} progress */
  setProgress(progress) {
    if (progress || this.progress) this.progressBar.value = progress?.[1] ?? 0;
    this.progress = progress;
    const idleLabel = this.scene?.has_phases && !this.scene.has_training ? "Measure" : "Train";
    setText(this.trainButton, progress ? "Stop" : idleLabel);
    if (this.freeze.input.disabled !== Boolean(progress)) this.freeze.input.disabled = Boolean(progress);
  }

  /**
   * @param {Frame} frame
   * @param {Details} details
   */
  showDetails(frame, { curves, result }) {
    this.showResult(result);
    this.showCurves(
      curves.filter(({ points }) => points.length),
      frame.populations[0].color,
    );
  }

  /**
   * @param {Details["curves"]} curves
   * @param {string} color
   */
  showCurves(curves, color) {
    updateChildren(this.chartList, curves.length, () => {
      this.charts = curves.map(() => new Chart("curve"));
      return this.charts.map(({ element }) => element);
    });
    for (const [index, { title, x_label, points, levels }] of curves.entries()) {
      const chart = this.charts[index];
      chart.draw(
        points[0].length === 3 ? `${title}, mean ± s.e.` : title,
        x_label,
        [{ color, width: 2, points }],
        levels,
      );
      chart.element.dataset.lastX = `${points.at(-1)?.[0]}`;
    }
    const isEmpty = !curves.length && !this.progress && !this.result.hasChildNodes();
    setText(this.hint, isEmpty ? getHint(this.scene) : "");
  }

  /** @param {Result | null} result */
  showResult(result) {
    updateChildren(this.result, result && [result.rows, result.notes], () =>
      result ? createResult(result) : [],
    );
    const fraction = result?.replica_fraction ?? null;
    const note = `This is the first replica, so its errors are too small or absent. The others are ${Math.floor(100 * (fraction ?? 0))}% done.`;
    setText(this.replicaNote, fraction === null ? "" : note);
  }
}

/** @param {Scene | null} scene */
function getHint(scene) {
  if (!scene) return "";
  if (scene.has_training) return "Press Train to see the learning curve and the result.";
  if (!scene.has_phases) return "No swimmer in this model learns.";
  return "With these parameters there is nothing to train. Measure runs the scenario and shows its result.";
}

/** @param {Result} result */
function createResult({ groups, rows, notes }) {
  /** @type {(tag: "th" | "td", texts: string[]) => HTMLElement} */
  const createRow = (tag, [name, ...values]) => {
    const hasOnlyFirstValue = values.length > 1 && values.slice(1).every((value) => !value);
    const isShared = tag === "td" && hasOnlyFirstValue && values[0].length > 16;
    const cells = (isShared ? values.slice(0, 1) : values).map((value) =>
      createElement(
        tag,
        isShared ? "wide" : "",
        { colSpan: isShared ? values.length : 1 },
        value.replace("± ", "±\u00a0"),
      ),
    );
    return createElement(
      "tr",
      "",
      {},
      createElement("th", "", { title: name }, name.replaceAll("_", " ")),
      ...cells,
    );
  };
  // With one group, a control can be another model, whose measures share the single column.
  const headings = groups.length > 1 ? ["± standard error", ...groups] : ["", "value ± standard error"];
  const table = createElement(
    "table",
    "",
    {},
    createRow("th", headings),
    ...rows.map((row) => createRow("td", row)),
  );
  return [...notes.map((note) => createDiv("result-note", note)), table];
}
