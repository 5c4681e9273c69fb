// The page as a whole: it assembles the panels, and passes each reply to them.

import { Connection } from "./connection.js";
import { createDiv, createElement, downloadBlob, setText } from "./dom.js";
import { Header } from "./header.js";
import { Inspector } from "./inspector.js";
import { Key } from "./key.js";
import { readLink, writeLink } from "./link.js";
import { MessageBar } from "./message.js";
import { ParameterPanel } from "./parameters.js";
import { FrameRequester } from "./requests.js";
import { addShortcuts } from "./shortcuts.js";
import { Toolbar } from "./toolbar.js";
import { TrainingPanel } from "./training.js";
import { Viewport } from "./viewport.js";

/** @import { Buffers, Command, Frame, Reply, Setup, Texts, WidgetModel } from "./messages.js" */

const BUSY_DELAY_MS = 700; // before the page says that it is waiting

export class App {
  isPlaying = false;
  hasUndrawnFrame = false;
  frameCount = 0;
  noticeCount = 0;
  message = new MessageBar();
  /** @type {FrameRequester} */
  requester = new FrameRequester(this);
  /** @type {Setup | null} */
  setup = null;
  /** @type {Texts | null} The view settings of a link whose scenario is being opened. */
  linkedViewSettings = null;
  abortController = new AbortController();

  /** @param {WidgetModel} model */
  constructor(model) {
    this.isWholePage = model.get("whole_page");
    this.connection = new Connection(model, (reply, buffers) => this.handleReply(reply, buffers));
    const sendCommand = this.sendCommand.bind(this);
    /** @type {Viewport} */
    this.viewport = new Viewport(
      (id) => sendCommand({ command: "select_swimmer", swimmer_id: id }),
      () => {
        this.requester.needsFrame = true;
      },
    );
    this.key = new Key(this.viewport.hiddenGroups, () => this.toolbar.applyViewSettings());
    /** @type {Toolbar} */
    this.toolbar = new Toolbar(this);
    /** @type {TrainingPanel} */
    this.training = new TrainingPanel(this);
    this.inspector = new Inspector();
    this.parameters = new ParameterPanel(sendCommand, this.uploadFiles.bind(this));
    this.header = new Header(
      sendCommand,
      () => this.element.classList.toggle("sw-toggled-parameters"),
      () => (document.fullscreenElement ? document.exitFullscreen() : this.element.requestFullscreen()),
    );
    this.status = createDiv("overlay status");
    this.viewport.element.append(this.status);
    const layout = createDiv(
      "layout",
      this.header.element,
      this.parameters.element,
      createElement(
        "main",
        "",
        {},
        this.message.element,
        this.viewport.element,
        this.key.element,
        this.toolbar.element,
      ),
      createElement("aside", "side-panel", {}, this.training.element, this.inspector.element),
    );
    /** @type {HTMLElement} */
    this.element = createElement(
      "div",
      this.isWholePage ? "viewer whole-page" : "viewer",
      { tabIndex: -1 },
      layout,
      this.header.dialog,
    );
    const { signal } = this.abortController;
    addShortcuts(this, signal);
    if (this.isWholePage) {
      window.addEventListener("hashchange", () => this.restoreLink(), { signal });
      this.restoreLink();
    }
    this.animationId = requestAnimationFrame(() => this.animate());
  }

  dispose() {
    cancelAnimationFrame(this.animationId);
    this.abortController.abort();
    this.connection.dispose();
    this.viewport.resizeObserver.disconnect();
  }

  restoreLink() {
    const link = readLink();
    if (!link) return;
    this.linkedViewSettings = link.viewSettings;
    this.connection.enqueue(link.command);
  }

  updateLink() {
    if (this.isWholePage && this.setup && !this.linkedViewSettings)
      writeLink(this.setup, this.toolbar.getViewSettings());
  }

  /** @param {boolean} isPlaying */
  setPlaying(isPlaying) {
    this.isPlaying = isPlaying;
    this.requester.resetClock();
    setText(this.toolbar.playButton, isPlaying ? "Pause" : "Play");
  }

  takeStep() {
    if (this.training.progress) return;
    this.setPlaying(false);
    this.sendCommand({ command: "step" });
  }

  /** @param {Command} command */
  sendCommand(command) {
    this.connection.enqueue(command);
    if (command.command !== "select_swimmer") this.message.showText("");
    this.requester.requestFrame();
  }

