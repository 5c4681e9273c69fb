// The inputs and the outputs of a neural policy at its latest decision, as numbers and bars.

import { createDiv, createElement, createSpan, setText, updateChildren } from "./dom.js";
import { formatNumber } from "./numbers.js";

/** @import { Network } from "./messages.js" */

export class NetworkPanel {
  element = createElement("div", "network", { hidden: true, ariaLabel: "Neural network" });
  /** @type {{ element: HTMLElement, value: HTMLElement, bar: HTMLElement }[]} Inputs, then outputs. */
  rows = [];

  /** @param {Network | null} network */
  update(network) {
    this.element.hidden = !network;
    if (!network) return;
    const { inputs, outputs, layer_sizes: layerSizes, chosen_output: chosenOutput } = network;
    const entries = [...inputs, ...outputs];
    const names = entries.map(([name]) => name);
    updateChildren(this.element, [names, layerSizes, chosenOutput === null], () => {
      this.rows = names.map(createRow);
      const elements = this.rows.map(({ element }) => element);
      const rule =
        chosenOutput === null ? "which are scaled to the action" : "of which the largest is chosen";
      return [
        createDiv("caption", `Inputs of its network (${layerSizes.join(" → ")}). Bars show them normalised.`),
        ...elements.slice(0, inputs.length),
        createDiv("caption", `Outputs, ${rule}`),
        ...elements.slice(inputs.length),
      ];
    });
    for (const [index, [, value, length]] of entries.entries()) {
      const row = this.rows[index];
      setText(row.value, formatNumber(value));
      row.bar.style.scale = `${length} 1`;
      row.element.classList.toggle("sw-current", index - inputs.length === chosenOutput);
    }
  }
}

/** @param {string} name */
function createRow(name) {
  const [value, bar] = [createSpan("unit-value"), createElement("i")];
  const element = createDiv("unit", createSpan("", name.replaceAll("_", " ")), value, createSpan("bar", bar));
  return { element, value, bar };
}
