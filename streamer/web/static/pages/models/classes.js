// A model's classes: how many clips each has, and adding, renaming and removing them.
import { h, icon } from "../../lib/dom.js";
import { count, percent } from "../../lib/format.js";
import { chip } from "../../lib/labels.js";
import { askName, drawing } from "./common.js";

const ENOUGH = 2;

function meaning({ ordinary, classes }) {
  if (ordinary) return `This kind learns only what is ${ordinary}. A wrong alert is allowed from then on, at that place in the picture. A right one teaches it nothing, but tests each new version.`;
  if (classes.includes("background")) return "A wrong alert becomes a lesson of background, and a right one a lesson of its own class.";
  if (classes.length === 2) return "A wrong alert becomes a lesson of the other class, and a right one a lesson of its own.";
  return classes.length > 2 && "A right alert becomes a lesson of its class. A wrong one needs you to say what it was.";
}

export default function (page) {
  const add = () => askName({
    title: "A new class", yes: "Add",
    save: (name) => page.change(`Added ${name}`, "edit", { classes: { [name]: true } }),
  });
  const rename = (label) => askName({
    title: `Rename ${label}`, value: label, yes: "Rename",
    hint: "Give it the name of another class to join the two. Alert rules that name it must be changed too.",
    save: (to) => page.change(`Renamed ${label} to ${to}`, "class", { label, to }),
  });
  const remove = (label, clips) => page.change(`Removed ${label}${clips ? ` and its ${count(clips, "clip")}` : ""}`, "class", { label });

  function entry(label, clips, { known, per_class, refusal, ordinary, exists, descriptions }) {
    const isNew = exists && label !== "unknown" && !known.includes(label);
    const facts = [count(clips, "clip"), isNew && "new", Object.hasOwn(per_class, label) ? `${percent(per_class[label])} right` : !ordinary && clips < ENOUGH && "too few to test"];
    const words = Object.hasOwn(descriptions, label) && descriptions[label];
    const action = (title, name, onclick) => h("button.quiet", { title, ariaLabel: `${title} ${label}`, onclick, dataset: { key: `${title} ${label}` } }, icon(name));
    return h(
      "li", h("div.grow", chip(label), !refusal && h("small.muted", facts.filter(Boolean).join(" · ")), words && words.map((text) => h("small", `“${text}”`))),
      !refusal && !ordinary && !words && [action("Rename", "tag", () => rename(label)), action("Remove", "trash", () => remove(label, clips))],
    );
  }

  const element = h("section.card.stack.models-classes");
  const draw = drawing(element, (model) => [
    h("div.row", h("h2.grow", "Classes"), !model.refusal && !model.ordinary && h("button.quiet", { onclick: add, dataset: { key: "add" } }, icon("plus"), "Add")),
    model.classes.length ? h("ul", model.classes.map((label, n) => entry(label, model.counts[n], model))) : h("p.muted", "A class appears with its first lesson."),
    !model.refusal && meaning(model) && h("small.muted", meaning(model)),
    Object.keys(model.descriptions).length > 0 && h("small.muted", "This model was made from words. Lessons of even one class correct it, and the descriptions count for less as lessons grow in number."),
  ]);
  return {
    element,
    draw() {
      const { classes, counts, known, per_class, refusal, ordinary, exists, descriptions } = page.model;
      draw({ classes, counts, known, per_class, refusal, ordinary, exists, descriptions });
    },
  };
}
