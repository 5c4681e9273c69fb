// Drawing straight into pixels, because canvas paths are too slow for so many small shapes.

import { getContext } from "./dom.js";

/**
 * Convert "#rrggbb" to the byte order of an ImageData pixel, without alpha.
 * @param {string} color
 */
export function packColor(color) {
  const [red, green, blue] = [1, 3, 5].map((start) => Number.parseInt(color.slice(start, start + 2), 16));
  return red | (green << 8) | (blue << 16);
}

export class Raster {
  /** The current color, from `packColor`. */
  color = 0;
  width = 1;
  height = 1;
  image = new ImageData(1, 1);
  pixels = new Int32Array(this.image.data.buffer);

  /**
   * @param {number} width
   * @param {number} height
   */
  clear(width, height) {
    if (this.width !== width || this.height !== height) {
      [this.width, this.height, this.image] = [width, height, new ImageData(width, height)];
      this.pixels = new Int32Array(this.image.data.buffer);
    }
    this.pixels.fill(0);
  }

  /** @param {HTMLCanvasElement} canvas */
  copyTo(canvas) {
    const { width, height } = this;
    if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
    getContext(canvas).putImageData(this.image, 0, 0);
  }

  /**
   * Add opacity (up to 255) to a pixel, which takes whichever color is stronger.
   * @param {number} index
   * @param {number} alpha
   */
  blendPixel(index, alpha) {
    const previous = this.pixels[index];
    const previousAlpha = previous >>> 24;
    const color = 2 * alpha > previousAlpha ? this.color : previous & 0xffffff;
    this.pixels[index] = color | ((previousAlpha + ((alpha * (255 - previousAlpha)) >> 8)) << 24);
  }

  /**
   * Draw an antialiased line, 1.5 pixels wide.
   * @param {number} x0
   * @param {number} y0
   * @param {number} x1
   * @param {number} y1
   * @param {number} alpha
   */
  drawLine(x0, y0, x1, y1, alpha) {
    const { width, height } = this;
    const isSteep = Math.abs(y1 - y0) > Math.abs(x1 - x0);
    const major0 = isSteep ? y0 : x0;
    const major1 = isSteep ? y1 : x1;
    const minor0 = isSteep ? x0 : y0;
    const slope = ((isSteep ? x1 : y1) - minor0) / (major1 - major0);
    const majorStride = isSteep ? width : 1;
    const minorStride = isSteep ? 1 : width;
    const minorLimit = (isSteep ? width : height) - 1;
    const end = Math.min(Math.max(major0, major1) - 0.5, isSteep ? height : width);
    for (let major = Math.max(0, Math.ceil(Math.min(major0, major1) - 0.5)); major < end; major++) {
      const minor = minor0 + (major + 0.5 - major0) * slope - 0.5;
      if (!(minor >= 0 && minor < minorLimit)) continue;
      const fraction = minor - (minor | 0);
      const index = major * majorStride + (minor | 0) * minorStride;
      this.blendPixel(index, (alpha * (1 - fraction * fraction)) | 0);
      this.blendPixel(index + minorStride, (alpha * fraction * (2 - fraction)) | 0);
    }
  }

  /**
   * Draw a 2 × 2 head at (x, y), with a tail opposite to the direction (dx, dy).
   * @param {number} x
   * @param {number} y
   * @param {number} dx
   * @param {number} dy
   */
  drawSmallSwimmer(x, y, dx, dy) {
    const { pixels, width } = this;
    if (!(x >= 1 && y >= 1 && x < width - 1 && y < this.height - 1)) return;
    this.drawLine(x - 4.5 * dx, y - 4.5 * dy, x, y, 130);
    const index = ((y - 0.5) | 0) * width + ((x - 0.5) | 0);
    const value = this.color | (235 << 24);
    pixels[index] = pixels[index + 1] = pixels[index + width] = pixels[index + width + 1] = value;
  }

  /**
   * @param {number} x
   * @param {number} y
   */
  drawPoint(x, y) {
    if (x >= 0 && y >= 0 && x < this.width && y < this.height) {
      this.pixels[(y | 0) * this.width + (x | 0)] = this.color | (255 << 24);
    }
  }

  /**
   * Draw an antialiased disc.
   * @param {number} x
   * @param {number} y
   * @param {number} radius
   */
  drawDisc(x, y, radius) {
    const { width, pixels } = this;
    const outer = radius + 0.5;
    const innerSquared = radius > 0.5 ? (radius - 0.5) ** 2 : -1;
    const firstColumn = Math.max(0, Math.ceil(x - outer - 0.5));
    const endColumn = Math.min(width, x + outer - 0.5);
    const endRow = Math.min(this.height, y + outer - 0.5);
    for (let row = Math.max(0, Math.ceil(y - outer - 0.5)); row < endRow; row++) {
      const dy = row + 0.5 - y;
      for (let column = firstColumn; column < endColumn; column++) {
        const dx = column + 0.5 - x;
        const distanceSquared = dx * dx + dy * dy;
        if (distanceSquared <= innerSquared) pixels[row * width + column] = this.color | (255 << 24);
        else if (distanceSquared < outer * outer) {
          this.blendPixel(row * width + column, (255 * (outer - Math.sqrt(distanceSquared))) | 0);
        }
      }
    }
  }
}
