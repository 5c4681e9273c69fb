// The recent positions of the swimmers that leave trails.

/** @import { Camera } from "./camera.js" */
/** @typedef {(x0: number, y0: number, x1: number, y1: number, opacity: number) => void} LineCallback */

const CAPACITY = 600; // points in each trail
const COMPONENT_COUNT = 4; // x, y, z, and whether the trail begins at this point
const MIN_LINE_PIXELS = 2.5;

/** A ring buffer of points for each slot. */
export class Trails {
  length = 0;
  times = new Float64Array(CAPACITY);

  /**
   * @param {number} slotCount
   * @param {number} spacing The shortest model time between stored points.
   */
  constructor(slotCount, spacing) {
    this.slotCount = slotCount;
    this.spacing = spacing;
    this.points = new Float32Array(slotCount * CAPACITY * COMPONENT_COUNT);
  }

  /**
   * Return the index in the ring of the point that is `age` points older than the newest.
   * @param {number} age
   */
  getRingIndex(age) {
    return (this.length - 1 - age) % CAPACITY;
  }

  /**
   * Add samples. Each overwrites the newest point, until that is `spacing` after its predecessor.
   * @param {number[]} times
   * @param {Float32Array} samples Indexed by sample, slot and component.
   */
  addSamples(times, samples) {
    const { points, slotCount } = this;
    for (const [sample, time] of times.entries()) {
      const isNewPoint =
        this.length < 2 ||
        this.times[this.getRingIndex(0)] - this.times[this.getRingIndex(1)] >= this.spacing;
      if (isNewPoint) this.length++;
      const ringIndex = this.getRingIndex(0);
      this.times[ringIndex] = time;
      for (let slot = 0; slot < slotCount; slot++) {
        const target = COMPONENT_COUNT * (slot * CAPACITY + ringIndex);
        const source = COMPONENT_COUNT * (sample * slotCount + slot);
        for (let axis = 0; axis < 3; axis++) points[target + axis] = samples[source + axis];
        points[target + 3] = samples[source + 3] || (isNewPoint ? 0 : points[target + 3]);
      }
    }
  }

  /**
   * Call `drawLine` along the last `duration` of model time of one trail, newest first.
   * @param {Camera} camera
   * @param {number} slot
   * @param {number} duration
   * @param {LineCallback} drawLine
   */
  trace(camera, slot, duration, drawLine) {
    const endTime = this.times[this.getRingIndex(0)];
    let x = Number.NaN;
    let y = Number.NaN;
    let periodicImage = 0.5; // unlike any real one
    for (let age = 0; age < Math.min(this.length, CAPACITY); age++) {
      const ringIndex = this.getRingIndex(age);
      const opacity = 1 - (endTime - this.times[ringIndex]) / duration;
      const offset = COMPONENT_COUNT * (slot * CAPACITY + ringIndex);
      if (!(opacity > 0) || Number.isNaN(this.points[offset])) return;
      camera.locate(this.points, offset, 1);
      const isConnected = camera.periodicImage === periodicImage;
      if (!isConnected || Math.abs(camera.x - x) + Math.abs(camera.y - y) > MIN_LINE_PIXELS) {
        if (isConnected) drawLine(x, y, camera.x, camera.y, opacity);
        ({ x, y, periodicImage } = camera);
      }
      if (this.points[offset + 3]) return; // older points belong to another episode or swimmer
    }
  }
}
