// The model that labels go to: its classes, its lessons, and the bar that leads on to training.
import { get, post } from "../../lib/api.js";
import { fill, h, icon } from "../../lib/dom.js";
import { chip, know, pickLabel } from "../../lib/labels.js";
import { go, href } from "../../lib/router.js";
import { toast } from "../../lib/toast.js";
import { baseName, isStill, stamp } from "./times.js";

const ORDINARY = "background";

/** It sends a "change" event whenever the lessons or the model have changed. */
export class Teacher extends EventTarget {
  state = { models: [], model: null, is_trained: false, counts: {}, lessons: [] };
  /** In the order in which they came, so that a class keeps its digit when another is added. */
  classes = [];
  #undos = [];

  async refresh(model = this.state.model ?? sessionStorage.model) {
    this.state = await get("recordings/lessons", { model });
    sessionStorage.model = this.state.model ?? "";
    // A first model is offered a class for ordinary footage, since it can seldom do without one.
    const names = new Set([...(this.state.is_trained ? [] : [ORDINARY]), ...Object.keys(this.state.counts)]);
    const earlier = JSON.parse(sessionStorage.classes ?? "[]").filter((name) => names.has(name));
    sessionStorage.classes = JSON.stringify((this.classes = [...new Set([...earlier, ...names])]));
    know(this.classes);
    this.dispatchEvent(new Event("change"));
  }

  lessonsIn(file, start = 0, end = Infinity) {
    return this.state.lessons.filter((each) => each.file === file.id && each.start < end - 0.05 && each.end > start + 0.05);
  }

  /** Without a label, it asks for one. It says whether a lesson was made. */
  async teach({ file, start, end }, label) {
    const title = `Label ${isStill(file) ? "" : `${stamp(start, 1)}–${stamp(end, 1)} of `}${baseName(file)}`;
    label ??= await pickLabel({ title, classes: this.classes });
    if (!label) return false;
    const made = await post(`recordings/files/${file.id}/lessons`, { start, end, label, model: this.state.model ?? "" });
    await this.#done(`Labelled as ${made.label}`, made.model, { removed: { [made.id]: true } });
    return true;
  }

  async remove(lesson) {
    const { model } = this.state;
    await this.#done(`Removed the label ${lesson.label}`, model, await edit(model, { removed: { [lesson.id]: true } }));
  }

  async #done(text, model, undoing) {
    const step = { model, undoing };
    this.#undos.push(step);
    toast(text, { action: "Undo", run: () => this.undo(step) });
    await this.refresh(model);
  }

  async undo(step = this.#undos.at(-1)) {
    if (!this.#undos.includes(step)) return;
    this.#undos = this.#undos.filter((each) => each !== step);
    await edit(step.model, step.undoing);
    await this.refresh();
  }

  /** The keys that label whatever `current` gives. */
  bindings(current) {
    const teach = (label) => current() && this.teach(current(), label);
    const numbered = ({ key }) => this.classes[key - 1] && teach(this.classes[key - 1]);
    return [
      { key: "t", does: "Label it", run: () => teach() },
      { key: ["1", "2", "3"], does: "Give it the first, second or third class, and so on", run: numbered },
      { key: [..."456789"], run: numbered },
      { key: "u", does: "Undo the last label", run: () => this.undo() },
    ];
  }
}

const edit = (model, changes) => post(`models/${encodeURIComponent(model)}/edit`, changes);

export function teachingBar(teacher, signal) {
  const bar = h("div.row.rec-teaching");
  const train = async () => {
    await post(`models/${encodeURIComponent(teacher.state.model)}/train`);
    go("models", [teacher.state.model]);
  };
  const draw = () => {
    const { models, model, counts, is_trained } = teacher.state;
    if (!model) return fill(bar, h("span.muted", icon("tag"), "Label a few moments to make a model"));
    const isReady = is_trained || Object.values(counts).filter(Boolean).length > 1;
    fill(bar,
      models.length > 1
        ? h("select", { ariaLabel: "The model that labels go to", onchange: ({ target }) => teacher.refresh(target.value) },
          models.map((name) => h("option", { value: name, selected: name === model }, name)))
        : h("a", { href: href("models", [model]), title: "The model that labels go to" }, model),
      h("div.row", Object.entries(counts).map(([label, number]) => chip(label, `${number}`))),
      isReady ? h("button.primary", { onclick: train }, "Train") : h("span.muted", "Label a second class to train"),
    );
  };
  teacher.addEventListener("change", draw, { signal });
  return bar;
}
