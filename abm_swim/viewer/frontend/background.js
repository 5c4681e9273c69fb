// Everything behind the swimmers: the field, the box, the solids and the target.

import { createElement, getContext, TEXT_COLOR } from "./dom.js";
import { drawSolids } from "./solids.js";

/** @import { Camera } from "./camera.js" */
/** @import { Background, Buffers } from "./messages.js" */

export class BackgroundRenderer {
  image = createElement("canvas");
  /** @type {Background | null} */
  field = null;
  arrows = new Float32Array(0);
  /** @type {number[]} */
  requestedBox = [];

  /** @param {Camera} camera */
  constructor(camera) {
    this.camera = camera;
    /** The axes of the plane in which the field is drawn. */
    this.axes = [0, camera.scene.dims - 1];
  }

  /** Return the box in which to sample the field. It changes only when the view outgrows it. */
  getSamplingBox() {
    const { camera } = this;
    const { low, high, edges, dims } = camera.scene;
    const ranges = this.axes.map((axis) =>
      edges[axis] === "open" ? camera.getFieldRange(axis) : [low[axis], high[axis]],
    );
    const isCovered = ranges.every(([min, max], index) => {
      const [boxMin, boxMax] = this.requestedBox.slice(2 * index);
      return boxMin <= min && max <= boxMax && boxMax - boxMin < 1.8 * (max - min);
    });
    if (!isCovered) {
      this.requestedBox = ranges.flatMap(([min, max], index) => {
        const margin = edges[this.axes[index]] === "open" && dims === 2 ? 0.1 * (max - min) : 0;
        return [min - margin, max + margin];
      });
    }
    return this.requestedBox;
  }

  /**
   * @param {Background} field
   * @param {Buffers} buffers
   */
  setField(field, { image, arrows }) {
    this.field = field;
    this.arrows = new Float32Array(arrows ?? new ArrayBuffer(0));
    if (!image) return;
    const [height, width] = field.shape;
    Object.assign(this.image, { width, height });
    getContext(this.image).putImageData(new ImageData(new Uint8ClampedArray(image), width, height), 0, 0);
  }

  /**
   * Return the pixel of a point in the plane of the field.
   * @param {number} u
   * @param {number} v
   */
  projectOnPlane(u, v) {
    return this.camera.project(this.camera.scene.dims === 2 ? [u, v] : [u, this.field?.slice_y ?? 0, v]);
  }

  /** @param {CanvasRenderingContext2D} context */
  draw(context) {
    const { camera, field } = this;
    if (camera.scene.dims === 2) {
      const [[left, right], [bottom, top]] = this.axes.map((axis) => camera.getFieldRange(axis));
      const [[x0, y0], [x1, y1]] = [camera.project([left, top]), camera.project([right, bottom])];
      context.fillStyle = field?.arrows?.is_flow === false ? "#fffdf3" : "#fff";
      context.fillRect(x0, y0, x1 - x0, y1 - y0);
    }
    if (field?.scale) this.drawImage(context, field);
    if (field) this.drawArrows(context, field);
    drawSolids(context, camera);
    this.drawEdges(context);
    if (camera.scene.dims === 3) this.drawAxes(context);
  }

