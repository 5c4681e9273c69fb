// A Q-table, shaded by how far each action is behind the best one of its state.

import { createDiv, createElement, createSpan, setText, updateChildren } from "./dom.js";
import { clamp, formatNumber } from "./numbers.js";

/** @import { Table } from "./messages.js" */

const MAX_NUMBERED_COLUMNS = 6; // a wider table shows its numbers only as tooltips
const MAX_COLUMN_LABEL_COUNT = 14;
const MAX_ROW_LABEL_LENGTH = 22; // with longer labels, all quantities but the last head a section

export class QTable {
  caption = createDiv("caption");
  element = createElement("div", "q-table", { tabIndex: 0, ariaLabel: "Q-table" });
  /** @type {HTMLTableRowElement[]} */
  rows = [];
  /** @type {string[]} The values that each row shows, to skip unchanged rows. */
  rowKeys = [];
  /** @type {HTMLTableRowElement | undefined} */
  currentRow;

  /**
   * @param {Table | { error: string }} table
   * @param {number} currentState
   */
  update(table, currentState) {
    if ("error" in table) {
      setText(this.caption, "");
      return updateChildren(this.element, table, () => [createDiv("hint", table.error)]);
    }
    const { states, actions, values, first_state: first, state_count: stateCount } = table;
    updateChildren(this.element, [states, actions, first], () => [this.createTable(table)]);
    const page = `states ${first + 1} to ${first + values.length} of ${stateCount}`;
    setText(this.caption, `Its Q-table: ${stateCount > values.length ? page : "darkest is best in its row"}`);
    this.fillCells(table);
    this.highlightRow(this.rows[currentState - first]);
  }

  /** @param {Table} table */
  createTable({ states, actions, values, first_state: first }) {
    /** @param {string} text */
    const createHeader = (text, colSpan = 1) => createElement("th", "", { colSpan }, createSpan("", text));
    const binNames = values.map((_, row) => getBinNames(states, first + row));
    const quantities = states.map(([name]) => name.replaceAll("_", " "));
    const hasSections = binNames.some((names) => names.join(", ").length > MAX_ROW_LABEL_LENGTH);
    const sectionDepth = hasSections ? states.length - 1 : 0;
    /** @type {(names: string[], cells: HTMLElement[]) => HTMLTableRowElement} */
    const createRow = (names, cells) =>
      createElement("tr", "", {}, createHeader(names.slice(sectionDepth).join(", ")), ...cells);
    this.rows = binNames.map((names) =>
      createRow(
        names,
        actions.map(() => createElement("td")),
      ),
    );
    this.rowKeys = [];
    const titles = binNames.map((names) =>
      names
        .slice(0, sectionDepth)
        .map((bin, index) => `${quantities[index]}: ${bin}`)
        .join(" · "),
    );
    const body = this.rows.flatMap((row, index) => {
      if (!titles[index] || titles[index] === titles[index - 1]) return [row];
      return [createElement("tr", "section", {}, createHeader(titles[index], actions.length + 1)), row];
    });
    const labelStride = Math.ceil(actions.length / MAX_COLUMN_LABEL_COUNT);
    const head = createRow(
      quantities,
      actions.map((name, index) => createHeader(index % labelStride ? "" : name)),
    );
    const className = actions.length > MAX_NUMBERED_COLUMNS ? "dense" : "";
    return createElement(
      "table",
      className,
      {},
      createElement("thead", "", {}, head),
      createElement("tbody", "", {}, ...body),
    );
  }

  /** @param {Table} table */
  fillCells({ actions, values }) {
    const allValues = values.flat();
    const maxMagnitude = Math.max(...allValues.map(Math.abs));
    const hasNegative = allValues.some((value) => value < 0);
    const digitCount = 3 - Number(actions.length > 4) - Number(actions.length > 3 && hasNegative);
    const decimalCount = clamp(digitCount - Math.floor(Math.log10(maxMagnitude || 1e9)), 0, digitCount);
    const isFixedPoint = maxMagnitude === 0 || (maxMagnitude > 10 ** (1 - digitCount) && maxMagnitude < 1e5);
    for (const [rowIndex, row] of values.entries()) {
      const key = `${decimalCount} ${isFixedPoint} ${row}`;
      if (this.rowKeys[rowIndex] === key) continue;
      this.rowKeys[rowIndex] = key;
      const [best, worst] = [Math.max(...row), Math.min(...row)];
      for (const [column, value] of row.entries()) {
        const cell = this.rows[rowIndex].cells[column + 1];
        const shade = best > worst ? ((value - worst) / (best - worst)) ** 2 : 0;
        const text = isFixedPoint ? value.toFixed(decimalCount).replace("-", "−") : formatNumber(value, 1);
        setText(cell, actions.length > MAX_NUMBERED_COLUMNS ? "" : text);
        cell.title = `${actions[column]}: ${value}`;
        cell.style.background = `rgba(0, 98, 158, ${(0.05 + 0.9 * shade).toFixed(2)})`;
        cell.className = (shade > 0.55 ? "sw-dark" : "") + (shade === 1 ? " sw-best" : "");
      }
    }
  }

  /** @param {HTMLTableRowElement | undefined} row */
  highlightRow(row) {
    const { element } = this;
    if (row === this.currentRow) return;
    this.currentRow?.classList.remove("sw-current");
    this.currentRow = row;
    row?.classList.add("sw-current");
    if (!row || element.matches(":hover, :focus")) return; // the user may be scrolling
    const offset = row.getBoundingClientRect().top - element.getBoundingClientRect().top;
    const isHidden =
      offset < (element.querySelector("thead")?.clientHeight ?? 0) || offset > element.clientHeight - 16;
    if (isHidden) element.scrollTop += offset - element.clientHeight / 2;
  }
}

/**
 * Return the name of each quantity's bin in a state. The last quantity varies fastest.
 * @param {Table["states"]} states
 * @param {number} state
 */
function getBinNames(states, state) {
  let remainder = state;
  const names = [];
  for (const [, bins] of states.toReversed()) {
    names.unshift(bins[remainder % bins.length]);
    remainder = Math.floor(remainder / bins.length);
  }
  return names;
}
