// The dialog in which alerts are played and judged, one after another.
import { get, url } from "../../lib/api.js";
import { dialog } from "../../lib/dialog.js";
import { fill, h, icon } from "../../lib/dom.js";
import { moment } from "../../lib/format.js";
import { kbd, keys, showKeys } from "../../lib/keys.js";
import { load } from "../../lib/playback.js";
import { player, togglePlay } from "../../lib/player.js";
import { href, remember } from "../../lib/router.js";
import { box, screen, zone } from "../../lib/scene.js";
import { toast } from "../../lib/toast.js";
import { pictureOf, placeOf } from "./cards.js";
import { address, changes, noteSeen, verdictKeys } from "./verdicts.js";
import { trace, why } from "./why.js";

const LEAD = 1, SEEN_AFTER = 1500, TIMELINE_SPAN = 600;

function withoutClip(alert) {
  const still = screen("The alert's picture");
  if (alert.picture) still.image.src = pictureOf(alert);
  still.element.classList.add("player");
  still.element.append(h("p.fault", alert.end == null ? "Its clip is still being saved." : "This alert has no clip."));
  return { element: still.element };
}

function playing(alert, signal) {
  if (!alert.clip) return { ...withoutClip(alert), chart: trace(alert, () => {}) };
  const { element, video, overlay } = player({ poster: pictureOf(alert), loop: true, signal });
  const first = alert.clip.start, chart = trace(alert, (time) => (video.currentTime = time - first));
  load(video, { ...alert.clip, address: address(alert) }, Math.max(alert.start - first - LEAD, 0), signal, (words) => toast(words, { kind: "bad" }));
  let drawn;
  (function follow() {
    if (signal.aborted) return;
    const time = first + video.currentTime;
    const now = alert.trace.windows.find((each) => each.box && each.label === alert.label && each.start <= time && time < each.end) ?? null;
    if (now !== drawn) fill(overlay, alert.crop && zone(alert.zone, alert.crop), (drawn = now) && box(now.box, now.label));
    chart.follow(time);
    requestAnimationFrame(follow);
  })();
  return { element, video, chart };
}

function lessonWords({ model, taught, refusal }) {
  if (refusal) return refusal;
  const link = h("a", { href: href("models", [model]) }, model);
  if (!taught) return ["“Right” or “Wrong” makes this clip a lesson for ", link, "."];
  return taught.label ? [`Taught as “${taught.label}”. Train `, link, " to put its lessons to use."] : ["Its lesson for ", link, " waits for a label."];
}

/** `beside(id, step)` gives the id of a neighbouring alert. The result is the id that was shown last. */
export async function viewAlert(id, beside) {
  const stage = h("div.stack"), side = h("div.stack.why"), lesson = h("p.muted.lesson"), actions = h("div.row.grow.verdicts");
  const viewer = dialog({ title: "Alert", wide: true, body: h("div.alert-view", stage, h("div.stack", side, lesson)), actions });
  const title = viewer.element.querySelector("h2");
  let alert, video, showing, wanted;

  async function show(next) {
    showing?.abort();
    showing = new AbortController();
    const signal = AbortSignal.any([viewer.signal, showing.signal]);
    remember({ alert: (wanted = next) });
    alert = null;
    alert = await get(address({ id: next }), {}, signal);
    const played = playing(alert, signal);
    video = played.video;
    fill(title, alert.rule, h("span.muted", `${placeOf(alert)} · ${moment(alert.start)}`));
    fill(stage, played.element, played.chart.element);
    fill(side, why(alert));
    showMarks();
    const timer = setTimeout(noteSeen, SEEN_AFTER, alert);
    signal.addEventListener("abort", () => clearTimeout(timer));
    changes.addEventListener("alert", ({ detail }) => detail.id === next && clearTimeout(timer), { signal });
  }

  async function step(direction, isLastStep) {
    const next = await beside?.(wanted, direction);
    if (next) await show(next);
    else if (isLastStep && beside) viewer.close();
  }

  const bindings = verdictKeys(() => alert, () => step(1, true));
  const button = (key, name, symbol, isOn, kind = "") =>
    h(`button${kind}`, { ariaLabel: name, ariaPressed: isOn, dataset: { key }, onclick: bindings.find((each) => each.key === key).run }, icon(symbol), h("span", name), kbd(key));

  async function showMarks() {
    const shown = alert, middle = shown.start + TIMELINE_SPAN / 2;
    fill(
      actions,
      button("r", "Right", "check", shown.is_right === true, ".right"),
      button("w", "Wrong", "close", shown.is_right === false, ".wrong"),
      button("t", "It was…", "tag"),
      h("span.grow"),
      button("x", "Reviewed", "check", shown.reviewed, ".quiet"),
      button("s", "Keep", "star", shown.kept, ".quiet"),
      h("a.button.quiet", { href: href("events", ["timelines"], { camera: shown.camera, span: TIMELINE_SPAN, end: Math.round(middle) }), title: "Show it on the timeline" }, icon("clock")),
      shown.clip && h("a.button.quiet", { href: url(`${address(shown)}/video`), download: "", title: "Download the clip" }, icon("download")),
      beside && [[-1, "Newer (k)", "left"], [1, "Older (j)", "right"]].map(([direction, name, symbol]) => h("button.quiet", { title: name, onclick: () => step(direction) }, icon(symbol))),
    );
    if (!viewer.element.contains(document.activeElement)) viewer.element.querySelector(".body").focus();
    const taught = await get(`${address(shown)}/lesson`, {}, viewer.signal);
    if (shown === alert) fill(lesson, lessonWords(taught));
  }

  keys(viewer.signal, [
    { key: ["j", "ArrowRight"], does: "The next older alert", run: () => step(1) },
    { key: ["k", "ArrowLeft"], does: "The next newer alert", run: () => step(-1) },
    { key: " ", does: "Play or pause", run: () => video && togglePlay(video) },
    ...bindings,
    { key: "?", run: showKeys },
  ]);
  changes.addEventListener("alert", ({ detail }) => detail.id === alert?.id && (Object.assign(alert, detail), showMarks()), { signal: viewer.signal });
  await show(id).catch((error) => {
    if (error.name !== "AbortError") (viewer.close(), toast(error.message, { kind: "bad" }));
  });
  await viewer.closed;
  remember({ alert: null });
  return wanted;
}
