// The swimmers of one frame: drawing them, finding them and measuring their extent.

import { packColor } from "./raster.js";

/** @import { Camera } from "./camera.js" */
/** @import { Buffers, Frame } from "./messages.js" */
/** @import { Raster } from "./raster.js" */
/** @typedef {{ index: number, color: string, start: number, end: number }} IndexRange */

export const MAX_DETAILED_COUNT = 1500; // more swimmers are drawn small, into a raster
const UNKNOWN_COLOR = "#999999";
const PICK_RADIUS_PIXELS = 24;
const MIN_OUTLINED_RADIUS_PIXELS = 3;

export class Swimmers {
  /**
   * @param {Frame} frame
   * @param {Buffers} buffers
   * @param {Uint32Array} ids
   * @param {Set<string>} hiddenGroups
   */
  constructor(frame, buffers, ids, hiddenGroups) {
    this.frame = frame;
    this.ids = ids;
    this.hiddenGroups = hiddenGroups;
    this.count = ids.length;
    // Vectors are indexed by axis, then by swimmer.
    this.positions = new Float32Array(buffers.positions ?? new ArrayBuffer(0));
    this.headings = buffers.headings && new Int8Array(buffers.headings);
    this.radii = buffers.radii && new Float32Array(buffers.radii);
    this.colorIndices = buffers.colors && new Uint8Array(buffers.colors);
    let end = 0;
    /** @type {IndexRange[]} */
    this.ranges = frame.populations.map(({ color, count }, index) => {
      end += count;
      return { index, color, start: end - count, end };
    });
  }

  get visibleRanges() {
    return this.ranges.filter(({ index }) => !this.hiddenGroups.has(this.frame.populations[index].group));
  }

  /**
   * Return the lowest and the highest coordinate of the visible swimmers.
   * @param {number} axis
   */
  getRange(axis) {
    let min = Infinity;
    let max = -Infinity;
    for (const { start, end } of this.visibleRanges) {
      for (let index = axis * this.count + start; index < axis * this.count + end; index++) {
        if (this.positions[index] < min) min = this.positions[index];
        if (this.positions[index] > max) max = this.positions[index];
      }
    }
    return [min, max];
  }

  /**
   * Return the id of the visible swimmer nearest to a pixel; null if none is near.
   * @param {Camera} camera
   * @param {number} x
   * @param {number} y
   */
  findNearestId(camera, x, y) {
    let nearestId = null;
    let minDistance = Infinity;
    for (const { start, end } of this.visibleRanges) {
      for (let index = start; index < end; index++) {
        camera.locate(this.positions, index, this.count);
        const distance = Math.hypot(camera.x - x, camera.y - y);
        const maxDistance = Math.max(PICK_RADIUS_PIXELS, (this.radii?.[index] ?? 0) * camera.scale);
        if (distance < Math.min(minDistance, maxDistance))
          [nearestId, minDistance] = [this.ids[index], distance];
      }
    }
    return nearestId;
  }

  /** The index of the inspected swimmer among all; -1 if there is none. */
  get selectedIndex() {
    const { swimmer } = this.frame;
    return swimmer ? this.ranges[swimmer.population].start + swimmer.index : -1;
  }

  /**
   * Return the id of the visible swimmer after (1) or before (-1) the inspected one.
   * @param {number} direction
   */
  findAdjacentId(direction) {
    const ranges = this.visibleRanges;
    for (let distance = 1; distance <= this.count; distance++) {
      const index = (this.selectedIndex + direction * distance + 2 * this.count) % this.count;
      if (ranges.some(({ start, end }) => start <= index && index < end)) return this.ids[index];
    }
    return null;
  }

  /**
   * Draw one population. A swimmer with a radius is a disc of that size.
   * @param {IndexRange} range
   * @param {Camera} camera
   * @param {CanvasRenderingContext2D} context
   * @param {Raster} raster
   */
  draw({ color, start, end }, camera, context, raster) {
    const { positions, headings, radii, colorIndices, count } = this;
    const colors = this.frame.color_scale?.colors ?? [];
    const packedColors = colors.map(packColor);
    const [right, up] = [camera.rightVector, camera.upVector].map((vector) =>
      vector.map((value) => value / 127),
    );
    const is3d = camera.scene.dims === 3;
    const packedUnknown = packColor(UNKNOWN_COLOR);
    raster.color = packColor(color);
    Object.assign(context, { fillStyle: color, strokeStyle: "#fff", lineWidth: 1.6, lineJoin: "round" });
    for (let index = start; index < end; index++) {
      camera.locate(positions, index, count);
      const { x, y } = camera;
      const radius = radii ? radii[index] * camera.scale : 0;
      let dx = 0;
      let dy = 0;
      if (headings) {
        dx = headings[index] * right[0] + headings[count + index] * right[1];
        dy = -headings[index] * up[0] - headings[count + index] * up[1];
        if (is3d) dy -= headings[2 * count + index] * up[2];
      }
      if (count <= MAX_DETAILED_COUNT) {
        if (colorIndices) context.fillStyle = colors[colorIndices[index]] ?? UNKNOWN_COLOR;
        if (radius > 0) drawDisc(context, x, y, dx, dy, radius);
        else drawArrowhead(context, x, y, dx, dy, count > 500 ? 4.5 : 6);
        continue;
      }
      if (colorIndices) raster.color = packedColors[colorIndices[index]] ?? packedUnknown;
      if (radius > 0.6) raster.drawDisc(x, y, radius);
      else if (headings && !(radius > 0)) raster.drawSmallSwimmer(x, y, dx, dy);
      else raster.drawPoint(x, y);
    }
  }
}

/** @typedef {(context: CanvasRenderingContext2D, x: number, y: number, dx: number, dy: number, size: number) => void} MarkerFunction */

/**
 * Draw a disc with a line that shows its heading. It is at least one pixel in radius.
 * @type {MarkerFunction}
 */
const drawDisc = (context, x, y, dx, dy, radius) => {
  context.beginPath();
  context.arc(x, y, Math.max(1, radius), 0, 2 * Math.PI);
  context.fill();
  if (radius < MIN_OUTLINED_RADIUS_PIXELS) return;
  context.beginPath();
  context.moveTo(x, y);
  context.lineTo(x + 0.8 * radius * dx, y + 0.8 * radius * dy);
  context.stroke();
};

/** @type {MarkerFunction} */
const drawArrowhead = (context, x, y, dx, dy, size) => {
  const factor = size / (Math.hypot(dx, dy) || 1);
  const u = dx * factor;
  const v = dy * factor;
  context.beginPath();
  context.moveTo(x + 1.2 * u, y + 1.2 * v);
  context.lineTo(x - 0.8 * u - 0.7 * v, y - 0.8 * v + 0.7 * u);
  context.lineTo(x - 0.35 * u, y - 0.35 * v);
  context.lineTo(x - 0.8 * u + 0.7 * v, y - 0.8 * v - 0.7 * u);
  context.closePath();
  context.stroke();
  context.fill();
};
