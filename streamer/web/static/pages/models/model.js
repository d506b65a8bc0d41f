// One model's page. Its panels share `page`: the requests, the latest state, and the edits that can be undone.
import { poll } from "../../lib/api.js";
import { ask } from "../../lib/dialog.js";
import { h, icon } from "../../lib/dom.js";
import { kbd, keys } from "../../lib/keys.js";
import { know } from "../../lib/labels.js";
import { go, href } from "../../lib/router.js";
import { toast } from "../../lib/toast.js";
import classesPanel from "./classes.js";
import clipsPanel from "./clips.js";
import { about, drawing, places } from "./common.js";
import trainingPanel from "./training.js";
import versionsPanel from "./versions.js";

const WHILE_TRAINING = 1000, AT_REST = 3500;

export default async function (root, { path: [name], query, signal, site }) {
  const api = about(name, signal), undoing = [];
  let asked = 0, lastAsked = 0;
  const page = {
    api, signal, site, query,
    model: await api.get("state"),

    async refresh() {
      const turn = ++asked, model = await api.get("state");
      if (turn !== asked) return;
      page.model = model;
      lastAsked = Date.now();
      await draw();
    },

    /** Make an edit, say so, and offer to undo it. */
    async change(words, route, body) {
      const undo = await api.post(route, body);
      undoing.push(undo);
      toast(words, { action: "Undo", run: () => page.undo(undo) });
      await page.refresh();
    },

    async undo(edit = undoing.at(-1)) {
      if (!undoing.includes(edit)) return toast("There is nothing to undo");
      undoing.splice(undoing.indexOf(edit), 1);
      await api.post("edit", edit);
      toast("Undone");
      await page.refresh();
    },

    async train() {
      await api.post("train");
      training.follow();
      await page.refresh();
    },

    /** Put a version to use, or with null keep the one that is. */
    async use(number) {
      const before = page.model.version;
      try {
        await api.post("use", { number });
      } finally {
        await page.refresh();
      }
      const back = before && before !== number ? { action: "Undo", run: () => page.use(before) } : {};
      if (number) toast(`Version ${number} is now in use`, back);
    },
  };

  async function remove() {
    if (!(await ask(`Delete ${name}?`, "Its lessons and all its versions are deleted for good. No recording is touched.", "Delete"))) return;
    await api.post("delete");
    go("models");
  }

  const heading = h("div.toolbar.models-heading");
  const drawHeading = drawing(heading, (facts, exists, canDelete, canTrain, isDue) => [
    h("a.button.quiet", { href: href("models"), ariaLabel: "All models", title: "All models" }, icon("left")),
    h("div.grow", h("h1", name), h("p.muted", facts)),
    canDelete && h("button.quiet", { onclick: remove, ariaLabel: "Delete the model", title: "Delete the model" }, icon("trash")),
    exists && h("a.button.quiet", { href: api.url("file"), download: "", ariaLabel: "Download the model", title: "Download the model" }, icon("download")),
    !page.model.refusal && h("button", { class: isDue && "primary", disabled: !canTrain, onclick: page.train, dataset: { key: "train" } }, "Train", kbd("t")),
  ]);

  const [training, classes, versions, clips] = [trainingPanel, classesPanel, versionsPanel, clipsPanel].map((panel) => panel(page));
  const panels = page.model.refusal ? [training, classes] : [training, classes, versions, clips];
  async function draw() {
    const { task, version, exists, uses, classes, is_begun_here, file, lack, training, fresh, undecided } = page.model;
    know(classes);
    const facts = [`${task} model`, exists ? version && `version ${version}` : "not trained yet", uses.length && `at work on ${places(uses)}`];
    drawHeading(facts.filter(Boolean).join(" · "), Boolean(exists && file), is_begun_here && !uses.length, !lack && !training, fresh > 0 && !undecided);
    await Promise.all(panels.map((panel) => panel.draw()));
  }

  const columns = page.model.refusal ? classes.element : h("div.models-columns", classes.element, clips.element, versions.element);
  root.append(heading, training.element, columns);
  await draw();
  if (page.model.refusal) return;
  keys(signal, [
    { key: "t", does: "Train", run: page.train },
    { key: "u", does: "Undo the last change", run: () => page.undo() },
  ]);
  poll(() => (page.model.training || Date.now() - lastAsked > AT_REST) && page.refresh(), WHILE_TRAINING, signal);
}
