// The bar above the picture that shows an error or a note.

import { createButton, createElement, createSpan, setText } from "./dom.js";

export class MessageBar {
  text = createSpan("");
  /** @type {HTMLElement} */
  element = createElement(
    "div",
    "message",
    { role: "alert", hidden: true },
    this.text,
    createButton("×", "Dismiss", () => this.showText("")),
  );

  /** @param {string} text Empty text hides the bar. */
  showText(text, isError = true) {
    setText(this.text, text);
    Object.assign(this.element, {
      hidden: !text,
      className: `sw-message ${isError ? "sw-error" : "sw-note"}`,
    });
  }
}
