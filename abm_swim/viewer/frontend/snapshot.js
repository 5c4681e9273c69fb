// Saving the picture as a PNG file, with a footer that has its key and scales.

import { clearCanvas, createElement, downloadBlob, TEXT_COLOR } from "./dom.js";
import { formatTick } from "./key.js";
import { getRuler } from "./viewport.js";

/** @import { ColorScale } from "./messages.js" */
/** @import { Viewport } from "./viewport.js" */

const ROW_HEIGHT = 20;
const MARGIN = 10;

/**
 * @param {Viewport} viewport
 * @param {string} title Names the file too.
 * @param {string} timeText
 * @param {string} colorQuantity
 */
export function saveSnapshot(viewport, title, timeText, colorQuantity) {
  const { camera, swimmers, background } = viewport;
  if (!camera || !swimmers) return;
  const { frame } = swimmers;
  const ruler = getRuler(camera);
  /** @type {{ colors: string[], width: number, text: string }[]} */
  const rows = [{ colors: [TEXT_COLOR], width: ruler.pixels, text: `${ruler.label}; ${title}, ${timeText}` }];
  /** @param {ColorScale} scale */
  const addScale = ({ colors, labels, ticks = [] }, name = "") => {
    if (labels) rows.push(...labels.map((text, index) => ({ colors: [colors[index]], width: 10, text })));
    else rows.push({ colors, width: 100, text: `${name}: ${ticks.map(formatTick).join(" … ")}` });
  };
  const visible = swimmers.visibleRanges.map(({ index }) => frame.populations[index]);
  const groups = new Map(visible.map(({ group, color }) => [group, color]));
  addScale(frame.color_scale ?? { colors: [...groups.values()], labels: [...groups.keys()] }, colorQuantity);
  if (background?.field?.scale) addScale(background.field.scale, background.field.scale.title);

  const canvas = createElement("canvas");
  const height = camera.height + rows.length * ROW_HEIGHT + MARGIN;
  const context = clearCanvas(canvas, camera.width, height);
  Object.assign(context, { fillStyle: "#fff", font: "13px system-ui, sans-serif", textBaseline: "middle" });
  context.fillRect(0, 0, camera.width, height);
  for (const layer of viewport.canvases) {
    if (layer.width) context.drawImage(layer, 0, 0, camera.width, camera.height);
  }
  for (const [row, { colors, width, text }] of rows.entries()) {
    const y = camera.height + (row + 0.75) * ROW_HEIGHT;
    for (const [index, color] of colors.entries()) {
      const start = Math.round((index * width) / colors.length);
      context.fillStyle = color;
      context.fillRect(MARGIN + start, y - 4, width - start, 8);
    }
    context.fillStyle = TEXT_COLOR;
    context.fillText(text, 2 * MARGIN + width, y, camera.width - 3 * MARGIN - width);
  }
  canvas.toBlob((blob) => blob && downloadBlob(`${title}.png`, blob));
}
