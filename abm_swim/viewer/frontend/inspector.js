// The inspected swimmer: what it senses and does, its signals and its policy.

import { Chart } from "./chart.js";
import {
  createDiv,
  createElement,
  createSpan,
  createSwatch,
  setText,
  TEXT_COLOR,
  updateChildren,
} from "./dom.js";
import { NetworkPanel } from "./network.js";
import { formatNumber } from "./numbers.js";
import { QTable } from "./qtable.js";

/** @import { Details, Frame, Scene, Signals, Swimmer } from "./messages.js" */
/** @typedef {{ time: number, id: number, signals: Signals, means: Signals[], counts: number[] }} Reading */

const MAX_READING_COUNT = 300;
const SIZE_LABEL = "number of swimmers";

export class Inspector {
  /** @type {Reading[]} */
  history = [];
  restartCount = -1;
  /** @type {Chart[]} */
  charts = [];
  swatch = createSwatch(TEXT_COLOR);
  name = createElement("h3", "swimmer-name");
  origin = createSpan("hint origin");
  senses = createElement("dd", "senses");
  action = createElement("dd", "action");
  chartList = createDiv("signals");
  table = new QTable();
  network = new NetworkPanel();
  element = createElement(
    "section",
    "inspector",
    { hidden: true, ariaLabel: "Inspected swimmer" },
    createDiv("row", this.swatch, this.name, this.origin),
    createElement(
      "dl",
      "",
      {},
      createElement("dt", "", {}, "Senses"),
      this.senses,
      createElement("dt", "", {}, "Action"),
      this.action,
    ),
    this.chartList,
    this.table.caption,
    this.table.element,
    this.network.element,
  );

  clear() {
    [this.history, this.element.hidden] = [[], true];
  }

  /**
   * @param {Frame} frame
   * @param {Details} details
   * @param {Scene} scene
   */
  showFrame(frame, details, scene) {
    const { swimmer, populations, time } = frame;
    this.element.hidden = !swimmer;
    if (!swimmer) return;
    if (frame.restart_count !== this.restartCount)
      [this.restartCount, this.history] = [frame.restart_count, []];
    if (!frame.progress && time !== this.history.at(-1)?.time) {
      const [means, counts] = [
        details.populations.map(({ means }) => means),
        populations.map(({ count }) => count),
      ];
      this.history.push({ time, id: swimmer.id, signals: swimmer.signals, means, counts });
      if (this.history.length > MAX_READING_COUNT) this.history.shift();
    }
    const { group, color } = populations[swimmer.population];
    this.swatch.style.background = color;
    setText(this.name, `Swimmer ${swimmer.id}`);
    setText(this.origin, swimmer.parent_id === null ? group : `${group}, offspring of ${swimmer.parent_id}`);
    setText(
      this.senses,
      swimmer.sensed.map(([name, bin]) => `${name.replaceAll("_", " ")}: ${formatValue(bin)}`).join("\n") ||
        "nothing",
    );
    const note = swimmer.action_note && ` (${swimmer.action_note})`;
    setText(this.action, formatAction(swimmer.action) + note);
    this.drawCharts(frame, swimmer.id, Object.keys(swimmer.signals), scene);
    this.table.caption.hidden = this.table.element.hidden = !swimmer.table;
    this.network.update(swimmer.network);
    if (swimmer.table) this.table.update(swimmer.table, swimmer.state);
  }

  /**
   * @param {Frame} frame
   * @param {number} swimmerId
   * @param {string[]} signalLabels
   * @param {Scene} scene
   */
  drawCharts({ populations }, swimmerId, signalLabels, { time_unit }) {
    const { history } = this;
    const hasSizeChanged = history.some(({ counts }) => `${counts}` !== `${history[0].counts}`);
    const labels = hasSizeChanged ? [SIZE_LABEL, ...signalLabels] : signalLabels;
    updateChildren(this.chartList, labels, () => {
      this.charts = labels.map(() => new Chart("signal"));
      return this.charts.map(({ element }) => element);
    });
    /** @param {(reading: Reading) => number | null | undefined} getValue */
    const getPoints = (getValue) =>
      history.flatMap((reading) => {
        const value = getValue(reading);
        return typeof value === "number" ? [[reading.time, value]] : [];
      });
    for (const [chartIndex, label] of labels.entries()) {
      const isSize = hasSizeChanged && chartIndex === 0;
      const groupLines = populations.map(({ color }, index) => {
        return {
          color,
          width: 2,
          points: getPoints(({ counts, means }) => (isSize ? counts[index] : means[index]?.[label])),
        };
      });
      const ownLine = {
        color: TEXT_COLOR,
        width: 1.1,
        points: getPoints(({ id, signals }) => (id === swimmerId ? signals[label] : null)),
      };
      const title = label === signalLabels[0] ? `${label}: its own (black), and group means` : label;
      this.charts[chartIndex].draw(title, time_unit ? `time (${time_unit})` : "time", [
        ownLine,
        ...groupLines.reverse(),
      ]);
    }
  }
}

/** @param {string | number} value */
function formatValue(value) {
  return typeof value === "number" ? formatNumber(value) : value;
}

/** @param {Swimmer["action"]} action */
function formatAction(action) {
  if (!Array.isArray(action)) return action ?? "set by a rule, or none yet";
  return action.length > 1 ? `(${action.map(formatValue).join(", ")})` : formatValue(action[0]);
}
