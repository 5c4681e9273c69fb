// The form for a scenario's parameters. Python validates every value; sliders only suggest some.

import {
  createButton,
  createDiv,
  createElement,
  createFileInput,
  createSpan,
  setText,
  updateChildren,
} from "./dom.js";
import { clamp, formatCount } from "./numbers.js";

/** @import { Command, Control, Setup } from "./messages.js" */

class ParameterControl {
  /** The value that Python last reported. */
  value = "";
  /** @type {HTMLInputElement | null} */
  slider = null;

  /**
   * @param {Control} control
   * @param {(text: string) => void} onChange
   * @param {(files: File[]) => void} onChooseFiles
   * @param {number} maxUploadBytes
   */
  constructor(control, onChange, onChooseFiles, maxUploadBytes) {
    const { kind, unit, range, slider, is_locked: isLocked } = control;
    const label = control.name.replaceAll("_", " ");
    const input =
      kind === "choice"
        ? createElement("select", "", {}, ...control.choices.map((choice) => new Option(choice, choice)))
        : createElement("input", "", { type: kind === "bool" ? "checkbox" : "text", spellcheck: false });
    Object.assign(input, { ariaLabel: label, disabled: isLocked });
    input.onchange = () => onChange(kind === "bool" && "checked" in input ? `${input.checked}` : input.value);
    this.input = input;
    this.toSliderValue = slider?.is_logarithmic ? Math.log : Number;
    if (slider) {
      const [min, max] = [slider.low, slider.high].map((value) => this.toSliderValue(value));
      const bounds = { min: `${min}`, max: `${max}`, step: `${(max - min) / 100}` };
      const element = createElement("input", "", { type: "range", ariaLabel: `${label} slider`, ...bounds });
      element.oninput = () => {
        const exact = slider.is_logarithmic
          ? Math.exp(element.valueAsNumber)
          : Number(element.valueAsNumber.toFixed(12));
        const value = clamp(Number(exact.toPrecision(2)), slider.low, slider.high);
        const integer = clamp(Math.round(value), Math.ceil(slider.low), Math.floor(slider.high));
        input.value = `${kind === "int" ? integer : Number(value.toPrecision(6))}`;
      };
      element.onchange = input.onchange;
      this.slider = element;
    }
    const row = createDiv(
      "row",
      createElement("b", "", {}, label),
      unit ? createSpan("hint", unit) : null,
      input,
    );
    const note = isLocked
      ? " (set on the command line)"
      : range && ` (${range.replace(/([≥≤<>]) /g, "$1\u00a0")})`;
    this.element = createDiv(
      `control kind-${kind}`,
      row,
      this.slider,
      createDiv("hint", control.description + note),
    );
    if (control.is_file && !isLocked) {
      const fileInput = createFileInput({ multiple: true, ariaLabel: `${label} files` }, onChooseFiles);
      const button = createButton(
        "Choose files",
        `Upload ${label} from this computer`,
        () => fileInput.click(),
        "small",
      );
      row.after(createDiv("row", button, createSpan("hint", `up to ${maxUploadBytes / 1e6} MB`), fileInput));
    }
  }

  /** @param {Control} control */
  update({ value, placeholder, is_pending: isPending, slider }) {
    const { input } = this;
    const isBeingEdited = input === document.activeElement && this.value === value;
    this.value = value;
    input.ariaInvalid = `${isPending}`;
    if (input instanceof HTMLSelectElement) {
      if (input.options[0].value === "") setText(input.options[0], placeholder);
      input.value = value;
    } else {
      Object.assign(input, { placeholder, checked: value === "true" });
      if (!isBeingEdited) input.value = value;
    }
    if (this.slider && slider)
      this.slider.value = `${this.toSliderValue(Number(value) || Math.max(0, slider.low))}`;
  }
}

export class ParameterPanel {
  /** @type {Map<string, ParameterControl>} */
  controls = new Map();
  list = createDiv("controls");
  limitNote = createDiv("hint");
  command = createDiv("command");

  /**
   * @param {(command: Command) => void} sendCommand
   * @param {(files: File[], maxBytes: number, command: Command) => void} uploadFiles
   */
  constructor(sendCommand, uploadFiles) {
    this.sendCommand = sendCommand;
    this.uploadFiles = uploadFiles;
    const copyButton = createButton("Copy", "Copy the command", () => this.copyCommand(), "small");
    const footer = createDiv(
      "footer",
      createDiv("row", createElement("h3", "", {}, "Run this in a terminal"), copyButton),
      this.command,
    );
    const body = createDiv("scroll", createElement("h3", "", {}, "Parameters"), this.list, this.limitNote);
    this.element = createElement("aside", "parameters", { hidden: true }, body, footer);
  }

  copyCommand() {
    getSelection()?.selectAllChildren(this.command); // which also serves if the clipboard is denied
    navigator.clipboard?.writeText(this.command.textContent).catch(() => {});
  }

  /**
   * Controls are recreated only when their definitions change, so that one in use keeps the focus.
   * @param {Setup} setup
   */
  update({ scenario, controls = [], command = "", max_swimmer_count, max_upload_bytes }) {
    this.element.hidden = !scenario;
    const definitions = controls.map((control) => ({
      ...control,
      value: "",
      placeholder: "",
      is_pending: false,
    }));
    updateChildren(this.list, definitions, () => {
      this.controls.clear();
      // The seed is inherited, which puts it first, but it matters least.
      return controls
        .toSorted((a, b) => Number(a.name === "seed") - Number(b.name === "seed"))
        .map((control) => {
          const { name } = control;
          const created = new ParameterControl(
            control,
            (text) => this.sendCommand({ command: "set_parameter", name, text }),
            (files) => this.uploadFiles(files, max_upload_bytes, { command: "set_file", name }),
            max_upload_bytes,
          );
          this.controls.set(name, created);
          return created.element;
        });
    });
    for (const control of controls) this.controls.get(control.name)?.update(control);
    const [program, ...options] = command.split(/ (?=--)/); // a line must not break within an option
    this.command.replaceChildren(program, ...options.flatMap((option) => [" ", createSpan("", option)]));
    setText(
      this.limitNote,
      `A change starts again, untrained. The page takes up to ${formatCount(max_swimmer_count)} swimmers in all.`,
    );
  }
}
