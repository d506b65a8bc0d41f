// The alerts that a selection finds, as cards: newest first, by day, and fetched as they are scrolled to.
import { get, poll } from "../../lib/api.js";
import { fill, h } from "../../lib/dom.js";
import { count, day } from "../../lib/format.js";
import { keys } from "../../lib/keys.js";
import { know } from "../../lib/labels.js";
import { card } from "./cards.js";
import { changes, verdictKeys } from "./verdicts.js";
import { viewAlert } from "./viewer.js";

const PAGE = 48, NEWEST = 12, PAUSE = 4000;

/** With `most`, only so many of the newest are shown. `empty` is shown while there are none. */
export function alertList(selection, signal, { most, empty, onNews }) {
  const grid = h("div.cards.alerts"), end = h("div"), news = h("button.primary.news", { hidden: true, onclick: () => (scrollTo(0, 0), begin()) });
  const element = h("div.stack", news, grid, end);
  let cards = [], isWhole = false, fetching = null, edition = 0;

  const place = (id) => cards.findIndex(({ alert }) => alert.id === id);
  const focused = () => cards.find((each) => each.element === document.activeElement);
  const fetchPage = (limit, last) => get("events/alerts", { ...selection, limit, ...(last && { before: last.start, before_id: last.id }) }, signal);

  /** Cards that are in place are left there, so that the focus and a preview stay. */
  function layOut() {
    for (const heading of grid.querySelectorAll("h2")) heading.remove();
    let before = null, lastDay;
    for (const { element: made, alert } of cards) {
      if (!made.parentNode) before ? before.after(made) : grid.prepend(made);
      if (!most && lastDay !== (lastDay = day(alert.start))) made.before(h("h2", lastDay));
      before = made;
    }
    fill(end, !cards.length && isWhole && empty);
  }

  function add(alerts) {
    know(alerts.map(({ label }) => label));
    const made = alerts.map((alert) => card(alert, ({ id }) => open(id)));
    cards = [...cards, ...made].sort((a, b) => b.alert.start - a.alert.start);
    for (const { element: extra } of most ? cards.splice(most) : []) extra.remove();
    layOut();
  }

  function more() {
    const began = edition;
    fetching ??= fetchPage(most ?? PAGE, cards.at(-1)?.alert)
      .then((alerts) => {
        if (began !== edition) return;
        isWhole = Boolean(most) || alerts.length < PAGE;
        add(alerts);
        nearEnd.unobserve(end);
        nearEnd.observe(end);
      })
      .finally(() => began === edition && (fetching = null));
    return fetching;
  }

  function begin() {
    edition++;
    [cards, isWhole, fetching, news.hidden] = [[], false, null, true];
    fill(grid);
    return more();
  }

  /** New alerts slide in only while the list is at rest at its top, so that none is judged by mistake. */
  async function refresh() {
    if (fetching) return;
    const began = edition, alerts = await fetchPage(NEWEST);
    if (began !== edition || fetching) return;
    for (const alert of alerts) {
      const known = cards[place(alert.id)];
      if (known && (known.alert.end !== alert.end || known.alert.picture !== alert.picture)) known.show({ ...alert, reviewed: known.alert.reviewed, kept: known.alert.kept, is_right: known.alert.is_right });
    }
    // An alert may be raised after another that began later.
    const floor = isWhole && !(cards.length >= most) ? -Infinity : (cards.at(-1)?.alert.start ?? -Infinity);
    const fresh = alerts.filter((alert) => place(alert.id) < 0 && alert.start > floor);
    if (!fresh.length) return;
    onNews?.();
    if (!most && (scrollY > 100 || fresh.length === NEWEST)) {
      news.hidden = false;
      return fill(news, fresh.length === NEWEST ? "Show new alerts" : `Show ${count(fresh.length, "new alert")}`);
    }
    add(fresh);
  }

  async function beside(id, step) {
    const at = place(id);
    if (at >= 0 && at + step >= cards.length && !isWhole) await more();
    return at >= 0 && cards[place(id) + step]?.alert.id;
  }

  async function open(id) {
    cards[place(await viewAlert(id, beside))]?.element.focus();
  }

  async function move(step) {
    const id = focused() ? await beside(focused().alert.id, step) : cards[0]?.alert.id;
    cards[place(id)]?.element.focus();
  }

  const nearEnd = new IntersectionObserver((seen) => seen.at(-1).isIntersecting && !isWhole && more(), { rootMargin: "600px" });
  signal.addEventListener("abort", () => nearEnd.disconnect());
  changes.addEventListener("alert", ({ detail }) => cards[place(detail.id)]?.show(detail), { signal });
  changes.addEventListener("many", begin, { signal });
  if (!most) {
    keys(signal, [
      { key: ["j", "ArrowRight"], does: "The next older alert", run: () => move(1) },
      { key: ["k", "ArrowLeft"], does: "The next newer alert", run: () => move(-1) },
      { key: "Enter", does: "Play it", run: () => cards[0] && open(cards[0].alert.id) },
      ...verdictKeys(() => focused()?.alert, () => move(1)),
    ]);
  }
  const ready = begin();
  poll(refresh, PAUSE, signal);
  return { element, ready, open, newest: () => cards[0]?.alert };
}
