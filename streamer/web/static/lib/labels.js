// The colours of labels, and choosing a label.
import { dialog } from "./dialog.js";
import { h } from "./dom.js";
import { kbd } from "./keys.js";

const WARM = ["#f0752e", "#e03a8c", "#f2b01b", "#a8322d"];
const COOL = ["#3b8eea", "#9ac425", "#a26bf0", "#1fbfcf", "#a9713c", "#4d55d8", "#e8a2c8", "#0f7568", "#a8c8f5"];
const FIXED = { unknown: "#8d96a3", background: "#6f8ba6", normal: "#3dae78", anomaly: "#ee4d4d" };
const colours = new Map(Object.entries(FIXED));
const taken = new Set(), alarming = new Set();

const keyOf = (label) => label.normalize().trim().replace(/\s+/g, " ").toLowerCase();
const hash = (text) => [...text].reduce((sum, letter) => Math.imul(sum ^ letter.codePointAt(0), 16777619), 2166136261) >>> 0;

/** A label's name chooses its colour. If another label has that one, it takes the next, and in time a shade. */
export function colour(label) {
  const key = keyOf(label), palette = alarming.has(key) ? WARM : COOL;
  for (let step = 0; !colours.has(key); step++) {
    const base = palette[(hash(key) + step) % palette.length], round = Math.floor(step / palette.length);
    const choice = round ? `color-mix(in srgb, ${base} ${40 + ((round * 15.1) % 35)}%, ${round % 2 ? "white" : "black"})` : base;
    if (!taken.has(choice)) colours.set(key, choice);
    taken.add(choice);
  }
  return colours.get(key);
}

/** Give labels their colours in the order of the alphabet, whatever order they came in. */
export const know = (labels) => [...labels].map(keyOf).sort().forEach(colour);

/** The labels that rules alert on are to be named first of all, since they get the warm colours. */
export function knowAlarming(labels) {
  for (const label of labels) alarming.add(keyOf(label));
  know(labels);
}

export const isAlarming = (label) => alarming.has(keyOf(label));

/** A label as one entry of a legend. */
export const swatch = (label) => h("span.key", h("i", { style: { background: colour(label) } }), label);

export const chip = (label, extra) =>
  h("span.chip", { style: { "--colour": colour(label) } }, h("span", label), extra != null && extra !== "" && h("small", extra));

/** Ask for one of the classes, or a new one. A digit chooses while nothing has been typed. */
export function pickLabel({ title = "What is this?", classes = [], current, preview }) {
  know(classes);
  const choices = classes.map((label, index) =>
    h("button.choice", { type: "button", ariaPressed: label === current, onclick: () => picker.close(label) }, index < 9 && kbd(`${index + 1}`), chip(label)),
  );
  const input = h("input", {
    name: "label", maxLength: 60, autocomplete: "off", ariaLabel: "Label", autofocus: !classes.length || matchMedia("(hover)").matches,
    placeholder: classes.length ? "Or type a new label" : "Type a label",
    oninput: () => choices.forEach((choice, index) => (choice.hidden = !keyOf(classes[index]).includes(keyOf(input.value)))),
    onkeydown: (event) => {
      if (input.value || !/^[1-9]$/.test(event.key) || event.key > classes.length) return;
      event.preventDefault();
      picker.close(classes[event.key - 1]);
    },
  });
  const onsubmit = (event) => {
    event.preventDefault();
    const typed = input.value.trim();
    if (typed || current) picker.close(typed ? (classes.find((label) => keyOf(label) === keyOf(typed)) ?? typed) : current);
  };
  const picker = dialog({
    title,
    body: h("form.stack.picker", { onsubmit }, preview, choices.length > 0 && h("div.row", choices), h("div.row", input, h("button.primary", "Save"))),
  });
  return picker.closed;
}
