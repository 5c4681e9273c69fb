// The key below the picture: the groups with their live counts, and the meaning of each symbol.

import { createDiv, createElement, createSpan, createSwatch, setText, updateChildren } from "./dom.js";
import { formatCount, formatNumber } from "./numbers.js";

/** @import { Background, ColorScale, Details, Frame, Scene } from "./messages.js" */

/** @type {Record<string, [symbol: string, text: string]>} */
const EDGE_SYMBOLS = {
  open: ["", "open edges: the fluid goes on beyond the picture"],
  periodic: ["periodic", "periodic edge"],
  absorbing: ["wall", "absorbing wall: it ends an episode"],
};

/** @param {number | string} tick */
export function formatTick(tick) {
  return typeof tick === "number" ? formatNumber(tick, 2) : tick;
}

/** @type {(count: number, noun: string) => string} */
const formatQuantity = (count, noun) => `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;

/** @param {ColorScale} scale */
export function createColorScale({ colors, labels, ticks = [] }) {
  if (labels)
    return createSpan(
      "symbols",
      ...labels.map((label, index) => createSpan("symbol", createSwatch(colors[index]), label)),
    );
  const ramp = createElement("div", "ramp", { style: `background: linear-gradient(to right, ${colors})` });
  return createDiv(
    "scale",
    ramp,
    createDiv("ticks", ...ticks.map((tick) => createSpan("", formatTick(tick)))),
  );
}

/**
 * Return the CSS class and the text of each symbol in the picture.
 * @param {Scene} scene
 * @param {Background | null} field
 */
function listSymbols({ target, solids, outlines, edges, dims, length_unit }, field) {
  const symbols = [["selection", "inspected swimmer"]];
  if (target[3]) symbols.push(["target", `target, radius ${formatNumber(target[3])} ${length_unit}`.trim()]);
  if (field?.has_gaps) symbols.push(["gap", "solid, or without data"]);
  else if (solids.length || outlines.length) symbols.push(["solid", "solid"]);
  if (field?.arrows)
    symbols.push(field.arrows.is_flow ? ["arrow", "flow velocity"] : ["field-arrow", field.arrows.name]);
  for (const edge of new Set(edges)) {
    const axes = edges.flatMap((other, axis) => (other === edge ? "xyz"[axis] : []));
    const [symbol, text] = EDGE_SYMBOLS[edge] ?? ["wall", `${edge} wall`];
    symbols.push([
      dims === 3 ? "outline" : symbol,
      axes.length < dims ? `${text} (${axes.join(", ")})` : text,
    ]);
  }
  if (field && dims === 3)
    symbols.push(["", `the field is shown in the plane y = ${formatNumber(field.slice_y)}`]);
  return symbols;
}

export class Key {
  groupList = createDiv("groups");
  colorScale = createDiv("swimmer-scale");
  symbolList = createDiv("symbols");
  element = createElement(
    "section",
    "key",
    { ariaLabel: "Key" },
    this.groupList,
    this.colorScale,
    this.symbolList,
  );
  /** @type {Map<string, { input: HTMLInputElement, counts: HTMLElement, description: HTMLElement }>} */
  groupRows = new Map();

  /**
   * @param {Set<string>} hiddenGroups The checkboxes change it.
   * @param {() => void} onVisibilityChange
   */
  constructor(hiddenGroups, onVisibilityChange) {
    this.hiddenGroups = hiddenGroups;
    this.onVisibilityChange = onVisibilityChange;
  }

  /**
   * @param {Scene | null} scene
   * @param {Background | null} field
   */
  showSymbols(scene, field) {
    this.element.hidden = !scene;
    const symbols = scene ? listSymbols(scene, field) : [];
    updateChildren(this.symbolList, symbols, () =>
      symbols.map(([name, text]) =>
        createSpan("symbol", name ? createElement("i", `icon-${name}`) : null, text),
      ),
    );
  }

  /**
   * @param {string} group
   * @param {string} color
   */
  createGroupRow(group, color) {
    const input = createElement("input", "", {
      type: "checkbox",
      ariaLabel: `Show ${group}`,
      style: `accent-color: ${color}`,
    });
    input.onchange = () => {
      if (input.checked) this.hiddenGroups.delete(group);
      else this.hiddenGroups.add(group);
      this.onVisibilityChange();
    };
    const [counts, description] = [createSpan("counts"), createSpan("description")];
    this.groupRows.set(group, { input, counts, description });
    const name = createElement("b", "", { style: `color: ${color}` }, group);
    return createDiv(
      "group",
      createElement("label", "", { title: "Show or hide this group" }, input, name),
      createSpan("", counts, description),
    );
  }

  /**
   * @param {Frame} frame
   * @param {Details} details
   * @param {Scene} scene
   * @param {string} colorQuantity
   */
  showFrame(frame, details, scene, colorQuantity) {
    const populations = frame.populations.map((population, index) => ({
      ...population,
      ...details.populations[index],
    }));
    const groups = Map.groupBy(populations, ({ group }) => group);
    const colors = [...groups].map(([group, [{ color }]]) => [group, color]);
    updateChildren(this.groupList, colors, () =>
      colors.map(([group, color]) => this.createGroupRow(group, color)),
    );
    for (const [group, members] of groups) {
      /** @param {"count" | "arrival_count" | "lost_count"} name */
      const sum = (name) => members.reduce((total, member) => total + member[name], 0);
      const counts = [formatQuantity(sum("count"), "swimmer")];
      if (scene.target[3] || sum("arrival_count"))
        counts.push(formatQuantity(sum("arrival_count"), "arrival"));
      if (sum("lost_count")) counts.push(`${formatCount(sum("lost_count"))} lost or removed`);
      const row = this.groupRows.get(group);
      if (!row) continue;
      row.input.checked = !this.hiddenGroups.has(group);
      setText(row.counts, counts.join(", "));
      setText(row.description, [...new Set(members.map(({ description }) => description))].join(" "));
    }
    const scale = frame.color_scale;
    updateChildren(this.colorScale, [colorQuantity, scale?.labels, scale?.ticks?.map(formatTick)], () =>
      scale ? [createElement("b", "", {}, colorQuantity), createColorScale(scale)] : [],
    );
  }
}
