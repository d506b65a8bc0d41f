// Every model, with what waits to be done for it.
import { get, poll, post } from "../../lib/api.js";
import { h, icon } from "../../lib/dom.js";
import { count, percent } from "../../lib/format.js";
import { kbd, keys } from "../../lib/keys.js";
import { chip, know } from "../../lib/labels.js";
import { go, href } from "../../lib/router.js";
import { about, askName, drawing, places } from "./common.js";
import { picture } from "./viewer.js";

const MOST_CHIPS = 8;

function create() {
  askName({
    title: "A new model",
    hint: "Name it for the question that it answers, such as “loading bay”. Then label a few moments, and train it.",
    yes: "Create",
    save: async (name) => go("models", [(await post("models/", { name })).name]),
  });
}

function card(model, training) {
  const { name, classes, counts, fresh, waiting } = model;
  const badges = [
    training?.model === name && h("span.badge.good", "Training…"),
    model.undecided && h("span.badge.warn", icon("warning"), "A new version needs your choice"),
    waiting > 0 && h("span.badge.warn", `${count(waiting, "lesson")} without a label`),
    fresh > 0 && h("span.badge.models-fresh", `${count(fresh, "change")} to learn`),
    model.refusal && h("span.badge", "Takes no lessons"),
  ];
  const state = model.exists ? model.version && `version ${model.version}` : "not trained yet";
  return h(
    "a.card.stack.models-card",
    { href: href("models", [name]), dataset: { key: name } },
    h("div.models-strip", model.pictures.length ? model.pictures.map((id) => picture({ api: about(name) }, id)) : icon("models")),
    h("div", h("h2", name), h("p.muted", [`${model.task} model`, state, places(model.uses)].filter(Boolean).join(" · "))),
    model.accuracy != null && h("p", h("b.models-figure", percent(model.accuracy)), h("span.muted", ` of ${count(model.tested, "held-out clip")} right${model.covers ? `, ${model.covers}` : ""}`)),
    h("div.row", classes.slice(0, MOST_CHIPS).map((label, n) => chip(label, counts[n] || "")), classes.length > MOST_CHIPS && h("small.muted", `and ${classes.length - MOST_CHIPS} more`)),
    badges.some(Boolean) && h("div.row", badges),
  );
}

export default async function (root, { signal }) {
  const list = h("div");
  const draw = drawing(list, (models, training) => {
    know(models.flatMap(({ classes }) => classes));
    if (models.length) return h("div.models-list", models.map((model) => card(model, training)));
    return h(
      "div.empty", icon("models"), h("h2", "There is no model yet"),
      h("p", "A model learns your own classes from a few labelled moments. Two of each are enough to start."),
      h("button.primary", { onclick: create }, "Make a first model"),
      h("p", "To teach one that you have, start streamer with ", h("code", "--model FILE"), "."),
    );
  });
  root.append(h("div.toolbar", h("h1.grow", "Models"), h("button", { onclick: create }, icon("plus"), "New model", kbd("n"))), list);
  keys(signal, [{ key: "n", does: "Make a new model", run: create }]);
  const refresh = async () => {
    const { models, training } = await get("models/", {}, signal);
    draw(models, training && { model: training.model });
  };
  await refresh();
  poll(refresh, 3000, signal);
}
