// The parallel projection from model coordinates to pixels, with z up in 3D.

import { clamp } from "./numbers.js";

/** @import { Scene } from "./messages.js" */

const MARGIN_PIXELS = 12;
const RADIANS_PER_PIXEL = 0.008;
const FOLLOW_MARGIN = 0.1; // of the extent of the swimmers, on a side where they leave the box
const FOLLOW_RATE = 0.1; // the fraction of the remaining distance that one frame covers

export class Camera {
  isUnfolded = false;
  isFollowing = false;
  hasMoved = true;
  width = 1;
  height = 1;
  azimuth = -0.5;
  elevation = 0.35;
  zoom = 1;
  /** Pixels per unit of length. */
  scale = 1;
  rightVector = [1, 0, 0];
  upVector = [0, 1, 0];
  /** The projection: two rows of three factors and an offset. */
  matrix = new Float64Array(8);
  /** For each axis, the period by which positions are folded into the box; otherwise 0. */
  periods = new Float64Array(3);
  // The outputs of `locate`, which is too hot to allocate a result.
  x = 0.5;
  y = 0.5;
  periodicImage = 0;

  /** @param {Scene} scene */
  constructor(scene) {
    this.scene = scene;
    this.low = Float64Array.from(scene.low);
    this.boxSize = scene.low.map((low, axis) => scene.high[axis] - low);
    this.center = scene.low.map((low, axis) => low + this.boxSize[axis] / 2);
    /** The size of the region that must fit in the view. */
    this.extent = [...this.boxSize];
    this.isFollowing = !scene.target[3]; // swimmers that miss a target must not shrink it
    this.update();
  }

  /**
   * Return whether swimmers can be drawn outside the box along `axis`.
   * @param {number} axis
   */
  isUnbounded(axis) {
    return this.scene.edges[axis] === "open" || (this.scene.edges[axis] === "periodic" && this.isUnfolded);
  }

  update() {
    const [cos, sin, isPlanar] = [Math.cos(this.azimuth), Math.sin(this.azimuth), this.scene.dims === 2];
    const rise = Math.sin(this.elevation);
    this.rightVector = isPlanar ? [1, 0, 0] : [cos, -sin, 0];
    this.upVector = isPlanar ? [0, 1, 0] : [sin * rise, cos * rise, Math.cos(this.elevation)];
    const [width, height] = isPlanar ? this.extent : Array(2).fill(Math.hypot(...this.extent));
    const scales = [(this.width - 2 * MARGIN_PIXELS) / width, (this.height - 2 * MARGIN_PIXELS) / height];
    this.scale = this.zoom * Math.max(1e-9, Math.min(...scales));
    /** @type {(direction: number[], scale: number, offset: number) => number[]} */
    const getRow = (direction, scale, offset) => {
      const factors = direction.map((component) => component * scale);
      return [...factors, factors.reduce((sum, factor, axis) => sum - factor * this.center[axis], offset)];
    };
    this.matrix.set(getRow(this.rightVector, this.scale, this.width / 2));
    this.matrix.set(getRow(this.upVector, -this.scale, this.height / 2), 4);
    this.periods.set(
      this.scene.edges.map((edge, axis) =>
        edge === "periodic" && !this.isUnfolded ? this.boxSize[axis] : 0,
      ),
    );
    this.hasMoved = true;
  }

  /**
   * Return the pixel of a point, without folding it.
   * @param {number[]} point
   * @returns {[number, number]}
   */
  project([x, y, z = 0]) {
    const m = this.matrix;
    return [m[0] * x + m[1] * y + m[2] * z + m[3], m[4] * x + m[5] * y + m[6] * z + m[7]];
  }

  /**
   * Fold and project a point. Set `x`, `y` and `periodicImage`, which changes at a periodic edge.
   * @param {Float32Array} values
   * @param {number} offset The index of the first component.
   * @param {number} stride The distance between components.
   */
  locate(values, offset, stride) {
    const { matrix, periods, low } = this;
    let x = matrix[3];
    let y = matrix[7];
    let periodicImage = 0;
    for (let axis = 0; axis < this.scene.dims; axis++) {
      let value = values[offset + axis * stride];
      if (periods[axis]) {
        const wrapCount = Math.floor((value - low[axis]) / periods[axis]);
        value -= wrapCount * periods[axis];
        periodicImage = (periodicImage * 4099 + wrapCount) | 0;
      }
      x += matrix[axis] * value;
      y += matrix[4 + axis] * value;
    }
    this.x = x;
    this.y = y;
    this.periodicImage = periodicImage;
  }

  /**
   * @param {number} dx
   * @param {number} dy
   */
  pan(dx, dy) {
    const { upVector, rightVector, scale } = this;
    this.center = this.center.map(
      (value, axis) => value + (dy * upVector[axis] - dx * rightVector[axis]) / scale,
    );
    this.isFollowing = false;
    this.update();
  }

  /**
   * Rotate so that the near side follows a drag by these pixels.
   * @param {number} dx
   * @param {number} dy
   */
  rotate(dx, dy) {
    this.azimuth += dx * RADIANS_PER_PIXEL;
    this.elevation = clamp(this.elevation + dy * RADIANS_PER_PIXEL, -1.55, 1.55);
    this.update();
  }

  /**
   * Zoom, keeping the point at the pixel (x, y) fixed.
   * @param {number} factor
   */
  zoomAt(factor, x = this.width / 2, y = this.height / 2) {
    const [dx, dy] = [x - this.width / 2, y - this.height / 2];
    this.pan(-dx, -dy);
    this.zoom = clamp(this.zoom * factor, 1 / 50, 1000);
    this.update();
    this.pan(dx, dy);
  }

  /**
   * Move towards a view of the box and of all swimmers.
   * @param {(axis: number) => number[]} getSwimmerRange
   * @param {number} rate 1 moves there at once.
   */
  follow(getSwimmerRange, rate = FOLLOW_RATE) {
    let hasChanged = rate === 1;
    for (let axis = 0; axis < this.scene.dims; axis++) {
      let [low, high] = [this.scene.low[axis], this.scene.high[axis]];
      const [min, max] = this.isUnbounded(axis) ? getSwimmerRange(axis) : [Infinity, -Infinity];
      if (min <= max) {
        const margin = FOLLOW_MARGIN * (Math.max(high, max) - Math.min(low, min));
        [low, high] = [min < low ? min - margin : low, max > high ? max + margin : high];
      }
      const [shift, growth] = [(low + high) / 2 - this.center[axis], high - low - this.extent[axis]];
      if (rate < 1 && Math.abs(shift) + Math.abs(growth) < 0.01 * this.extent[axis]) continue;
      const [center, halfExtent] = [
        this.center[axis] + rate * shift,
        (this.extent[axis] + rate * growth) / 2,
      ];
      // At a high speed or a low frame rate, swimmers would outrun the gradual movement.
      [low, high] = [Math.min(center - halfExtent, min), Math.max(center + halfExtent, max)];
      [this.center[axis], this.extent[axis]] = [(low + high) / 2, high - low];
      hasChanged = true;
    }
    if (hasChanged) this.update();
  }

  /**
   * Return the range of `axis` in which the field is drawn: the box, or everything in view.
   * @param {number} axis
   */
  getFieldRange(axis) {
    if (!this.isUnbounded(axis) || this.scene.dims === 3)
      return [this.scene.low[axis], this.scene.high[axis]];
    const halfSize = (axis ? this.height : this.width) / 2 / this.scale;
    return [this.center[axis] - halfSize, this.center[axis] + halfSize];
  }
}
