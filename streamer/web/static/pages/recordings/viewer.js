// The dialog that plays a recording, and in which a stretch is chosen, labelled or searched for.
import { get, url } from "../../lib/api.js";
import { dialog } from "../../lib/dialog.js";
import { fill, h, icon, placed, setStyle } from "../../lib/dom.js";
import { length } from "../../lib/format.js";
import { kbd, keys, showKeys } from "../../lib/keys.js";
import { chip } from "../../lib/labels.js";
import { load } from "../../lib/playback.js";
import { togglePlay } from "../../lib/player.js";
import { remember } from "../../lib/router.js";
import { findings, stretchOf } from "./cards.js";
import { thumbnail, timeline } from "./timeline.js";
import { clamp, isStill, stamp, when } from "./times.js";

const SPEEDS = [1, 2, 4, 8, 0.5];
const LEAD = 1; // seconds that are played on each side of a chosen stretch
const BOX_LASTS = 0.8;

const tool = (name, title, onclick, more = {}) => h("button.quiet", { title, ariaLabel: title.replace(/ \(.*/, ""), onclick, ...more }, icon(name));

const deeds = (stretch, teacher, onLike) =>
  h("div.row.rec-deeds",
    h("button.primary", { onclick: () => teacher.teach(stretch()) }, icon("tag"), "Label", kbd("t")),
    h("button", { onclick: () => onLike(stretch()) }, icon("search"), "More like this", kbd("m")));

/** Show one of a list's items, each of which is `{file}` or a moment. It gives the last one's place. */
export async function openViewer({ items, place, time, teacher, onLike }) {
  const body = h("div.stack"), viewer = dialog({ title: "Recording", body, wide: true });
  let leaving = new AbortController(), shown;
  const step = (by) => items()[place + by] && show(place + by);

  function show(wanted, start) {
    leaving.abort();
    leaving = new AbortController();
    const item = items()[(place = wanted)], { file } = item;
    const hadFocus = body.contains(document.activeElement) && document.activeElement.ariaLabel;
    const paging = items().length > 1 && [
      tool("left", "Previous (k)", () => step(-1), { disabled: !place }),
      h("small.muted.wide-only", `${place + 1} of ${items().length}`),
      tool("right", "Next (j)", () => step(1), { disabled: place === items().length - 1 }),
    ];
    const kind = file.state === "unreadable" || file.seconds == null || isStill(file) ? unplayed : played;
    shown = kind({ item, start, teacher, onLike, paging, signal: AbortSignal.any([leaving.signal, viewer.signal]) });
    fill(viewer.element.querySelector("h2"), (viewer.element.ariaLabel = file.name));
    fill(body, shown.elements, file.fault && file.state !== "unreadable" && h("p.notice.warn", `This file is ${file.fault}.`));
    ([...body.querySelectorAll("button:enabled")].find((each) => hadFocus && each.ariaLabel === hadFocus) ?? body.parentElement).focus();
    remember({ file: file.id, t: item.start?.toFixed(1) ?? start });
  }

  viewer.element.classList.add("rec-viewer");
  const binding = (key, does, action) => ({ key, does, run: (event) => shown.actions?.[action](event) });
  keys(viewer.signal, [
    { key: "j", does: "Next", run: () => step(1) },
    { key: "k", does: "Previous", run: () => step(-1) },
    binding(" ", "Play or pause", "play"),
    binding(["ArrowLeft", "ArrowRight"], "A second back or on; ten with Shift", "nudge"),
    binding(["PageUp", "PageDown"], "A twentieth of the recording back or on", "leap"),
    binding("n", "The next unusual moment in this recording", "nextUnusual"),
    binding("s", "Change the speed", "speed"),
    binding(["+", "-"], "Zoom the timeline", "zoom"),
    binding("i", "Begin the stretch here", "begin"),
    binding("o", "End the stretch here", "end"),
    binding("x", "Forget the stretch, and play on", "clear"),
    ...teacher.bindings(() => shown.stretch?.()),
    { key: "m", does: "More like this", run: () => shown.stretch && onLike(shown.stretch()) },
    { key: "?", run: showKeys },
  ]);
  show(place, time);
  await viewer.closed;
  return place;
}

/** A photograph, or a file that cannot be played. */
function unplayed({ item, teacher, onLike, paging }) {
  const { file } = item, isPhoto = file.state !== "unreadable" && isStill(file);
  const picture = isPhoto
    ? h("img", { src: url(`recordings/files/${file.id}/picture`, { large: true }), alt: file.name })
    : h("p.fault", file.fault ? `It cannot be read: ${file.fault}.` : "It has not been looked at yet.");
  const stretch = isPhoto ? () => stretchOf(item) : null;
  return { elements: [h("div.screen.player", picture), h("div.row", paging, h("span.grow"), isPhoto && deeds(stretch, teacher, onLike))], stretch };
}

function played({ item, start, teacher, onLike, paging, signal }) {
  const { file } = item, isMoment = item.start != null;
  let chosen = isMoment ? { start: item.start, end: item.end } : null, moments = [], last, drawn;
  const video = h("video", { muted: true, autoplay: true, playsInline: true, poster: thumbnail(file, start ?? item.peak ?? 0), onclick: () => togglePlay(video) });
  const [box, fault] = [h("div.rec-box", { hidden: true }), h("p.fault", { hidden: true })];
  const screen = h("div.screen.player", { style: { "--shape": file.width / file.height } }, h("div.picture", video, h("div.overlay", box)), fault);
  const seek = (time) => (video.currentTime = last = clamp(time, 0, file.seconds));
  const choose = (stretch) => (line.setStretch((chosen = stretch)), drawLabelling());
  const line = timeline({ file, isClose: isMoment, onSeek: seek, onChoose: choose, signal });
  const stretch = () => (chosen ? { file, ...chosen } : stretchOf({ file }, video.currentTime));
  const actions = {
    play: () => togglePlay(video),
    nudge: ({ key, shiftKey }) => seek(video.currentTime + (key === "ArrowLeft" ? -1 : 1) * (shiftKey ? 10 : 1)),
    leap: ({ key }) => seek(video.currentTime + ((key === "PageUp" ? -1 : 1) * file.seconds) / 20),
    speed: () => (video.playbackRate = video.defaultPlaybackRate = SPEEDS[(SPEEDS.indexOf(video.playbackRate) + 1) % SPEEDS.length]),
    zoom: ({ key }) => line.zoom(key === "+" ? 1 / 3 : 3),
    clear: () => choose(null),
    begin() {
      const start = Math.min(video.currentTime, Math.max(file.seconds - 1, 0));
      choose({ start, end: chosen?.end > start + 0.3 ? chosen.end : Math.min(start + 3, file.seconds), isOpen: true });
    },
    end() {
      const end = Math.max(video.currentTime, Math.min(1, file.seconds));
      choose({ start: chosen?.start < end - 0.3 ? chosen.start : Math.max(end - 3, 0), end });
    },
    nextUnusual() {
      const found = moments.find((each) => each.start > (chosen?.start ?? video.currentTime)) ?? moments[0];
      if (found) choose({ start: found.start, end: found.end }), seek(found.start - LEAD);
    },
  };

  const toggleSound = ({ currentTarget }) => fill(currentTarget, icon((video.muted = !video.muted) ? "muted" : "sound"));
  const [clock, labelling] = [h("time"), h("div.row.rec-labelling")];
  const [playButton, speedButton] = [tool("pause", "Play or pause (Space)", actions.play, { class: "rec-play" }), h("button.quiet", { title: "Speed (s)", onclick: actions.speed }, "1×")];
  const unusualButton = h("button.quiet", { hidden: true, title: "The next unusual moment (n)", ariaLabel: "Next unusual", onclick: actions.nextUnusual }, icon("warning"), h("span.wide-only", "Next unusual"));
  const controls = h("div.row.rec-controls",
    playButton, clock, speedButton,
    file.is_plain && tool("muted", "Sound on or off", toggleSound, { class: "wide-only" }),
    unusualButton, h("span.grow"),
    tool("minus", "Zoom out (-)", () => line.zoom(3)), tool("plus", "Zoom in (+)", () => line.zoom(1 / 3)),
    screen.requestFullscreen && tool("expand", "Full screen", () => screen.requestFullscreen(), { class: "wide-only" }),
    paging);

  function drawLabelling() {
    const quick = teacher.classes.slice(0, 6).map((label, index) =>
      h("button.choice", { title: `Label it as ${label}`, onclick: () => teacher.teach(stretch(), label) }, kbd(`${index + 1}`), chip(label)));
    const given = chosen ? teacher.lessonsIn(file, chosen.start, chosen.end).slice(-1) : [];
    const hadFocus = labelling.contains(document.activeElement);
    fill(labelling,
      h("div.row.grow.rec-stretch",
        chosen
          ? [h("b", `${stamp(chosen.start, 1)} – ${stamp(chosen.end, 1)}`), h("span.muted", length(chosen.end - chosen.start)), tool("close", "Forget the stretch (x)", actions.clear)]
          : h("span.muted", "Drag on the timeline to choose a stretch"),
        chosen && chosen.start === item.start && findings(item),
        given.map((lesson) => h("button.quiet", { title: "Remove this label", onclick: () => teacher.remove(lesson) }, icon("check"), lesson.label, icon("trash")))),
      h("div.row", quick),
      deeds(stretch, teacher, onLike));
    if (hadFocus) labelling.closest(".body").focus();
    line.setLessons(teacher.lessonsIn(file));
  }

  /** A chosen stretch is played over and over, unless its end is still to be marked. */
  function tick() {
    if (signal.aborted) return;
    requestAnimationFrame(tick);
    const now = video.readyState ? video.currentTime : last, turn = chosen && Math.min(chosen.end + LEAD, file.seconds - 0.06);
    if (chosen && !chosen.isOpen && last < turn && now >= turn && (!video.paused || video.ended)) {
      seek(chosen.start - LEAD);
      return video.play().catch(() => {});
    }
    if ((last = now) === drawn) return;
    line.setTime((drawn = now));
    fill(clock, h("b", stamp(now, 1)), ` / ${stamp(file.seconds)}`, file.recorded && h("span.wide-only", ` · ${when(file, now)}`));
    const boxed = moments.find((each) => each.box && Math.abs(each.peak - now) < BOX_LASTS);
    if (!(box.hidden = !boxed)) setStyle(box, placed(boxed.box));
  }

  for (const name of ["play", "pause"]) video.addEventListener(name, () => fill(playButton, icon(video.paused ? "play" : "pause")));
  video.onratechange = () => fill(speedButton, `${video.playbackRate}×`);
  teacher.addEventListener("change", drawLabelling, { signal });
  last = clamp(start ?? (isMoment ? item.start - LEAD : 0), 0, file.seconds);
  load(video, { ...file, address: `recordings/files/${file.id}` }, last, signal, (words) => (fill(fault, words).hidden = false));
  get(`recordings/files/${file.id}`, {}, signal).then((details) => {
    moments = details.moments.sort((one, other) => one.start - other.start);
    unusualButton.hidden = !moments.length;
    line.setLevels(details.levels);
    drawn = null;
  });
  choose(chosen);
  tick();
  return { elements: [screen, controls, line.element, labelling], actions, stretch };
}
