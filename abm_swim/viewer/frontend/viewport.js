// The picture: three stacked canvases, with a ruler and the color scale of the field.

import { BackgroundRenderer } from "./background.js";
import { Camera } from "./camera.js";
import { clearCanvas, createDiv, createElement, getContext, TEXT_COLOR, updateChildren } from "./dom.js";
import { createColorScale } from "./key.js";
import { addNavigation } from "./navigation.js";
import { formatNumber, roundDownToNiceNumber } from "./numbers.js";
import { packColor, Raster } from "./raster.js";
import { MAX_DETAILED_COUNT, Swimmers } from "./swimmers.js";
import { Trails } from "./trails.js";

/** @import { Background, Buffers, Frame, Scene } from "./messages.js" */

const TRAIL_POINTS_PER_SECOND = 100; // at most, at normal speed
const DENSE_TRAIL_COUNT = 32; // in each population, when swimmers are drawn small
const MAX_RULER_PIXELS = 120;

export class Viewport {
  trailSeconds = 1.5;
  /** @type {Set<string>} */
  hiddenGroups = new Set();
  needsRedraw = false;
  /** @type {Camera | null} */
  camera = null;
  /** @type {BackgroundRenderer | null} */
  background = null;
  /** @type {Swimmers | null} */
  swimmers = null;
  /** @type {Trails | null} */
  trails = null;
  raster = new Raster();
  fieldCanvas = createElement("canvas", "field");
  rasterCanvas = createElement("canvas", "raster");
  markerCanvas = createElement("canvas", "markers", { tabIndex: 0, role: "img", ariaLabel: "The swimmers" });
  fieldScale = createDiv("overlay field-scale");
  ruler = createDiv("overlay ruler");

  /**
   * @param {(swimmerId: number) => void} onSelect
   * @param {() => void} onViewChange
   */
  constructor(onSelect, onViewChange) {
    this.onSelect = onSelect;
    this.onViewChange = onViewChange;
    this.canvases = [this.fieldCanvas, this.rasterCanvas, this.markerCanvas];
    this.element = createDiv("viewport", ...this.canvases, this.fieldScale, this.ruler);
    addNavigation(this.markerCanvas, this);
    this.resizeObserver = new ResizeObserver(() => this.resize());
    this.resizeObserver.observe(this.element);
  }

  /**
   * Show another scene. The camera is kept if the box is the same.
   * @param {Scene | null} scene
   */
  setScene(scene) {
    /** @param {Scene | null | undefined} other */
    const getBoxKey = (other) => JSON.stringify(other && [other.low, other.high, other.edges]);
    if (getBoxKey(scene) !== getBoxKey(this.camera?.scene)) this.camera = scene && new Camera(scene);
    if (this.camera && scene) this.camera.scene = scene;
    this.background = this.camera && new BackgroundRenderer(this.camera);
    this.swimmers = this.trails = null;
    for (const overlay of [this.fieldScale, this.ruler]) updateChildren(overlay, null, () => []);
    for (const canvas of this.canvases) canvas.width = 0;
    this.resize();
  }

  resize() {
    const { clientWidth: width, clientHeight: height } = this.element;
    if (width && height) this.changeCamera((camera) => Object.assign(camera, { width, height }).update());
  }

  /** @param {(camera: Camera) => void} change */
  changeCamera(change) {
    if (this.camera) change(this.camera);
    this.needsRedraw = true;
    this.onViewChange();
  }

  /** Show the box and every visible swimmer, and keep following them. */
  fit() {
    this.changeCamera((camera) => {
      Object.assign(camera, { zoom: 1, isFollowing: true });
      camera.follow((axis) => this.swimmers?.getRange(axis) ?? [Infinity, -Infinity], 1);
    });
  }

  /**
   * @param {number} x
   * @param {number} y
   */
  selectAt(x, y) {
    const id = this.camera && this.swimmers?.findNearestId(this.camera, x, y);
    if (typeof id === "number") this.onSelect(id);
  }

  /** @param {number} direction */
  selectAdjacent(direction) {
    const id = this.swimmers?.findAdjacentId(direction);
    if (typeof id === "number") this.onSelect(id);
  }

  /**
   * @param {Frame} frame
   * @param {Buffers} buffers
   */
  setFrame(frame, buffers) {
    const { camera, swimmers: previous } = this;
    const ids = buffers.ids ? new Uint32Array(buffers.ids) : previous?.ids;
    if (!camera || !ids) return;
    const swimmers = new Swimmers(frame, buffers, ids, this.hiddenGroups);
    [this.swimmers, this.needsRedraw] = [swimmers, true];
    if (!frame.trails || !buffers.trails) return;
    const slotCount = frame.trails.shape[0] * frame.trails.shape[1];
    const hasRestarted = previous?.frame.restart_count !== frame.restart_count;
    if (hasRestarted || this.trails?.slotCount !== slotCount) {
      this.trails = new Trails(slotCount, camera.scene.rate / TRAIL_POINTS_PER_SECOND);
    }
    this.trails.addSamples(frame.trails.times, new Float32Array(buffers.trails));
    if (camera.isFollowing) camera.follow((axis) => swimmers.getRange(axis), hasRestarted ? 1 : undefined);
  }

