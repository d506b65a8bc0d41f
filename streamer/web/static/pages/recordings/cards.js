// The grid of recordings or of moments. An item is `{file}` for a recording, or else a moment of one.
import { url } from "../../lib/api.js";
import { fill, h, icon, placed } from "../../lib/dom.js";
import { length, percent } from "../../lib/format.js";
import { chip } from "../../lib/labels.js";
import { thumbnail } from "./timeline.js";
import { baseName, clamp, isStill, stamp, when } from "./times.js";

const WHOLE_UP_TO = 12, AROUND = 4, PREVIEW = 4, HOVER = 350;
const REASONS = {
  speed: "Fast", crowd: "All hurry", direction: "Rare direction", movement: "Rare place", agitation: "Abrupt motion",
  shape: "Odd shape", appearance: "Looks different", covered: "Camera covered", turned: "Camera turned",
  defocused: "Out of focus", frozen: "Frozen picture",
};

/** What a label or a search applies to: a moment, all of a short recording, or the seconds around a time. */
export function stretchOf({ file, start, end }, time = file.seconds / 2) {
  if (start != null) return { file, start, end };
  if (file.seconds <= WHOLE_UP_TO) return { file, start: 0, end: file.seconds };
  start = clamp(time - AROUND / 2, 0, file.seconds - AROUND);
  return { file, start, end: start + AROUND };
}

/** Why a moment is on its list. */
export function findings({ level, reason, scores }) {
  const ranked = Object.entries(scores ?? {}).sort((one, other) => other[1] - one[1]);
  if (scores) return ranked.slice(0, ranked.length > 2 ? 2 : 1).map(([label, score]) => chip(label, percent(score)));
  if (level == null) return null;
  const title = "A level of 1 is the most that is usual for this camera";
  return h("span.badge", { title, class: level > 1 && "bad" }, level > 1 ? [REASONS[reason] ?? reason, h("span.wide-only", `· ${level.toFixed(2)}`)] : `Level ${level.toFixed(2)}`);
}

function state(file) {
  if (file.state === "unreadable") return h("span.badge.bad", "Cannot be read");
  if (file.state === "waiting") return h("span.badge", icon("clock"), file.share ? `${percent(file.share)} read` : "Waiting");
  return [file.fault && h("span.badge.warn", { title: file.fault }, "Damaged"), file.level > 1 && h("span.badge.bad", `Unusual · ${file.level.toFixed(2)}`)];
}

/** Under the mouse, a moment plays, and a recording is skimmed from left to right. */
function preview(screen, image, { file, start, end }) {
  let timer, video, resting;
  screen.onpointerenter = ({ pointerType }) => {
    if (pointerType !== "mouse" || isStill(file)) return;
    if (start == null) return (resting = image.src);
    const src = url(`recordings/files/${file.id}/piece`, { start, end: Math.min(end, start + PREVIEW) });
    timer = setTimeout(() => image.after((video = h("video", { src, muted: true, autoplay: true, loop: true, playsInline: true }))), HOVER);
  };
  screen.onpointermove = ({ clientX }) => {
    if (!resting) return;
    const { left, width } = screen.getBoundingClientRect(), share = Math.round((20 * (clientX - left)) / width) / 20;
    image.src = thumbnail(file, clamp(share, 0, 1) * file.seconds);
    screen.style.setProperty("--skimmed", share);
  };
  screen.onpointerleave = () => {
    clearTimeout(timer);
    video?.remove();
    if (resting) image.src = resting;
    resting = null;
    screen.style.removeProperty("--skimmed");
  };
}

function card(item, folder, labels, onclick) {
  const { file, start, end, peak, box } = item, isMoment = start != null;
  const hasPicture = file.seconds != null && file.state !== "unreadable";
  const image = hasPicture && h("img", { src: thumbnail(file, peak ?? file.seconds / 2), alt: "", loading: "lazy" });
  const screen = h("span.screen",
    hasPicture
      ? h("span.picture", { style: { "--shape": file.width / file.height } }, image, box && h("span.overlay", h("span.rec-box", { style: placed(box) })))
      : icon(file.fault ? "warning" : "recordings"),
    h("span.labels", labels.map((label) => chip(label))),
    hasPicture && h("small.length", isStill(file) ? "Photo" : length(isMoment ? end - start : file.seconds)));
  if (hasPicture) preview(screen, image, item);
  const place = file.name.slice(folder ? folder.length + 1 : 0, -baseName(file).length - 1);
  const note = [isMoment && !isStill(file) && `at ${stamp(start)}`, place, !isMoment && when(file), file.state === "unreadable" && file.fault];
  return h("button.rec-card", { onclick, title: [file.name, when(file, start)].filter(Boolean).join("\n") },
    screen,
    h("span.words", h("b", baseName(file)), h("small.muted", note.filter(Boolean).join(" · ")), h("span.row", isMoment ? findings(item) : state(file))));
}

/** `show` keeps the cards that have not changed, so that a list can be refreshed under the user's hands. */
export function grid({ folder, teacher, onOpen, signal }) {
  const element = h("div.cards.rec-grid"), wanting = [];
  let items = [], made = new Map(), fetching = false;
  const place = () => [...element.children].indexOf(document.activeElement);

  /** A search's cards begin with the nearest thumbnail. One at a time, they get their own frame. */
  async function sharpen() {
    for (fetching = true; wanting.length && !signal.aborted; ) {
      if (document.querySelector("dialog[open]")) await new Promise((resolve) => setTimeout(resolve, 500));
      else await wanting.shift()();
    }
    fetching = false;
  }

  function show(given = items) {
    const [before, focused] = [made, items[place()]];
    items = given;
    made = new Map(items.map((item) => {
      const labels = [...new Set(teacher.lessonsIn(item.file, item.start, item.end).map((each) => each.label))];
      const key = JSON.stringify([item, labels]);
      const own = before.get(key) ?? card(item, folder, labels, () => onOpen([...element.children].indexOf(own)));
      if (item.similarity != null && !before.has(key)) {
        const src = url(`recordings/files/${item.file.id}/picture`, { t: item.peak });
        wanting.push(() => h("img", { src }).decode().then(() => (own.querySelector("img").src = src), () => {}));
      }
      return [key, own];
    }));
    const cards = [...made.values()];
    if (cards.length === element.children.length && cards.every((each, index) => each === element.children[index])) return;
    const shapes = items.filter(({ file }) => file.width).map(({ file }) => file.width / file.height).sort((one, other) => one - other);
    element.style.setProperty("--usual-shape", clamp(shapes[shapes.length >> 1] ?? 1.5, 4 / 3, 16 / 9));
    fill(element, cards);
    // The focus stays with its moment, so that a key never labels one that has taken its place.
    cards[items.findIndex(({ file, start }) => file.id === focused?.file.id && start === focused.start)]?.focus({ preventScroll: true });
    if (!fetching) sharpen();
  }

  teacher.addEventListener("change", () => show(), { signal });
  return {
    element,
    show,
    items: () => items,
    focused: () => items[place()],
    focus: (index) => element.children[index]?.focus(),
    move: (by) => element.children[place() < 0 ? 0 : clamp(place() + by, 0, items.length - 1)]?.focus(),
    columns: () => getComputedStyle(element).gridTemplateColumns.split(" ").length,
  };
}
