// How a version did: against the one before it, on the same held-out clips.
import { h } from "../../lib/dom.js";
import { count, percent } from "../../lib/format.js";
import { chip } from "../../lib/labels.js";
import { picture, viewClips } from "./viewer.js";

const MOST_PICTURES = 4;

function row(title, { tested, old, new: now }) {
  const cell = (right, kind) => h("td", h("div.models-meter", h("span", percent(right / tested)), h("i", { class: kind, style: { "--share": right / tested } })));
  const gain = now - old;
  return h(
    "tr", h("th", { scope: "row" }, title), h("td", tested), cell(old, "old"), cell(now, "new"),
    h("td", gain ? h("span.badge", { class: gain > 0 ? "good" : "bad" }, `${gain > 0 ? "+" : "−"}${Math.abs(gain)}`) : h("span.muted", "same")),
  );
}

function table({ earlier, added, per_class }, old, now) {
  const all = Object.fromEntries(Object.keys(added).map((key) => [key, earlier[key] + added[key]]));
  const heading = (age, number) => [age, h("span.wide-only", ` (version ${number})`)];
  return h(
    "table.models-comparison",
    h("thead", h("tr", ["Held out from both", "Clips", heading("Old", old), heading("New", now), ""].map((title) => h("th", { scope: "col" }, title)))),
    h("tbody", row("All", all), earlier.tested > 0 && added.tested > 0 && [row("Earlier clips", earlier), row("Added since", added)]),
    h("tbody", Object.entries(per_class).map(([label, tally]) => row(chip(label), tally))),
  );
}

function changes(page, title, answers, words) {
  if (!answers.length) return null;
  const open = (n) => viewClips(page, answers.map(([id]) => id), n);
  const tiles = answers.slice(0, MOST_PICTURES).map((answer, n) => h("button.models-change", { onclick: () => open(n) }, picture(page, answer[0]), h("b", answer[1]), h("span.muted", words(answer))));
  const more = answers.length > MOST_PICTURES && h("button.quiet", { onclick: () => open(MOST_PICTURES) }, `${answers.length - MOST_PICTURES} more`);
  return h("div.stack", h("h3", title, " ", h("span.badge", answers.length)), h("div.models-changes", tiles, more));
}

export function outcome(page, { number, against, comparison, accuracy, covers, clips, skipped = [], notes = [] }) {
  const mistakes = comparison?.mistakes ?? [];
  const figure = accuracy == null ? "No clips could be held out to measure it." : [h("b", percent(accuracy)), ` of held-out clips were right${covers ? `, ${covers}` : ""}.`];
  return h(
    "div.models-outcome",
    comparison?.earlier.tested + comparison?.added.tested > 0 ? table(comparison, against, number) : h("p", clips ? `It learned from ${count(clips, "clip")}. ` : "It was trained elsewhere. ", figure),
    mistakes.length > 0 && h(
      "div.models-groups",
      changes(page, "Now wrong", mistakes.filter(([, label, old]) => old === label), ([, , , now]) => `taken for ${now}`),
      changes(page, "Now right", mistakes.filter(([, label, , now]) => now === label), ([, , old]) => `was ${old}`),
      changes(page, "Wrong in both; is the label right?", mistakes.filter(([, label, old, now]) => old !== label && now !== label), ([, , , now]) => `taken for ${now}`),
    ),
    skipped.length > 0 && h("div.notice.warn.models-notes", h("b", "Some footage could not be read, and was left out"), h("ul", skipped.map((note) => h("li", note)))),
    notes.length > 0 && h("ul.models-notes.muted", notes.map((note) => h("li", note))),
  );
}
