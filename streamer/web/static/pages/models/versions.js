// Every version of a model. Any of them is put to use with one click.
import { dialog } from "../../lib/dialog.js";
import { h } from "../../lib/dom.js";
import { count, day, minute } from "../../lib/format.js";
import { chip } from "../../lib/labels.js";
import { drawing } from "./common.js";
import { outcome } from "./outcome.js";

/** Accuracies of different clips cannot be compared, so the list gives only the change on the same ones. */
function standing({ comparison, against }) {
  if (!comparison?.earlier.tested && !comparison?.added.tested) return null;
  const { earlier, added } = comparison, gain = earlier.new + added.new - earlier.old - added.old;
  return gain ? `${gain > 0 ? "+" : "−"}${Math.abs(gain)} against version ${against}` : `as good as version ${against}`;
}

export default function (page) {
  function entry(version, current) {
    const { number, made, clips } = version;
    const show = () => dialog({ title: `Version ${number}`, wide: Boolean(version.comparison), body: h("div.stack", h("div.row", version.classes.map((label) => chip(label))), outcome(page, version)) });
    const facts = [clips ? count(clips, "clip") : "trained elsewhere", standing(version)];
    return h(
      "li",
      h("button.quiet.grow", { onclick: show, dataset: { key: `show ${number}` } }, h("span", h("b", `Version ${number}`), h("small", `${day(made)}, ${minute(made)}`)), h("small", facts.filter(Boolean).join(" · "))),
      number === current ? h("span.badge.good", "In use") : h("button", { ariaLabel: `Use version ${number}`, onclick: () => page.use(number) }, "Use"),
    );
  }

  const element = h("section.card.stack.models-versions");
  const draw = drawing(element, (versions, current) => [
    h("h2", "Versions"),
    versions.length ? h("ol", versions.map((version) => entry(version, current))) : h("p.muted", "Each training makes a version, and any of them can come back."),
  ]);
  return { element, draw: () => draw(page.model.versions, page.model.version) };
}
