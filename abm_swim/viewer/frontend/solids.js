// The solids of a scene: balls, and the outlines of polygons and images.

/** @import { Camera } from "./camera.js" */

const STYLE = { fillStyle: "#a9afb6", strokeStyle: "#5f6b78" };
const MAX_IMAGE_COUNT = 400; // periodic images of one solid; beyond it, only the original is drawn
const MAX_PRISM_EDGE_COUNT = 8; // edges along z for each ring

/**
 * Draw every solid. In 3D, an outline is a wireframe prism along z.
 * @param {CanvasRenderingContext2D} context
 * @param {Camera} camera
 */
export function drawSolids(context, camera) {
  const { dims, solids, outlines } = camera.scene;
  context.save();
  Object.assign(context, STYLE, { lineWidth: 1 });
  if (dims === 2) clipToField(context, camera);
  for (const [x, y, z, radius] of solids) {
    const path = new Path2D();
    path.arc(...camera.project([x, y, z]), radius * camera.scale, 0, 2 * Math.PI);
    const corners = [-radius, radius].map((offset) => [x + offset, y + offset]);
    fillImages(context, camera, path, corners);
  }
  for (const rings of outlines) {
    const path = new Path2D();
    const lines = dims === 2 ? rings : rings.flatMap((ring) => buildPrism(ring, camera));
    for (const [first, ...others] of lines) {
      path.moveTo(...camera.project(first));
      for (const point of others) path.lineTo(...camera.project(point));
    }
    if (dims === 2) fillImages(context, camera, path, rings.flat());
    else context.stroke(path);
  }
  context.restore();
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {Camera} camera
 */
function clipToField(context, camera) {
  const [[left, right], [bottom, top]] = [0, 1].map((axis) => camera.getFieldRange(axis));
  const [[x0, y0], [x1, y1]] = [camera.project([left, top]), camera.project([right, bottom])];
  context.beginPath();
  context.rect(x0, y0, x1 - x0, y1 - y0);
  context.clip();
}

/**
 * Fill a path, and in 2D each of its periodic images that is in view.
 * @param {CanvasRenderingContext2D} context
 * @param {Camera} camera
 * @param {Path2D} path In pixels.
 * @param {number[][]} points In model coordinates; their bounding box contains the solid.
 */
function fillImages(context, camera, path, points) {
  let [columns, rows] = [0, 1].map((axis) => listImageShifts(camera, points, axis));
  if (columns.length * rows.length > MAX_IMAGE_COUNT) [columns, rows] = [[0], [0]];
  for (const dx of columns) {
    for (const dy of rows) {
      context.save();
      context.translate(dx * camera.scale, -dy * camera.scale);
      context.fill(path, "evenodd");
      context.stroke(path);
      context.restore();
    }
  }
}

/**
 * Return the multiples of the period along `axis` that shift `points` into view.
 * @param {Camera} camera
 * @param {number[][]} points
 * @param {number} axis
 */
function listImageShifts(camera, points, axis) {
  const { dims, edges, low, high } = camera.scene;
  if (dims === 3 || edges[axis] !== "periodic") return [0];
  const period = high[axis] - low[axis];
  const [viewMin, viewMax] = camera.getFieldRange(axis);
  const min = points.reduce((value, point) => Math.min(value, point[axis]), Infinity);
  const max = points.reduce((value, point) => Math.max(value, point[axis]), -Infinity);
  const first = Math.floor((viewMin - max) / period) + 1;
  const length = Math.min(Math.ceil((viewMax - min) / period) - first, MAX_IMAGE_COUNT + 1);
  return Array.from({ length }, (_, index) => (first + index) * period);
}

/**
 * Return the polylines of both ends of a prism, and of some of its edges along z.
 * @param {number[][]} ring
 * @param {Camera} camera
 */
function buildPrism(ring, { scene: { low, high } }) {
  const heights = [low[2], high[2]];
  const stride = Math.ceil((ring.length - 1) / MAX_PRISM_EDGE_COUNT);
  const vertices = ring.filter((_, index) => index % stride === 0);
  return [
    ...heights.map((z) => ring.map(([x, y]) => [x, y, z])),
    ...vertices.map(([x, y]) => heights.map((z) => [x, y, z])),
  ];
}
