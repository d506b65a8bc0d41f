// The Recordings page: a folder's recordings, and the moments in them that are worth a look.
import { get, poll, post } from "../lib/api.js";
import { fill, h, icon } from "../lib/dom.js";
import { count, length } from "../lib/format.js";
import { keys } from "../lib/keys.js";
import { href, remember } from "../lib/router.js";
import { toast } from "../lib/toast.js";
import { grid, stretchOf } from "./recordings/cards.js";
import * as lists from "./recordings/lists.js";
import { folderList, progress } from "./recordings/progress.js";
import { Teacher, teachingBar } from "./recordings/teacher.js";
import { openViewer } from "./recordings/viewer.js";

const PAGE = 60;
const TABS = { all: "All", unusual: "Unusual", unsure: "Least sure" };

export default async function (root, { path, query, signal, site }) {
  const folder = query.folder ?? "", name = path[0] in lists ? path[0] : "all";
  const linkTo = (tab, more) => href("recordings", tab === "all" ? [] : [tab], { folder, ...more });
  const inFolder = (other) => linkTo(name, { folder: other, words: query.words, like: query.like });
  const onLike = ({ file, start, end }) => (location.hash = linkTo("like", { like: `${file.id}_${start.toFixed(2)}_${end.toFixed(2)}` }));
  const teacher = new Teacher();
  const list = lists[name]({ folder, query, teacher, signal, reload: () => refresh(true) });
  const cards = grid({ folder, teacher, signal, onOpen: (place) => open(cards.items, place) });
  const [reading, folders] = [progress(() => refresh()), folderList(inFolder)];
  const [summary, above, leftOut] = [h("span.muted"), h("div.stack.grow"), h("details.muted", { hidden: true })];
  const more = h("button.rec-more", { hidden: true, onclick: () => ((wanted += PAGE), refresh(true)) }, "Show more");
  const words = h("input", { type: "search", name: "words", value: query.words, maxLength: 200, placeholder: "Search, such as “a red car”", ariaLabel: "Search" });
  const onsubmit = (event) => {
    event.preventDefault();
    location.hash = words.value.trim() ? linkTo("search", { words: words.value.trim() }) : linkTo("all");
  };
  const crumbs = [site.name, ...(folder ? folder.split("/") : [])].map((part, depth, parts) =>
    depth === parts.length - 1 ? h("span", part) : [h("a", { href: inFolder(parts.slice(1, depth + 1).join("/")) }, part), icon("right")]);

  fill(root,
    h("div.toolbar", h("h1.rec-crumbs", crumbs), summary, h("span.grow"), h("form.rec-search", { role: "search", onsubmit }, icon("search"), words)),
    reading.element,
    folders.element,
    h("div.toolbar",
      h("nav.segmented", { ariaLabel: "Lists" }, Object.entries(TABS).map(([tab, title]) => h("a", { href: linkTo(tab), ariaCurrent: tab === name ? "page" : null }, title))),
      list.tools, h("span.grow"), teachingBar(teacher, signal)),
    above, cards.element, more, leftOut);

  let wanted = PAGE, fetchedAt, said, turn = 0, isViewing = false;

  async function open(items, place, time) {
    isViewing = true;
    const last = await openViewer({ items, place, time, teacher, onLike });
    isViewing = false;
    if (signal.aborted) return;
    remember({ file: null, t: null });
    if (items === cards.items) cards.focus(last);
  }

  function say(content) {
    const made = h("div", content);
    if (said !== (said = made.innerHTML)) fill(above, [...made.childNodes]).hidden = !said;
  }

  /** The list is fetched again only when there may be news, and never while one of its items is open. */
  async function refresh(isAsked) {
    const overview = await get("recordings/overview", { folder }, signal), { totals, left_out } = overview;
    reading.show(overview);
    folders.show(overview.folders);
    fill(summary, totals.files > 0 && [count(totals.files, "recording"), totals.seconds >= 1 && length(totals.seconds)].filter(Boolean).join(" · "));
    leftOut.hidden = !left_out.length;
    if (!leftOut.open) fill(leftOut, h("summary", "Some links or folders were left out"), h("ul", left_out.map((each) => h("li", each))));
    const news = JSON.stringify([totals, overview.words, overview.activity.title, overview.is_paused, teacher.state.model, teacher.state.is_trained]);
    const isDue = fetchedAt == null || (!isViewing && !list.isFixed && (news !== fetchedAt || list.isBusy?.()));
    if (!isAsked && !isDue) return;
    const mine = ++turn;
    try {
      const fetching = early ?? list.fetch(wanted, overview);
      early = null;
      const items = await fetching;
      if (mine !== turn || (isViewing && fetchedAt != null)) return;
      fetchedAt = news;
      cards.show(items);
      more.hidden = items.length < wanted;
      say(list.words(items, overview));
    } catch (error) {
      if (error.status !== 400) throw error;
      fetchedAt = list.isFixed ? null : news;
      say(h("p.notice.warn", error.message));
    }
  }

  const current = () => cards.focused()?.file.seconds != null && stretchOf(cards.focused());
  const moving = (key, does, by) => ({ key, does, run: () => cards.move(by()) });
  keys(signal, [
    { key: "/", does: "Search", run: () => words.select() },
    moving(["j", "ArrowRight"], "Next", () => 1),
    moving(["k", "ArrowLeft"], "Previous", () => -1),
    moving("ArrowDown", null, cards.columns),
    moving("ArrowUp", null, () => -cards.columns()),
    { key: "Enter", does: "Open it", run: () => cards.move(0) },
    ...teacher.bindings(current),
    { key: "m", does: "More like this", run: () => current() && onLike(current()) },
  ]);
  const nearing = new IntersectionObserver(([{ isIntersecting }]) => isIntersecting && !list.isFixed && more.click(), { rootMargin: "600px" });
  nearing.observe(more);
  signal.addEventListener("abort", () => nearing.disconnect());

  // A list that does not depend on the overview need not wait for it.
  let early = list.needsOverview ? null : list.fetch(wanted);
  early?.catch(() => {});
  post("recordings/open", { folder });
  const taught = teacher.refresh();
  if (name === "unsure") await taught;
  else if (name !== "all") say(h("p.muted", "Searching…"));
  poll(refresh, 1500, signal);
  if (query.file) {
    const { file } = await get(`recordings/files/${encodeURIComponent(query.file)}`, {}, signal).catch((error) => (signal.aborted || toast(error.message, { kind: "bad" }), {}));
    if (file && !signal.aborted) open(() => [{ file }], 0, Number(query.t) || 0);
  }
}