  /**
   * @param {File[]} files
   * @param {number} maxBytes
   * @param {Command} command The command that uses the files.
   */
  async uploadFiles(files, maxBytes, command) {
    const subject = files.length > 1 ? `These ${files.length} files exceed` : `${files[0].name} exceeds`;
    const isTooLarge = files.reduce((sum, { size }) => sum + size, 0) > maxBytes;
    this.message.showText(isTooLarge ? `${subject} the page's limit of ${maxBytes / 1e6} MB.` : "");
    if (!isTooLarge)
      await this.connection.enqueueUpload(files, command).catch((error) => this.message.showText(`${error}`));
  }

  /**
   * @param {Reply} reply
   * @param {Buffers} buffers
   */
  handleReply({ setup, frame, background, download, error, notes, is_halted: isHalted }, buffers) {
    if (setup) this.applySetup(setup);
    if (frame) this.showFrame(frame, buffers);
    if (background) {
      this.viewport.setField(background, buffers);
      this.key.showSymbols(this.setup?.scene ?? null, background);
    }
    if (download) downloadBlob(download.name, new Blob([download.text], { type: "application/json" }));
    if (error || notes.length) this.message.showText([error ?? [], notes].flat().join("\n"), Boolean(error));
    if (isHalted) {
      this.setPlaying(false);
      this.training.setProgress(null);
      this.requester.needsFrame = false;
    }
    this.requester.requestFrame();
  }

  /** @param {Setup} setup */
  applySetup(setup) {
    const { scene, scenario } = setup;
    const previous = this.setup;
    [this.setup, this.requester.needsFrame] = [setup, true];
    this.element.dataset.setupVersion = `${setup.version}`;
    this.parameters.update(setup);
    this.header.update(setup);
    const hasQueuedLink = this.connection.commands.some(({ command }) => command === "restore_link");
    const linkedViewSettings = hasQueuedLink ? null : this.linkedViewSettings;
    if (linkedViewSettings) this.linkedViewSettings = null;
    if (setup.version !== previous?.version) {
      const isSameScenario = scenario === previous?.scenario && Boolean(previous?.scene);
      this.viewport.setScene(scene);
      this.training.setScene(scene);
      this.inspector.clear();
      this.key.showSymbols(scene, null);
      this.toolbar.update(
        setup,
        linkedViewSettings ?? (isSameScenario ? this.toolbar.getViewSettings() : {}),
      );
      [this.noticeCount, this.requester.hasRunningReplicas] = [0, false];
      if (!isSameScenario || !scene) this.setPlaying(Boolean(scenario && scene));
    }
    this.updateLink();
  }

  /**
   * @param {Frame} frame
   * @param {Buffers} buffers
   */
  showFrame(frame, buffers) {
    const { details } = frame;
    const scene = this.setup?.scene;
    if (this.training.progress && !frame.progress) this.setPlaying(true); // show what was learnt
    this.training.setProgress(frame.progress);
    this.viewport.setFrame(frame, buffers);
    this.hasUndrawnFrame = true;
    if (!details || !scene) return;
    if (details.notices.length > this.noticeCount) this.message.showText(details.notices.join(" "), false);
    this.noticeCount = details.notices.length;
    this.requester.hasRunningReplicas = typeof details.result?.replica_fraction === "number";
    if (!this.connection.commands.length) this.training.freeze.input.checked = details.is_frozen;
    this.toolbar.showTime(frame, scene);
    this.key.showFrame(frame, details, scene, this.toolbar.colorMenu.value);
    this.training.showDetails(frame, details);
    this.inspector.showFrame(frame, details, scene);
  }

  getStatusText() {
    const { progress } = this.training;
    if (progress) return `${progress[0]}: ${Math.floor(100 * progress[1])}%`;
    if (this.connection.waitTime < BUSY_DELAY_MS) return "";
    return this.viewport.swimmers
      ? "Working…"
      : "Getting ready. New kinds of swimmer take a few seconds to compile…";
  }

  animate() {
    this.animationId = requestAnimationFrame(() => this.animate());
    this.requester.isRequestDue = true;
    this.requester.requestFrame();
    this.viewport.draw();
    if (this.hasUndrawnFrame) this.element.dataset.frameCount = `${++this.frameCount}`;
    this.hasUndrawnFrame = false;
    setText(this.status, this.getStatusText());
    const isWaiting = `${this.connection.pending.length > 0}`;
    if (this.element.dataset.isWaiting !== isWaiting) this.element.dataset.isWaiting = isWaiting;
  }
}
