// Why an alert fired: in words, as its strongest moment, and as what the model said through its clip.
import { h } from "../../lib/dom.js";
import { clock, percent } from "../../lib/format.js";
import { colour, swatch } from "../../lib/labels.js";
import { heat, screen, zone } from "../../lib/scene.js";
import { lengthOf, measure, pictureOf } from "./cards.js";

const MOST_SCORES = 4, STUB = 0.12;

function sentences(alert) {
  const { label, rule, reason, score, threshold, model, end } = alert;
  const lasted = end == null ? "and still does" : `for ${lengthOf(alert).replaceAll(" ", "\u00a0")}`;
  if (!model) return [`The camera was ${label === "offline" ? "offline" : "tampered with"}${end == null ? ", and still is" : ` ${lasted}`}.`, reason && `The cause: ${reason}.`];
  const hasScore = score != null && label !== "unknown";
  return [
    `The model ${model.replace(/@[^@]*$/, "")} said “${label}” ${lasted}${hasScore ? `, at up to ${measure(alert, score)}` : ""}.`,
    reason && `Its reason: ${reason}.`,
    hasScore && threshold != null ? `The rule “${rule}” alerts ${threshold ? `above ${measure(alert, threshold)}` : "at any score"}.` : `That set off the rule “${rule}”.`,
  ];
}

function scores({ window }) {
  if (!window || window.level != null) return null;
  const top = Object.entries(window.scores).sort(([, a], [, b]) => b - a).slice(0, MOST_SCORES);
  const bar = (label, score) => h("span.bar", h("i", { style: { width: percent(score, 1), background: colour(label) } }));
  return h("div.scores", top.map(([label, score]) => [h("span", label), bar(label, score), h("small", percent(score))]));
}

export function why(alert) {
  const still = alert.picture && screen("The alert's strongest moment");
  if (still) {
    still.image.src = pictureOf(alert);
    still.overlay.append(...[alert.window?.heat && heat(alert.window.heat), alert.crop && zone(alert.zone, alert.crop)].filter(Boolean));
  }
  return [
    h("h3", "Why it fired"),
    h("p.because", sentences(alert).filter(Boolean).join(" ")),
    still && alert.clip && h("figure", still.element, h("figcaption.muted", alert.model ? "Its strongest moment" : "The last picture")),
    scores(alert),
  ];
}

/** A bar for each window of the clip. `follow(time)` moves the playhead, and a click calls `seek(time)`. */
export function trace(alert, seek) {
  const { start, end, windows } = alert.trace;
  const share = (time) => Math.min(Math.max((time - start) / (end - start), 0), 1);
  const spanning = (first, last) => ({ left: percent(share(first), 2), width: percent(share(last) - share(first), 2) });
  const top = Math.max(1, 1.1 * (alert.threshold ?? 0) * (alert.task === "anomaly"), ...windows.map(({ strength }) => strength ?? 0));
  // Of a window with another label, only that label's score is known, which the threshold is not about.
  const height = ({ label, strength }) => (label === alert.label || alert.task === "anomaly" ? (strength ?? top) / top : STUB);
  const bars = windows.map((each) =>
    h("i.window", {
      class: each.label === alert.label && "own",
      title: [clock(each.end), each.label, each.strength != null && measure(alert, each.strength)].filter(Boolean).join(" · "),
      style: { ...spanning(each.start, each.end), height: percent(height(each)), background: colour(each.label) },
    }),
  );
  const head = h("i.head");
  const line = alert.threshold > 0 && h("i.threshold", { style: { bottom: percent(alert.threshold / top) } }, h("small", `threshold ${measure(alert, alert.threshold)}`));
  const onclick = ({ clientX, currentTarget }) => {
    const { left, width } = currentTarget.getBoundingClientRect();
    seek(start + ((clientX - left) / width) * (end - start));
  };
  const labels = [...new Set(windows.map(({ label }) => label))].sort();
  const element = h(
    "div.trace",
    { hidden: !windows.length },
    h("div.plot", { onclick }, h("div.bars", bars, line), h("i.during", { style: spanning(alert.start, alert.end ?? end) }, h("small", "alert")), head),
    h("div.line.muted", h("time", clock(start)), h("span.row", labels.map(swatch)), h("time", clock(end))),
  );
  return { element, follow: (time) => (head.style.left = percent(share(time), 2)) };
}
