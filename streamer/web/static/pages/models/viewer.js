// Playing clips one after another, and relabelling or removing each.
import { dialog } from "../../lib/dialog.js";
import { fill, h, icon } from "../../lib/dom.js";
import { count, length, moment } from "../../lib/format.js";
import { kbd, keys } from "../../lib/keys.js";
import { chip, pickLabel } from "../../lib/labels.js";
import { player, togglePlay } from "../../lib/player.js";
import { drawing } from "./common.js";

export function picture({ api }, id) {
  const onerror = () => fill(frame, icon("warning"), h("small", "Cannot be read"));
  const frame = h("span.models-picture", h("img", { src: api.url(`clips/${id}/picture`), alt: "", loading: "lazy", onerror }));
  return frame;
}

/** Give where a clip came from, and when. */
export function provenance({ origin, file, start }) {
  const into = (seconds) => (seconds ? `from ${length(seconds)}` : "");
  if (!origin) return [file, into(start)];
  if (origin.source.startsWith("/") && origin.time < 1e9) return [origin.source.split("/").at(-1), into(origin.time)];
  return [origin.zone ? `${origin.source} (${origin.zone})` : origin.source, moment(origin.time)];
}

export const labelOf = ({ label }) => (label ? chip(label) : h("span.badge.warn", "Needs a label"));

const each = (ids, value) => Object.fromEntries(ids.map((id) => [id, value]));

/** Ask for the label if none is given. It says whether anything was changed. */
export async function relabel(page, ids, label) {
  label ??= await pickLabel({ title: ids.length > 1 ? `What are these ${ids.length} clips?` : undefined, classes: page.model.classes });
  if (label) await page.change(`Labelled ${count(ids.length, "clip")} ${label}`, "edit", { labels: each(ids, label), removed: each(ids, false) });
  return Boolean(label);
}

export const setRemoved = (page, ids, isRemoved) =>
  page.change(`${isRemoved ? "Removed" : "Restored"} ${count(ids.length, "clip")}`, "edit", { removed: each(ids, isRemoved) });

export const digits = (page, run) => ({
  key: [..."123456789"],
  run: ({ key }) => page.model.classes[key - 1] && run(page.model.classes[key - 1]),
});

export function viewClips(page, ids, index) {
  const screen = h("div"), about = h("div.stack");
  let clip, video, playing = new AbortController();

  /** The clip is fetched whole, since some browsers play only what they can ask for in parts. */
  async function play(id) {
    playing.abort();
    const { signal } = (playing = new AbortController());
    const made = player({ poster: page.api.url(`clips/${id}/picture`), loop: true, signal });
    fill(screen, made.element);
    video = made.video;
    const answer = await fetch(page.api.url(`clips/${id}/video`), { signal });
    const source = (made.video.src = URL.createObjectURL(await answer.blob()));
    signal.addEventListener("abort", () => URL.revokeObjectURL(source));
  }

  const draw = drawing(about, (clip, classes, index) => {
    const facts = [...provenance(clip), clip.seconds && length(clip.seconds), clip.said && `the model said ${clip.said}`, clip.was && `filed under ${clip.was}`, clip.test && "kept for testing"];
    const button = (key, properties, ...inside) => h("button", { ...properties, dataset: { key } }, ...inside);
    const steps = h(
      "div.row.models-steps",
      button("back", { ariaLabel: "Previous clip", disabled: !index, onclick: () => step(-1) }, icon("left")),
      h("small.muted", `${index + 1} of ${ids.length}`),
      button("on", { ariaLabel: "Next clip", disabled: index + 1 === ids.length, onclick: () => step(1) }, icon("right")),
    );
    return [
      h("div.row", labelOf(clip), clip.removed && h("span.badge.bad", "Removed"), h("span.muted.grow.models-facts", facts.filter(Boolean).join(" · ")), steps),
      h(
        "div.row.picker",
        classes.slice(0, 9).map((label, n) => button(`as ${label}`, { class: "choice", ariaPressed: label === clip.label, onclick: () => choose(label) }, kbd(`${n + 1}`), chip(label))),
        !page.model.ordinary && button("other", { onclick: () => choose() }, "Other…", kbd("c")),
        button("remove", { class: clip.removed ? "" : "danger", onclick: toggleRemoved }, icon(clip.removed ? "undo" : "trash"), clip.removed ? "Restore" : "Remove", kbd("d")),
      ),
    ];
  });

  async function describe() {
    const id = ids[index], found = await page.api.get(`clips/${id}`);
    if (id === ids[index]) draw((clip = found), page.model.classes, index);
  }

  async function step(by) {
    if (!ids[index + by]) return describe();
    clip = null;
    await Promise.all([play(ids[(index += by)]), describe()]);
  }

  async function choose(label) {
    if (clip && (await relabel(page, [clip.id], label))) await step(1);
  }

  async function toggleRemoved() {
    if (!clip) return;
    await setRemoved(page, [clip.id], !clip.removed);
    await step(1);
  }

  const viewer = dialog({ title: "What the model sees", body: h("div.stack", screen, about) });
  viewer.element.classList.add("models-viewer");
  viewer.signal.addEventListener("abort", () => playing.abort());
  keys(viewer.signal, [
    { key: ["ArrowRight", "j"], run: () => step(1) },
    { key: ["ArrowLeft", "k"], run: () => step(-1) },
    { key: " ", run: () => togglePlay(video) },
    { key: "c", run: () => choose() },
    { key: ["d", "Delete"], run: toggleRemoved },
    { key: "u", run: () => page.undo().then(describe) },
    digits(page, choose),
  ]);
  step(0);
  return viewer.closed.then(() => ids[index]);
}
