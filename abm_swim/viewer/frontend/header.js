// The header, with the scenario menu and the dialog that describes the scenario and the controls.

import { createButton, createDiv, createElement, createSpan, setText, updateChildren } from "./dom.js";

/** @import { Command, Setup } from "./messages.js" */

const CONTROLS = [
  ["Click, or N and P", "Inspect a swimmer; the next or the previous one"],
  ["Drag, or arrow keys", "Pan; in 3D, rotate, and pan with Shift. Arrow keys need the focus on the picture"],
  ["Wheel, or + and −", "Zoom"],
  ["F", "Show the box and every swimmer"],
  ["Space", "Play or pause"],
  ["Full stop", "Take one step"],
  ["Tab", "Move through all controls"],
  ["?", "Open this dialog"],
];

export class Header {
  scenarioMenu = createElement("select", "scenario-menu", { ariaLabel: "Scenario", hidden: true });
  summary = createSpan("summary");
  description = createDiv("scenario-description");

  /**
   * @param {(command: Command) => void} sendCommand
   * @param {() => void} toggleParameters
   * @param {() => void} toggleFullScreen
   */
  constructor(sendCommand, toggleParameters, toggleFullScreen) {
    this.scenarioMenu.onchange = () =>
      sendCommand({ command: "open_scenario", key: this.scenarioMenu.value });
    const controlList = CONTROLS.flatMap(([input, effect]) => [
      createElement("dt", "", {}, input),
      createElement("dd", "", {}, effect),
    ]);
    this.dialog = createElement("dialog", "", { ariaLabel: "About" });
    this.dialog.append(
      createButton("Close", "Close this dialog (Escape)", () => this.dialog.close(), "small"),
      this.description,
      createElement("h3", "", {}, "Mouse and keyboard"),
      createElement("dl", "", {}, ...controlList),
    );
    this.parameterButton = createButton(
      "Parameters",
      "Hide or show the parameters",
      toggleParameters,
      "small",
    );
    const buttons = createDiv(
      "row",
      createButton(
        "About",
        "The scenario's description, and the controls (?)",
        () => this.dialog.showModal(),
        "small",
      ),
      this.parameterButton,
      createButton("Full screen", "Fill the screen", toggleFullScreen, "small full-screen"),
    );
    this.element = createElement(
      "header",
      "",
      {},
      createElement("b", "brand", {}, "abm_swim"),
      this.scenarioMenu,
      this.summary,
      buttons,
    );
  }

  /** @param {Setup} setup */
  update({ scenario, scenarios = [], description = "", data_note = "" }) {
    updateChildren(this.scenarioMenu, scenarios, () =>
      scenarios.map(([key, title]) => new Option(title, key)),
    );
    Object.assign(this.scenarioMenu, { value: scenario, hidden: !scenario });
    this.parameterButton.hidden = !scenario;
    const [summary, ...paragraphs] = description.split(/\n\s*\n/);
    setText(this.summary, summary);
    if (data_note) this.summary.append(" ", createElement("mark", "", {}, data_note));
    // A paragraph with indented or listed lines keeps its line breaks.
    const elements = paragraphs.map((text) =>
      createElement("p", /^(\s|- )/m.test(text) ? "preformatted" : "", {}, text),
    );
    this.description.replaceChildren(createElement("h3", "", {}, summary), ...elements);
  }
}
