// Pointer and keyboard control of the picture.

import { clamp } from "./numbers.js";

/** @import { Viewport } from "./viewport.js" */

const MAX_CLICK_PIXELS = 4; // a longer movement is a drag
const KEY_DRAG_PIXELS = 30;
const KEY_ZOOM_FACTOR = 1.25;
/** @type {Record<string, number[]>} */
const ARROW_KEYS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

/**
 * @param {Viewport} viewport
 * @param {number} dx
 * @param {number} dy
 * @param {boolean} isShiftDown
 */
function applyDrag(viewport, dx, dy, isShiftDown) {
  viewport.changeCamera((camera) => {
    if (camera.scene.dims === 3 && !isShiftDown) camera.rotate(dx, dy);
    else camera.pan(dx, dy);
  });
}

/**
 * @param {HTMLElement} element
 * @param {Viewport} viewport
 */
export function addNavigation(element, viewport) {
  /** @type {PointerEvent | null} */
  let lastEvent = null;
  let isDragging = false;
  element.onpointerdown = (event) => {
    element.setPointerCapture(event.pointerId);
    [lastEvent, isDragging] = [event, false];
  };
  element.onpointermove = (event) => {
    if (!lastEvent || event.pointerId !== lastEvent.pointerId) return;
    const [dx, dy] = [event.clientX - lastEvent.clientX, event.clientY - lastEvent.clientY];
    isDragging ||= Math.hypot(dx, dy) >= MAX_CLICK_PIXELS;
    if (!isDragging) return;
    lastEvent = event;
    applyDrag(viewport, dx, dy, event.shiftKey);
  };
  element.onpointerup = (event) => {
    if (lastEvent && !isDragging) viewport.selectAt(event.offsetX, event.offsetY);
    lastEvent = null;
  };
  element.onpointercancel = () => {
    lastEvent = null;
  };
  element.onwheel = (event) => {
    event.preventDefault();
    const factor = Math.exp(-clamp(event.deltaY, -100, 100) / 400);
    viewport.changeCamera((camera) => camera.zoomAt(factor, event.offsetX, event.offsetY));
  };
  element.onkeydown = (event) => {
    const direction = ARROW_KEYS[event.key];
    if (!direction || event.altKey || event.metaKey) return;
    event.preventDefault();
    applyDrag(viewport, KEY_DRAG_PIXELS * direction[0], KEY_DRAG_PIXELS * direction[1], event.shiftKey);
  };
}

/**
 * Return the actions on the picture that work wherever the focus is, by key.
 * @param {Viewport} viewport
 * @returns {Record<string, () => void>}
 */
export function getViewShortcuts(viewport) {
  const zoomIn = () => viewport.changeCamera((camera) => camera.zoomAt(KEY_ZOOM_FACTOR));
  return {
    "+": zoomIn,
    "=": zoomIn,
    "-": () => viewport.changeCamera((camera) => camera.zoomAt(1 / KEY_ZOOM_FACTOR)),
    f: () => viewport.fit(),
    n: () => viewport.selectAdjacent(1),
    p: () => viewport.selectAdjacent(-1),
  };
}
