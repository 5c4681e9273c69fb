// The settings in the fragment of the page's URL, such as #scenario=gravitaxis&phi=0.5&view.speed=2.
// Text values may be paths, so they are kept in the tab's session storage, which a link cannot set.

/** @import { Command, Setup, Texts } from "./messages.js" */

const VIEW_PREFIX = "view.";
const PARAMETER_PREFIX = "parameter."; // only for a parameter that is named "scenario"
const STORAGE_KEY = "abm_swim typed values";

/** @returns {{ command: Command, viewSettings: Texts } | null} */
export function readLink() {
  const { scenario, ...entries } = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  if (!scenario) return null;
  /** @type {[Texts, Texts]} */
  const [viewSettings, linkValues] = [{}, {}];
  for (const [name, text] of Object.entries(entries)) {
    if (name.startsWith(VIEW_PREFIX)) viewSettings[name.slice(VIEW_PREFIX.length)] = text;
    else linkValues[name.replace(PARAMETER_PREFIX, "")] = text;
  }
  const stored = JSON.parse(sessionStorage.getItem(STORAGE_KEY) ?? "{}");
  const typedValues = stored.hash === location.hash ? stored.values : {};
  const command = {
    command: "restore_link",
    key: scenario,
    link_values: linkValues,
    typed_values: typedValues,
  };
  return { command, viewSettings };
}

/**
 * @param {Setup} setup
 * @param {Texts} viewSettings
 */
export function writeLink({ scenario, link_values = {}, typed_values = {} }, viewSettings) {
  if (!scenario) return;
  const fragment = new URLSearchParams([
    ["scenario", scenario],
    ...Object.entries(link_values).map(([name, text]) => [
      name === "scenario" ? PARAMETER_PREFIX + name : name,
      text,
    ]),
    ...Object.entries(viewSettings).map(([name, text]) => [VIEW_PREFIX + name, text]),
  ]);
  if (location.hash !== `#${fragment}`) history.replaceState(history.state, "", `#${fragment}`);
  sessionStorage.setItem(STORAGE_KEY, JSON.stringify({ hash: location.hash, values: typed_values }));
}
