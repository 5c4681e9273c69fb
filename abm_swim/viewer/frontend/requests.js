// Decides when the page requests a frame, and what the request contains.

/** @import { App } from "./app.js" */

const DETAILS_INTERVAL_MS = 200; // between updates of the charts, the counts and the Q-table
const REPLICA_POLL_INTERVAL_MS = 500;

export class FrameRequester {
  /** Whether something has changed, so that a paused page needs a frame too. */
  needsFrame = true;
  hasRunningReplicas = false;
  /** Whether the screen was refreshed since the last request. Playback needs one frame per refresh. */
  isRequestDue = true;
  lastRequestTime = 0;
  lastDetailsTime = 0;

  /** @param {App} app */
  constructor(app) {
    this.app = app;
  }

  /** Measure the playback time from now, and request a frame with details. */
  resetClock() {
    Object.assign(this, { needsFrame: true, lastRequestTime: performance.now(), lastDetailsTime: 0 });
  }

  /** Send a request, unless too many are pending or nothing has changed. */
  requestFrame() {
    const { connection, toolbar, viewport, isPlaying, training, setup } = this.app;
    const now = performance.now();
    const hasCommands = connection.commands.length > 0;
    const isPollDue = this.hasRunningReplicas && now - this.lastRequestTime > REPLICA_POLL_INTERVAL_MS;
    // A hidden tab gets no screen refreshes, but its commands and its training must continue.
    const hasWork = hasCommands || Boolean(training.progress);
    if (!(hasWork || (this.isRequestDue && (isPlaying || isPollDue || this.needsFrame)))) return;
    const isAnimating = isPlaying && !hasWork && Boolean(viewport.swimmers);
    if (!(isAnimating ? connection.canPipeline : connection.isReady)) return;
    const includeDetails = !isAnimating || now - this.lastDetailsTime > DETAILS_INTERVAL_MS;
    connection.sendRequest({
      setup_version: setup?.version,
      membership: viewport.swimmers?.frame.membership,
      elapsed_seconds: isPlaying && viewport.swimmers ? (now - this.lastRequestTime) / 1000 : 0,
      speed: toolbar.speed,
      include_details: includeDetails,
      layer: toolbar.layerMenu.value,
      box: viewport.background?.getSamplingBox(),
      color_by: toolbar.colorMenu.value || "group",
    });
    [this.lastRequestTime, this.needsFrame, this.isRequestDue] = [now, false, false];
    if (includeDetails) this.lastDetailsTime = now;
  }
}
