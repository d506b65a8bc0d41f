// What is laid over a camera's picture: boxes, heat maps and zones.
// Boxes are fractions of the whole frame, and the `view` is the part of it that the picture shows.
import { h, placed } from "./dom.js";
import { percent } from "./format.js";
import { colour } from "./labels.js";

export const WHOLE = [0, 0, 1, 1];
const FAINTEST_HEAT = 0.6;

const within = ([x, y, width, height], [left, top, across, down]) => [(x - left) / across, (y - top) / down, width / across, height / down];

export const strength = ({ label, score, level }) => (label === "unknown" ? "" : level != null ? `level ${level.toFixed(1)}` : score != null ? percent(score) : "");

export function box(place, label, caption, view = WHOLE) {
  const shown = within(place, view);
  const where = [shown[1] < 0.15 && "low", shown[0] > 0.6 && "right"].filter(Boolean).join(" ");
  return h("div.box", { class: where, style: { ...placed(shown), "--colour": colour(label) } }, caption && h("span", caption));
}

export const zone = (name, crop, view = WHOLE) => h("div.zone", { style: placed(within(crop, view)) }, name && h("span", name));

/** Cells grow from clear to yellow at a level of 1, and on to red. The browser smooths between them. */
export function heat({ box: place, levels }, view = WHOLE) {
  const canvas = h("canvas.heat", { width: levels[0].length, height: levels.length, style: placed(within(place, view)) });
  const share = (level, low, high) => Math.min(Math.max((level - low) / (high - low), 0), 1);
  const pixels = levels.flat().flatMap((level) => [255, 215 - 175 * share(level, 0.9, 1.6), 30, 115 * share(level, FAINTEST_HEAT, 1.3)]);
  canvas.getContext("2d").putImageData(new ImageData(Uint8ClampedArray.from(pixels), canvas.width), 0, 0);
  return canvas;
}

/** A picture that takes the shape of whatever image it is given. */
export function screen(alt = "") {
  const image = h("img", { alt, draggable: false, onload: () => element.style.setProperty("--shape", image.naturalWidth / image.naturalHeight) });
  const overlay = h("div.overlay"), picture = h("div.picture", image, overlay), element = h("div.screen", picture);
  return { element, picture, image, overlay };
}