  /**
   * @param {Background} field
   * @param {Buffers} buffers
   */
  setField(field, buffers) {
    if (!this.camera) return;
    this.background?.setField(field, buffers);
    this.camera.hasMoved = this.needsRedraw = true;
    const { scale } = field;
    updateChildren(this.fieldScale, scale, () => (scale ? [scale.title ?? "", createColorScale(scale)] : []));
  }

  draw() {
    const { camera, background, swimmers, raster } = this;
    if (!this.needsRedraw || !camera || !background || camera.width < 2) return;
    const { width, height } = camera;
    if (camera.hasMoved) {
      background.draw(clearCanvas(this.fieldCanvas, width, height));
      const { label, pixels } = getRuler(camera);
      const createLine = () => createElement("div", "ruler-line", { style: `width: ${pixels}px` });
      updateChildren(this.ruler, [label, pixels], () => [label, createLine()]);
    }
    camera.hasMoved = this.needsRedraw = false;
    if (!swimmers) return;
    // The browser repaints each canvas that changes. Small swimmers need only the raster's.
    const isDense = swimmers.count > MAX_DETAILED_COUNT;
    if (isDense && this.markerCanvas.width) this.markerCanvas.width = 0;
    const context = isDense ? getContext(this.rasterCanvas) : clearCanvas(this.markerCanvas, width, height);
    context.globalAlpha = swimmers.frame.progress ? 0.35 : 1;
    raster.clear(width, height);
    const ranges = swimmers.visibleRanges.reverse(); // the first group is on top
    for (const { index, color } of ranges) this.drawTrails(camera, swimmers, index, color);
    for (const range of ranges) swimmers.draw(range, camera, context, raster);
    raster.copyTo(this.rasterCanvas);
    background.drawTarget(context);
    if (ranges.some(({ index }) => index === swimmers.frame.swimmer?.population)) {
      this.drawSelection(camera, swimmers, context);
    }
  }

  /**
   * @param {Camera} camera
   * @param {Swimmers} swimmers
   * @param {number} population
   * @param {string} color
   */
  drawTrails(camera, { frame, count }, population, color) {
    const { raster, trails } = this;
    if (!trails || !frame.trails) return;
    const slotCount = frame.trails.shape[1];
    const shownCount = count > MAX_DETAILED_COUNT ? Math.min(slotCount, DENSE_TRAIL_COUNT) : slotCount;
    raster.color = packColor(frame.color_scale ? "#8794a1" : color);
    for (let slot = population * slotCount; slot < population * slotCount + shownCount; slot++) {
      trails.trace(camera, slot, this.trailSeconds * camera.scene.rate, this.drawTrailLine);
    }
  }

  /** @type {import("./trails.js").LineCallback} */
  drawTrailLine = (x0, y0, x1, y1, opacity) => this.raster.drawLine(x0, y0, x1, y1, 215 * opacity);

  /**
   * Draw a ring around the inspected swimmer, and its trail in black.
   * @param {Camera} camera
   * @param {Swimmers} swimmers
   * @param {CanvasRenderingContext2D} context
   */
  drawSelection(camera, { frame, positions, radii, count, selectedIndex }, context) {
    Object.assign(context, { strokeStyle: TEXT_COLOR, lineWidth: 2 });
    const slot = frame.trails?.selected_slot;
    if (typeof slot === "number") {
      this.trails?.trace(
        camera,
        slot,
        2 * this.trailSeconds * camera.scene.rate,
        (x0, y0, x1, y1, opacity) => {
          context.globalAlpha = opacity;
          context.beginPath();
          context.moveTo(x0, y0);
          context.lineTo(x1, y1);
          context.stroke();
        },
      );
      context.globalAlpha = 1;
    }
    camera.locate(positions, selectedIndex, count);
    context.beginPath();
    context.arc(
      camera.x,
      camera.y,
      Math.max(12, (radii?.[selectedIndex] ?? 0) * camera.scale + 4),
      0,
      2 * Math.PI,
    );
    context.stroke();
  }
}

/**
 * Return the label and the width of a ruler with a round length.
 * @param {Camera} camera
 */
export function getRuler({ scale, scene }) {
  const length = roundDownToNiceNumber(MAX_RULER_PIXELS / scale);
  const unit = scene.length_unit || (length === 1 ? "length unit" : "length units");
  return { label: `${formatNumber(length)} ${unit}`, pixels: Math.round(length * scale) };
}
