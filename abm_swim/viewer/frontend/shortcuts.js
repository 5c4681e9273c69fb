// The keyboard shortcuts that work wherever the focus is.

import { getViewShortcuts } from "./navigation.js";

/** @import { App } from "./app.js" */

/**
 * @param {App} app
 * @param {AbortSignal} signal Removes the listener.
 */
export function addShortcuts(app, signal) {
  /** @type {Record<string, () => void>} */
  const shortcuts = {
    ...getViewShortcuts(app.viewport),
    " ": () => app.setPlaying(!app.isPlaying),
    ".": () => app.takeStep(),
    "?": () => app.header.dialog.showModal(),
  };
  /** @param {KeyboardEvent} event */
  const handleKey = (event) => {
    const shortcut = shortcuts[event.key.toLowerCase()];
    const owners = `select, input[type=text], dialog${event.key === " " ? ", button, input[type=checkbox]" : ""}`;
    const isOwnedByTarget = event.target instanceof Element && event.target.closest(owners);
    if (!shortcut || isOwnedByTarget || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    event.stopPropagation(); // a notebook has shortcuts of its own
    shortcut();
  };
  (app.isWholePage ? document.documentElement : app.element).addEventListener("keydown", handleKey, {
    signal,
  });
  // A clicked button must not keep the focus, or the space bar would press it again.
  app.element.onclick = ({ target }) => {
    const control = target instanceof Element ? target.closest("button, input[type=checkbox]") : null;
    if (control === document.activeElement && !control?.matches(":focus-visible"))
      app.element.focus({ preventScroll: true });
  };
}
