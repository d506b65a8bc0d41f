// What the parts of the Models page share.
import { get, post, url } from "../../lib/api.js";
import { dialog } from "../../lib/dialog.js";
import { fill, h } from "../../lib/dom.js";

/** The requests about one model. */
export function about(name, signal) {
  const at = (path) => `models/${encodeURIComponent(name)}/${path}`;
  return { get: (path, query) => get(at(path), query, signal), post: (path, body) => post(at(path), body), url: (path) => url(at(path)) };
}

/** Give a function that fills an element, unless the facts are as before. The focus stays on its `data-key`. */
export function drawing(element, draw) {
  let drawn;
  return (...facts) => {
    if (drawn === (drawn = JSON.stringify(facts))) return;
    const key = element.contains(document.activeElement) && document.activeElement.dataset.key;
    fill(element, draw(...facts));
    if (key) [...element.querySelectorAll("[data-key]")].find((each) => each.dataset.key === key)?.focus();
  };
}

export const places = (uses) => uses.map(({ camera, zone }) => (zone ? `${camera} (${zone})` : camera)).join(", ");

/** Ask for a name and give it to `save`, whose refusal is shown under what was typed. */
export function askName({ title, hint, value = "", yes, save }) {
  const input = h("input.grow", { value, required: true, maxLength: 60, autocomplete: "off", autofocus: true, ariaLabel: "Name" });
  const refusal = h("p.notice.bad", { role: "alert", hidden: true });
  async function onsubmit(event) {
    event.preventDefault();
    try {
      await save(input.value);
      asking.close();
    } catch (error) {
      fill(refusal, error.message).hidden = false;
    }
  }
  const form = h("form.stack", { onsubmit }, hint && h("p.muted", hint), h("div.row", input, h("button.primary", yes)), refusal);
  const asking = dialog({ title, body: form });
  input.select();
}
