// Small line charts.

import { clearCanvas, createDiv, createElement, MUTED_COLOR, updateChildren } from "./dom.js";
import { formatNumber, roundDownToNiceNumber } from "./numbers.js";

/** @typedef {{ color: string, width: number, points: number[][] }} Line Points are [x, y] or [x, y, error]. */
/** @typedef {{ color: string, label: string, value: number }} Level A labelled horizontal line. */

export class Chart {
  caption = createDiv("caption");
  canvas = createElement("canvas", "", { role: "img" });

  /** @param {string} className */
  constructor(className) {
    this.element = createDiv(`chart ${className}`, this.caption, this.canvas);
  }

  /**
   * @param {string} title
   * @param {string} xLabel
   * @param {Line[]} lines
   * @param {Level[]} levels
   */
  draw(title, xLabel, lines, levels = []) {
    updateChildren(this.caption, [title, levels.map(({ color, label }) => [color, label])], () => [
      title,
      ...levels.map(({ color, label }) =>
        createElement("span", "level", { style: `color: ${color}` }, label),
      ),
    ]);
    this.canvas.ariaLabel = title;
    const { clientWidth: width, clientHeight: height } = this.canvas;
    const context = clearCanvas(this.canvas, width, height);
    const points = lines.flatMap((line) => line.points);
    if (!points.length) return;
    const [xMin, xMax] = getRange(points.map(([x]) => x));
    const yValues = points.flatMap(([, y, error = 0]) => [y - error, y + error]);
    const [yMin, yMax] = getRange([...yValues, ...levels.map(({ value }) => value)]);
    const [left, right, top, bottom] = [44, width - 16, 6, height - 17];
    /** @param {number} x */
    const toPixelX = (x) => left + ((x - xMin) / (xMax - xMin)) * (right - left);
    /** @param {number} y */
    const toPixelY = (y) => bottom - ((y - yMin) / (yMax - yMin)) * (bottom - top);

    context.font = "11px system-ui, sans-serif";
    Object.assign(context, { fillStyle: MUTED_COLOR, textAlign: "left", textBaseline: "middle" });
    context.fillText(xLabel, 0, height - 6);
    const firstTickX = context.measureText(xLabel).width + 20;
    context.textAlign = "center";
    for (const x of getTicks(xMin, xMax, 2.5)) {
      if (toPixelX(x) > firstTickX) context.fillText(formatNumber(x, 6), toPixelX(x), height - 6);
    }
    context.textAlign = "right";
    const sparseTicks = getTicks(yMin, yMax, height > 80 ? 2.5 : 1.6);
    const outerTicks = getTicks(yMin, yMax, 2.5).filter((_, index, { length }) => !(index % (length - 1)));
    for (const y of sparseTicks.length > 1 ? sparseTicks : outerTicks) {
      context.fillStyle = MUTED_COLOR;
      context.fillText(formatNumber(y, 4), left - 5, toPixelY(y));
      context.fillStyle = "#e4e8ec";
      context.fillRect(left, Math.round(toPixelY(y)), right - left, 1);
    }
    for (const { color, width: lineWidth, points } of lines) {
      Object.assign(context, {
        strokeStyle: color,
        fillStyle: `${color}38`,
        lineWidth,
        lineJoin: "round",
        lineCap: "round",
      });
      if (points[0]?.length === 3) {
        context.beginPath();
        for (const [x, y, error] of points) context.lineTo(toPixelX(x), toPixelY(y + error));
        for (const [x, y, error] of points.toReversed()) context.lineTo(toPixelX(x), toPixelY(y - error));
        context.fill();
      }
      context.beginPath(); // the repeated first point makes a single point visible
      for (const [x, y] of [...points.slice(0, 1), ...points]) context.lineTo(toPixelX(x), toPixelY(y));
      context.stroke();
    }
    for (const { color, value } of levels) {
      const y = Math.round(toPixelY(value));
      context.fillStyle = color;
      for (let x = left; x < right; x += 8) context.fillRect(x, y - 0.75, 5, 1.5);
    }
  }
}

/**
 * Return the minimum and the maximum, moved apart if they are equal.
 * @param {number[]} values
 */
function getRange(values) {
  const [min, max] = [Math.min(...values), Math.max(...values)];
  const padding = Math.abs(min) / 10 || 1;
  return max - min > 1e-9 * padding ? [min, max] : [min - padding, max + padding];
}

/**
 * Return round numbers that divide the range into at least `minIntervalCount` intervals.
 * @param {number} min
 * @param {number} max
 * @param {number} minIntervalCount
 */
function getTicks(min, max, minIntervalCount) {
  const step = roundDownToNiceNumber((max - min) / minIntervalCount);
  const first = Math.ceil(min / step);
  return Array.from({ length: Math.floor(max / step) - first + 1 }, (_, index) => (first + index) * step);
}
