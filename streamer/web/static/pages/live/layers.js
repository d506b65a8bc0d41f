// What is laid over the pictures. The choice lasts in this browser.
import { h } from "../../lib/dom.js";
import { keys } from "../../lib/keys.js";

const LAYERS = [["boxes", "Boxes", "1"], ["heat", "Heat", "2"], ["zones", "Zones", "3"]];

export const layers = Object.fromEntries(LAYERS.map(([name]) => [name, localStorage[`hide-${name}`] !== "true"]));

export function layerControls(onChange, signal) {
  const buttons = LAYERS.map(([name, title, key]) => {
    const run = () => {
      localStorage[`hide-${name}`] = layers[name];
      button.ariaPressed = layers[name] = !layers[name];
      onChange();
    };
    const button = h("button", { ariaPressed: layers[name], title: `Show or hide (${key})`, onclick: run }, title);
    return button;
  });
  keys(signal, LAYERS.map(([name, , key], place) => ({ key, does: `Show or hide ${name}`, run: buttons[place].onclick })));
  return h("div.segmented.layers", { role: "group", ariaLabel: "Shown over the pictures" }, buttons);
}
