// The page's lists. Each says how to fetch `count` items, and what to say above them or in their place.
import { get, post, url } from "../../lib/api.js";
import { h, icon } from "../../lib/dom.js";
import { count as counted } from "../../lib/format.js";
import { href, remember } from "../../lib/router.js";
import { baseName, stamp } from "./times.js";

const MOST_AT_ONCE = 1000;

const empty = (name, title, ...text) => h("div.empty", icon(name), h("h2", title), text.map((each) => (typeof each === "string" ? h("p", each) : each)));
const hint = (...text) => h("p.muted", text);
const isReading = ({ totals }) => totals.files_read + totals.unreadable < totals.files;

async function paged(path, query, count, signal) {
  const found = [];
  for (let page; found.length < count && (page?.length ?? MOST_AT_ONCE) === MOST_AT_ONCE; found.push(...page)) {
    page = await get(path, { ...query, skip: found.length, count: Math.min(count - found.length, MOST_AT_ONCE) }, signal);
  }
  return found;
}

const recordings = async (query, count, signal) => (await paged("recordings/files", query, count, signal)).map((file) => ({ file }));

export function all({ folder, query, reload, signal }) {
  let order = query.order ?? "name";
  const orders = { name: "By name", newest: "By date", unusual: "By level" };
  const onchange = ({ target }) => (remember({ order: (order = target.value) }), reload());
  return {
    fetch: (count) => recordings({ folder, order }, count, signal),
    tools: h("select", { ariaLabel: "Order", onchange }, Object.entries(orders).map(([value, name]) => h("option", { value, selected: value === order }, name))),
    words: (items, { activity }) => !items.length && (activity.title.startsWith("Looking")
      ? empty("recordings", "Looking for recordings…")
      : empty("recordings", "No recordings here", "Videos and photos appear a few seconds after they are put in this folder, or in any folder inside it.")),
  };
}

export function unusual({ folder, signal }) {
  return {
    fetch: (count) => paged("recordings/unusual", { folder }, count, signal),
    words(items, overview) {
      const rule = "A moment is compared with the other footage from its camera, so there must be at least 15 seconds of that.";
      if (!items.length) return isReading(overview) ? empty("clock", "Nothing yet", "Moments appear here as the recordings are read.") : empty("warning", "Nothing to compare", rule);
      const { unjudged } = overview.totals;
      return hint(
        items[0].level > 1 ? "What stands out most from each camera's usual footage. " : "Nothing passes level 1, which is the most that is usual for its camera. These come nearest. ",
        unjudged > 0 && h("span", { title: rule }, `Left out: ${counted(unjudged, "recording")} with too little footage of the same view.`));
    },
  };
}

export function unsure({ folder, teacher, signal }) {
  let isLooking = true, asked = null, taught;
  return {
    needsOverview: true,
    isBusy: () => isLooking,
    async fetch(count, { totals }) {
      const { model, is_trained } = teacher.state;
      if (!is_trained) return (isLooking = false), [];
      // It is asked again when the reading is done, and not after every file.
      const question = JSON.stringify([model, totals.files_read > 0, isReading({ totals })]);
      if (question !== asked) {
        await post("recordings/doubts", { model, folder }, signal);
        [asked, taught] = [question, teacher.state.lessons];
      }
      const { moments, is_looking } = await get("recordings/doubts", { model, folder }, signal);
      isLooking = is_looking;
      const isTaught = ({ file, start, end }) => taught.some((each) => each.file === file.id && each.start < end && each.end > start);
      return moments.filter((each) => !isTaught(each)).slice(0, count);
    },
    words(items, overview) {
      if (!teacher.state.is_trained) {
        return empty("models", "First, make a model",
          h("ol", h("li", "Find a few moments of what you are looking for, and label them."), h("li", "Label a few ordinary moments as background."), h("li", "Press Train.")),
          "This list then offers the moments that the model is least sure of. Labelling those teaches it most.",
          h("a.button", { href: href("recordings", ["unusual"], { folder }) }, "Begin with the unusual moments"));
      }
      if (items.length) return hint("The model hesitates most at these moments. Label some, and train it again.", isLooking && " Still looking for more…");
      if (overview.is_paused) return empty("clock", "Reading is paused", "Resume it to find these moments.");
      return isLooking || isReading(overview) ? empty("clock", "Looking…", "The model is being run on the recordings.") : empty("check", "Nothing left to ask about");
    },
  };
}

export function like({ folder, query, signal }) {
  const [id, start, end] = (query.like ?? "").split("_").map(Number);
  let file;
  return {
    isFixed: true,
    async fetch(count) {
      file ??= (await get(`recordings/files/${id}`, {}, signal)).file;
      return get(`recordings/files/${id}/like`, { start, end, folder, count: Math.min(count, MOST_AT_ONCE) }, signal);
    },
    words: (items) => [
      h("div.row.rec-example",
        h("img", { src: url(`recordings/files/${id}/picture`, { t: (start + end) / 2 }), alt: "" }),
        h("p.grow", h("b", `Like ${baseName(file)}, ${stamp(start)}–${stamp(end)}`), h("br"), h("span.muted", "The most alike come first."))),
      !items.length && empty("search", "Nothing else to compare it with"),
    ],
  };
}

/** Recordings whose names hold the words come first. They are all there is until words are turned on. */
export function search({ folder, query, reload, signal }) {
  const words = query.words ?? "";
  let isWhole = false;
  const turnOn = async () => (await post("recordings/words"), reload());
  return {
    needsOverview: true,
    get isFixed() {
      return isWhole;
    },
    async fetch(count, { words: state, totals }) {
      const searching = state.files > 0 ? get("recordings/search", { words, folder, count: Math.min(count, MOST_AT_ONCE) }, signal) : [];
      const [named, found] = await Promise.all([recordings({ folder, named: words }, state.files > 0 ? 6 : count, signal), searching]);
      isWhole = state.files >= totals.files - totals.unreadable;
      return [...named, ...found];
    },
    words(items, { words: state, totals }) {
      const readable = totals.files - totals.unreadable;
      if (state.files > 0) return hint(`The best matches for “${words}” come first.`, state.files < readable && ` So far, ${state.files} of ${counted(readable, "recording")} can be searched.`);
      const advice = state.lack
        ? [h("p", "It needs a neural network, which is an extra. Run this in streamer's folder, and then start streamer again:"), h("code", 'pip install ".[cpu]"'),
          h("p", "With an NVIDIA GPU, ", h("code", 'pip install ".[gpu]"'), " is much faster.")]
        : state.is_on && !state.refusal
          ? [h("p", "The model is being fetched, and the recordings read. Matches will appear here by themselves.")]
          : [state.refusal && h("p.notice.bad", state.refusal),
            h("p", "It downloads a model of about 1.5 GB once, and reads each recording again. Your footage stays on this machine."),
            h("button.primary", { onclick: turnOn }, state.refusal ? "Try again" : "Turn on search by words")];
      return [
        h("div.card.stack.rec-offer", h("h2", "Search by what is in the picture"), advice, h("p.muted", "Without it, you can still search by example: open any moment and press “More like this”.")),
        hint(items.length ? `Recordings with “${words}” in their names:` : `No recording has “${words}” in its name.`),
      ];
    },
  };
}
