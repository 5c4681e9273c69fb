// The widget's entry point. anywidget loads a single module, and a notebook serves no other files,
// so the other modules arrive as text and are linked here through blob URLs.

/** @import { Texts, WidgetModel } from "./messages.js" */

/** @type {Map<string, string>} */
const moduleUrls = new Map();

/**
 * Return a URL for the module `name`, whose relative imports are replaced by such URLs too.
 * @param {string} name
 * @param {Texts} sources
 * @returns {string}
 */
function getModuleUrl(name, sources) {
  const existingUrl = moduleUrls.get(name);
  if (existingUrl) return existingUrl;
  const source = sources[name].replace(
    /^(import .*|\}) from "\.\/(.+)";\r?$/gm,
    (_, start, dependency) => `${start} from "${getModuleUrl(dependency, sources)}";`,
  );
  const blob = new Blob([source, `\n//# sourceURL=abm_swim/${name}`], { type: "text/javascript" });
  const url = URL.createObjectURL(blob);
  moduleUrls.set(name, url);
  return url;
}

export default {
  /** @param {{ model: WidgetModel, el: HTMLElement }} context */
  async render({ model, el }) {
    /** @type {typeof import("./app.js")} */
    const { App } = await import(getModuleUrl("app.js", model.get("_modules")));
    const app = new App(model);
    el.append(app.element);
    return () => app.dispose();
  },
};
