// The controls for playback and for the view, below the picture.

import {
  createButton,
  createCheckbox,
  createDiv,
  createElement,
  createSpan,
  setOptions,
  setText,
} from "./dom.js";
import { clamp, formatNumber } from "./numbers.js";
import { saveSnapshot } from "./snapshot.js";

/** @import { App } from "./app.js" */
/** @import { Frame, Scene, Setup, Texts } from "./messages.js" */

/**
 * @param {string} label
 * @param {number} min
 * @param {number} max
 * @param {number} value
 */
function createSlider(label, min, max, value) {
  return createElement("input", "", {
    type: "range",
    ariaLabel: label,
    min: `${min}`,
    max: `${max}`,
    defaultValue: `${value}`,
  });
}

/** @type {(...children: (Node | string)[]) => HTMLLabelElement} */
const createLabel = (...children) => createElement("label", "", {}, ...children);

export class Toolbar {
  speedSlider = createSlider("Speed", -3, 6, 0);
  trailSlider = createSlider("Trails", 0, 10, 5);
  speedText = createSpan("speed-factor", "×1");
  layerMenu = createElement("select", "", { ariaLabel: "Field" });
  layerLabel = createLabel("Field", this.layerMenu);
  colorMenu = createElement("select", "", { ariaLabel: "Colour" });
  clock = createSpan("clock");
  slowMotionNote = createSpan("hint slow-motion");
  /** @type {{ time: number, wallTime: number } | null} */
  lastReading = null;
  title = "swimmers";

  /** @param {App} app */
  constructor(app) {
    const { viewport } = app;
    this.app = app;
    this.playButton = createButton(
      "Play",
      "Play or pause (space)",
      () => app.setPlaying(!app.isPlaying),
      "primary",
    );
    this.stepButton = createButton("Step", "Take one step of the model (.)", () => app.takeStep());
    this.unfold = createCheckbox("Unfold", "Follow swimmers out of the periodic box", () =>
      this.applyViewSettings(),
    );
    for (const input of [this.speedSlider, this.trailSlider, this.layerMenu, this.colorMenu]) {
      input.oninput = () => this.applyViewSettings();
    }
    const save = () => saveSnapshot(viewport, this.title, this.clock.textContent, this.colorMenu.value);
    this.element = createDiv(
      "toolbar",
      createDiv(
        "row",
        this.playButton,
        this.stepButton,
        createButton("Restart", "Start the swimmers anew, keeping what they have learnt", () =>
          app.sendCommand({ command: "restart" }),
        ),
        createButton("Reset", "Read the scenario again, and start untrained", () =>
          app.sendCommand({ command: "reset" }),
        ),
        createButton("Fit", "Show the box and every swimmer (f)", () => viewport.fit()),
        createButton("Save picture", "Download the picture as a PNG file", save),
        this.clock,
      ),
      createDiv(
        "row",
        createLabel("Speed", this.speedSlider, this.speedText),
        createLabel("Trails", this.trailSlider),
        createLabel("Colour", this.colorMenu),
        this.layerLabel,
        this.unfold.element,
        this.slowMotionNote,
      ),
    );
  }

  get speed() {
    return 2 ** this.speedSlider.valueAsNumber;
  }

  /** Apply the values of the controls to the picture and the URL. */
  applyViewSettings() {
    const { viewport } = this.app;
    setText(this.speedText, this.speed < 1 ? `×1/${1 / this.speed}` : `×${this.speed}`);
    viewport.trailSeconds = 0.06 * this.trailSlider.valueAsNumber ** 2;
    if (viewport.camera && viewport.camera.isUnfolded !== this.unfold.input.checked) {
      viewport.camera.isUnfolded = this.unfold.input.checked;
      viewport.fit();
    }
    viewport.changeCamera(() => {});
    this.app.updateLink();
  }

  /** Return the settings that differ from their defaults. */
  getViewSettings() {
    /** @type {Texts} */
    const settings = {};
    const { hiddenGroups } = this.app.viewport;
    if (this.speedSlider.value !== this.speedSlider.defaultValue) settings.speed = `${this.speed}`;
    if (this.trailSlider.value !== this.trailSlider.defaultValue) settings.trails = this.trailSlider.value;
    if (this.colorMenu.selectedIndex > 0) settings.colour = this.colorMenu.value;
    if (this.layerMenu.selectedIndex > 0) settings.field = this.layerMenu.value;
    if (this.unfold.input.checked) settings.unfold = "true";
    if (hiddenGroups.size) settings.hidden = [...hiddenGroups].join("|");
    return settings;
  }

  /**
   * Adapt the controls to a scene. The controls themselves reject invalid settings.
   * @param {Setup} setup
   * @param {Texts} settings As from `getViewSettings`.
   */
  update({ scene, scenario }, settings) {
    const { hiddenGroups } = this.app.viewport;
    this.title = scenario?.replace(/\.py$/, "") ?? "swimmers";
    this.speedSlider.value = `${Math.log2(Number(settings.speed) || 1) || 0}`;
    this.trailSlider.value = settings.trails ?? this.trailSlider.defaultValue;
    setOptions(this.colorMenu, scene?.color_options ?? [], settings.colour ?? "");
    setOptions(this.layerMenu, scene?.layers ?? [], settings.field ?? "");
    this.layerLabel.hidden = this.layerMenu.length < 2;
    this.unfold.element.hidden = !scene?.edges.includes("periodic");
    this.unfold.input.checked = !this.unfold.element.hidden && settings.unfold === "true";
    hiddenGroups.clear();
    for (const group of settings.hidden?.split("|") ?? []) hiddenGroups.add(group);
    this.applyViewSettings();
  }

  /**
   * Show the model time, and the real speed if the model cannot keep up.
   * @param {Frame} frame
   * @param {Scene} scene
   */
  showTime({ time, progress, is_slowed: isSlowed }, { rate, dt, time_unit }) {
    const { isPlaying } = this.app;
    const wallTime = performance.now() / 1000;
    const previous = this.lastReading;
    const actualRate = previous ? (time - previous.time) / (wallTime - previous.wallTime) : 0;
    const showsSlowMotion = isPlaying && isSlowed && actualRate > 0;
    setText(this.slowMotionNote, showsSlowMotion ? `runs at ×${formatNumber(actualRate / rate, 1)}` : "");
    this.lastReading = { time, wallTime };
    this.stepButton.disabled = Boolean(progress);
    const resolution = isPlaying ? (showsSlowMotion ? actualRate : rate) / 10 : Math.min(rate / 100, dt / 2);
    const decimalCount = clamp(-Math.floor(Math.log10(resolution)), 0, 9);
    if (!progress) setText(this.clock, `t = ${time.toFixed(decimalCount)} ${time_unit}`.trim());
  }
}