  /**
   * Draw the target. It goes over the swimmers, because they gather on it.
   * @param {CanvasRenderingContext2D} context
   */
  drawTarget(context) {
    const [x, y, z, radius] = this.camera.scene.target;
    if (!radius) return;
    Object.assign(context, { fillStyle: "#ffffff40", strokeStyle: TEXT_COLOR, lineWidth: 1.5 });
    context.setLineDash([4, 3]);
    context.beginPath();
    context.arc(...this.camera.project([x, y, z]), radius * this.camera.scale, 0, 2 * Math.PI);
    context.fill();
    context.stroke();
    context.setLineDash([]);
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {Background} field
   */
  drawImage(context, { box: [left, right, bottom, top] }) {
    const { camera, image } = this;
    const [dx, dy] = [(right - left) / image.width, (top - bottom) / image.height];
    const [x, y] = this.projectOnPlane(left, bottom);
    const [column, row] = [this.projectOnPlane(left + dx, bottom), this.projectOnPlane(left, bottom + dy)];
    context.save();
    context.transform(column[0] - x, column[1] - y, row[0] - x, row[1] - y, x, y);
    context.globalAlpha = camera.scene.dims === 3 ? 0.7 : 1;
    if (camera.isUnfolded && camera.scene.dims === 2) {
      const [[x0, x1], [y0, y1]] = this.axes.map((axis) => camera.getFieldRange(axis));
      context.fillStyle = context.createPattern(image, "repeat") ?? "#fff";
      context.fillRect((x0 - left) / dx, (y0 - bottom) / dy, (x1 - x0) / dx, (y1 - y0) / dy);
    } else context.drawImage(image, 0, 0);
    context.restore();
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {Background} field
   */
  drawArrows(context, { arrows, box: [left, right, bottom, top] }) {
    const { camera } = this;
    if (!arrows || (camera.isUnfolded && camera.scene.dims === 2)) return;
    const [rowCount, columnCount] = arrows.shape;
    const [dx, dy] = [(right - left) / columnCount, (top - bottom) / rowCount];
    const halfLength = 0.33 * Math.min(dx, dy);
    const stride = arrows.is_flow && halfLength * camera.scale >= 4 ? 1 : 2;
    context.beginPath();
    for (let row = 0; row < rowCount; row += stride) {
      for (let column = 0; column < columnCount; column += stride) {
        const [x, y] = [left + (column + 0.5) * dx, bottom + (row + 0.5) * dy];
        const [u, v] = this.arrows.subarray(2 * (row * columnCount + column));
        const factor = ((1 + stride) * halfLength) / 2 / Math.max(1, Math.hypot(u, v));
        const [du, dv] = [u * factor, v * factor];
        addArrow(context, this.projectOnPlane(x - du, y - dv), this.projectOnPlane(x + du, y + dv));
      }
    }
    [context.strokeStyle, context.lineWidth] = arrows.is_flow ? ["#1c273355", 1] : ["#e6b80090", 2];
    context.stroke();
  }

  /**
   * Draw walls as solid lines and periodic edges as dashed ones. In 3D, draw the box's outline.
   * @param {CanvasRenderingContext2D} context
   */
  drawEdges(context) {
    const { camera } = this;
    const { low, high, edges, dims } = camera.scene;
    for (let axis = 0; axis < dims; axis++) {
      const edge = dims === 2 ? edges[1 - axis] : "outline";
      if (edge === "open") continue;
      const isWall = edge !== "periodic" && edge !== "outline";
      [context.strokeStyle, context.lineWidth] = isWall ? [TEXT_COLOR, 2.5] : ["#8794a1", 1];
      context.setLineDash(edge === "periodic" ? [5, 4] : []);
      context.beginPath();
      for (let corner = 0; corner < 2 ** dims; corner++) {
        if (corner & (1 << axis)) continue;
        const start = low.map((value, index) => (corner & (1 << index) ? high[index] : value));
        const [min, max] = isWall ? camera.getFieldRange(axis) : [low[axis], high[axis]];
        context.moveTo(...camera.project(start.with(axis, min)));
        context.lineTo(...camera.project(start.with(axis, max)));
      }
      context.stroke();
    }
    context.setLineDash([]);
  }

  /** @param {CanvasRenderingContext2D} context */
  drawAxes(context) {
    const { rightVector, upVector } = this.camera;
    const [x, y] = [46, 48];
    Object.assign(context, { strokeStyle: TEXT_COLOR, fillStyle: TEXT_COLOR, textAlign: "center" });
    context.font = "13px system-ui, sans-serif";
    context.beginPath();
    for (const [axis, name] of ["x", "y", "z"].entries()) {
      addArrow(context, [x, y], [x + 26 * rightVector[axis], y - 26 * upVector[axis]]);
      context.fillText(name, x + 36 * rightVector[axis], y - 36 * upVector[axis] + 4);
    }
    context.stroke();
  }
}

/**
 * Add an arrow to the current path.
 * @param {CanvasRenderingContext2D} context
 * @param {number[]} start
 * @param {number[]} end
 */
function addArrow(context, [x0, y0], [x1, y1]) {
  const length = Math.hypot(x1 - x0, y1 - y0);
  if (length < 2) return;
  const headFraction = Math.min(5 / length, 0.4);
  const [dx, dy] = [(x1 - x0) * headFraction, (y1 - y0) * headFraction];
  context.moveTo(x0, y0);
  context.lineTo(x1, y1);
  context.moveTo(x1 - dx - 0.6 * dy, y1 - dy + 0.6 * dx);
  context.lineTo(x1, y1);
  context.lineTo(x1 - dx + 0.6 * dy, y1 - dy - 0.6 * dx);
}
