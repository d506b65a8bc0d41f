// A model's lessons and the user's own clips, as pictures to play, select, relabel and remove.
import { ask } from "../../lib/dialog.js";
import { fill, h, icon } from "../../lib/dom.js";
import { count, length } from "../../lib/format.js";
import { kbd, keys } from "../../lib/keys.js";
import { remember } from "../../lib/router.js";
import { drawing } from "./common.js";
import { sources } from "./training.js";
import { digits, labelOf, picture, provenance, relabel, setRemoved, viewClips } from "./viewer.js";

const AT_ONCE = 48;
const VIEWS = { "": "All", lessons: "Lessons", own: "Your clips", removed: "Removed" };

export default function (page) {
  const { api, signal, query } = page;
  const filter = { view: Object.hasOwn(VIEWS, query.view) ? query.view : "", label: query.label ?? "", count: AT_ONCE };
  const selected = new Set(), tiles = new Map();
  const [tools, grid, foot, selection] = [h("div.toolbar"), h("div.models-grid"), h("div"), h("div.row.models-selection")];
  let clips = [], asked = 0;

  function narrow(changes) {
    Object.assign(filter, changes, { count: AT_ONCE });
    remember(changes);
    selected.clear();
    return draw();
  }

  const opener = (id) => tiles.get(id)?.element.firstChild;
  const focused = () => document.activeElement.closest?.(".models-tile")?.dataset.id;
  const targets = () => (selected.size ? [...selected] : [focused()].filter(Boolean));

  function toggle(id) {
    if (id && !selected.delete(id)) selected.add(id);
    drawSelection();
  }

  /** Do something to the selected clips or the focused one, and leave the focus where it was. */
  async function act(action) {
    const ids = targets(), place = clips.findIndex(({ id }) => id === focused());
    if (!ids.length || (await action(ids)) === false) return;
    selected.clear();
    drawSelection();
    if (place >= 0) opener(clips[Math.min(place, clips.length - 1)]?.id)?.focus();
  }
  const choose = (label) => act((ids) => relabel(page, ids, label));
  const remove = () => act((ids) => setRemoved(page, ids, filter.view !== "removed"));

  async function empty() {
    if (!(await ask("Delete the removed lessons?", "Their footage is deleted for good. Your own clips are never deleted, and stay in this list.", "Delete"))) return;
    await api.post("discard");
    await page.refresh();
  }

  function tile({ id }) {
    const open = async () => opener(await viewClips(page, clips.map((each) => each.id), clips.findIndex((each) => each.id === id)))?.focus();
    const caption = h("span.models-caption"), box = h("input", { type: "checkbox", tabIndex: -1, ariaLabel: "Select", onchange: () => toggle(id) });
    const element = h("div.models-tile", { dataset: { id } }, h("button", { onclick: () => (selected.size ? toggle(id) : open()) }, picture(page, id), caption), h("label", box));
    const draw = drawing(caption, (clip) => {
      const [place, time] = provenance(clip);
      return [h("span.row", labelOf(clip), clip.test && h("span.badge", "test"), clip.seconds && h("small.models-length", length(clip.seconds))), h("small", { title: place }, place), h("small.muted", clip.was ? `filed under ${clip.was}` : time || (clip.origin ? "lesson" : "your clip"))];
    });
    return { element, box, draw };
  }

  const drawTools = drawing(tools, ({ view, label }, classes, hasOwn, removed) => [
    h("h2.grow", "Clips"),
    h("div.segmented", Object.entries(VIEWS).filter(([key]) => hasOwn || key === view || !["lessons", "own"].includes(key)).map(([key, title]) =>
      h("button", { ariaPressed: key === view, onclick: () => narrow({ view: key }), dataset: { key: title } }, title, key === "removed" && removed > 0 && h("small", removed)),
    )),
    h("select", { ariaLabel: "Class", onchange: ({ target }) => narrow({ label: target.value }), dataset: { key: "class" } },
      h("option", { value: "" }, "Every class"), [...new Set([...classes, label])].filter(Boolean).map((name) => h("option", { value: name, selected: name === label }, name))),
  ]);

  const drawFoot = drawing(foot, (shown, total, view, isNarrowed, own, isBegunHere) => {
    const more = () => ((filter.count += 2 * AT_ONCE), draw());
    const hint = view === "removed" ? "A clip that you remove waits here, and can be restored." : sources(page.site);
    if (!total) return h("div.empty", icon("tag"), h("h2", view === "removed" ? "Nothing is removed" : isNarrowed ? "No such clips" : "No lessons yet"), h("p", hint));
    const where = own.clips ? ["Your own clips are read from ", h("code", own.folder), ", which is never changed."] : !isBegunHere && ["To train it on its first clips too, name their folder as ", h("code", "training_folder"), " in the config, or with ", h("code", "review --training-folder"), "."];
    return h(
      "div.stack.models-foot",
      shown < total && h("button", { onclick: more, dataset: { key: "more" } }, `Show more of the ${count(total, "clip")}`),
      view === "removed" ? h("button.danger", { onclick: empty }, icon("trash"), "Delete removed lessons for good") : h("small.muted", where),
    );
  });

  const drawActions = drawing(selection, (size, isRemoved) => [
    h("b.grow", `${size} selected`),
    h("button", { onclick: () => choose() }, icon("tag"), "Label", kbd("c")),
    h("button", { class: !isRemoved && "danger", onclick: remove }, icon(isRemoved ? "undo" : "trash"), isRemoved ? "Restore" : "Remove", kbd("d")),
    h("button.quiet", { ariaLabel: "Select none", onclick: selectNone }, icon("close")),
  ]);

  function drawSelection() {
    for (const [id, { box }] of tiles) box.checked = selected.has(id);
    selection.hidden = !selected.size;
    drawActions(selected.size, filter.view === "removed");
  }

  function selectNone() {
    selected.clear();
    drawSelection();
  }

  async function draw() {
    const { classes, own, removed, is_begun_here } = page.model;
    drawTools(filter, classes, own.clips > 0, removed);
    const turn = ++asked, found = await api.get("clips", filter);
    if (turn !== asked) return;
    clips = found.clips;
    const ids = new Set(clips.map(({ id }) => id));
    for (const id of tiles.keys()) if (!ids.has(id)) [tiles, selected].forEach((each) => each.delete(id));
    for (const clip of clips) {
      if (!tiles.has(clip.id)) tiles.set(clip.id, tile(clip));
      tiles.get(clip.id).draw(clip);
    }
    const elements = clips.map(({ id }) => tiles.get(id).element), was = focused();
    if (elements.length !== grid.children.length || elements.some((each, n) => each !== grid.children[n])) {
      fill(grid, elements);
      opener(was)?.focus({ preventScroll: true });
    }
    drawFoot(clips.length, found.total, filter.view, Boolean(filter.view || filter.label), own, is_begun_here);
    drawSelection();
  }

  function move(by) {
    const place = clips.findIndex(({ id }) => id === focused());
    opener(clips[place < 0 ? 0 : place + by]?.id)?.focus();
  }
  const columns = () => getComputedStyle(grid).gridTemplateColumns.split(" ").length;
  grid.onkeydown = (event) => {
    const rows = { ArrowUp: -1, ArrowDown: 1 }[event.key];
    if (!rows) return;
    event.preventDefault();
    move(rows * columns());
  };
  if (!page.model.refusal) {
    keys(signal, [
      { key: ["j", "ArrowRight"], does: "Next clip; Enter plays it", run: () => move(1) },
      { key: ["k", "ArrowLeft"], does: "Previous clip", run: () => move(-1) },
      { key: "x", does: "Select the clip", run: () => toggle(focused()) },
      { key: "a", does: "Select all that are shown", run: () => (clips.forEach(({ id }) => selected.add(id)), drawSelection()) },
      { key: "Escape", run: selectNone },
      { key: "c", does: "Change the label; a digit chooses a class at once", run: () => choose() },
      { key: ["d", "Delete"], does: "Remove, or restore", run: remove },
      digits(page, choose),
    ]);
  }
  return { element: h("section.stack.models-clips", tools, grid, foot, selection), draw };
}
