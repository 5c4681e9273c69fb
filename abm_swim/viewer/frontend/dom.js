// Helpers for creating and updating elements. Text is always inserted as text, never as HTML.

export const TEXT_COLOR = "#1c2733";
export const MUTED_COLOR = "#5b6875";

/**
 * Create an element. Each class gets the prefix "sw-", because the page may be a notebook's.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} classes Separated by spaces.
 * @param {Partial<Omit<HTMLElementTagNameMap[Tag], "style">> & { style?: string }} properties
 * @param {...(Node | string | null)} children
 */
export function createElement(tag, classes = "", properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  if (classes) element.classList.add(...classes.split(" ").map((name) => `sw-${name}`));
  element.append(...children.filter((child) => child !== null));
  return /** @type {HTMLElementTagNameMap[Tag]} */ (element);
}

/** @type {(classes: string, ...children: (Node | string | null)[]) => HTMLDivElement} */
export const createDiv = (classes, ...children) => createElement("div", classes, {}, ...children);

/** @type {(classes: string, ...children: (Node | string | null)[]) => HTMLSpanElement} */
export const createSpan = (classes, ...children) => createElement("span", classes, {}, ...children);

/**
 * @param {string} label
 * @param {string} title
 * @param {(event: MouseEvent) => void} onclick
 */
export function createButton(label, title, onclick, classes = "") {
  return createElement("button", classes, { type: "button", title, onclick }, label);
}

/**
 * @param {string} label
 * @param {string} title
 * @param {(isChecked: boolean) => void} onChange
 */
export function createCheckbox(label, title, onChange) {
  const input = createElement("input", "", { type: "checkbox" });
  input.onchange = () => onChange(input.checked);
  return { input, element: createElement("label", "", { title }, input, label) };
}

/**
 * Create a hidden file input, which passes on the chosen files and then clears itself.
 * @param {Partial<Omit<HTMLInputElement, "style">>} properties
 * @param {(files: File[]) => void} onChoose
 */
export function createFileInput(properties, onChoose) {
  const input = createElement("input", "", { type: "file", hidden: true, ...properties });
  input.onchange = () => {
    const files = [...(input.files ?? [])];
    input.value = "";
    if (files.length) onChoose(files);
  };
  return input;
}

/** @param {string} color */
export function createSwatch(color) {
  return createElement("i", "swatch", { style: `background: ${color}` });
}

/**
 * Replace the options of a menu. It keeps its value if that is still an option.
 * @param {HTMLSelectElement} select
 * @param {string[]} values
 */
export function setOptions(select, values, selected = select.value) {
  select.replaceChildren(...values.map((value) => new Option(value, value, false, value === selected)));
}

/**
 * Set the text only if it differs, which avoids a layout.
 * @param {Element} element
 * @param {string} text
 */
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

/** @type {WeakMap<Element, string>} */
const contentKeys = new WeakMap();

/**
 * Replace the children of `element`, unless they were last built from equal `data`.
 * @param {Element} element
 * @param {unknown} data
 * @param {() => (Node | string)[]} createChildren
 */
export function updateChildren(element, data, createChildren) {
  const key = JSON.stringify(data ?? null);
  if (contentKeys.get(element) === key) return;
  contentKeys.set(element, key);
  element.replaceChildren(...createChildren());
}

/** @param {HTMLCanvasElement} canvas */
export function getContext(canvas) {
  return /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
}

/**
 * Resize and clear a canvas. Return its context, scaled to CSS pixels at the screen's resolution.
 * @param {HTMLCanvasElement} canvas
 * @param {number} width
 * @param {number} height
 */
export function clearCanvas(canvas, width, height) {
  const ratio = Math.min(window.devicePixelRatio || 1, 2);
  const size = { width: Math.round(width * ratio), height: Math.round(height * ratio) };
  if (canvas.width !== size.width || canvas.height !== size.height) Object.assign(canvas, size);
  const context = getContext(canvas);
  context.setTransform(ratio, 0, 0, ratio, 0, 0);
  context.clearRect(0, 0, width, height);
  return context;
}

/**
 * @param {string} fileName
 * @param {Blob} blob
 */
export function downloadBlob(fileName, blob) {
  const href = URL.createObjectURL(blob);
  createElement("a", "", { href, download: fileName }).click();
  setTimeout(() => URL.revokeObjectURL(href), 10_000);
}
