// One camera's timeline: a row for each model and zone, with its alerts, its outages and a legend.
import { get, poll } from "../../lib/api.js";
import { fill, h } from "../../lib/dom.js";
import { count, length, moment, percent } from "../../lib/format.js";
import { chip, know } from "../../lib/labels.js";
import { columnsFor, columnsOf, drawLanes, rowName } from "../../lib/lanes.js";
import { ticks } from "./range.js";

const TICK_WIDTH = 84, LEAST_DRAG = 5;

/** `onAlert(id)` opens an alert. `onMoment(row, time)` may take a click, and else that zooms in. */
export function timeline(camera, range, signal, { onAlert, onMoment }) {
  const rows = h("div.rows"), axis = h("div.axis"), legend = h("div.row.legend"), tip = h("div.tip", { hidden: true });
  const element = h("div.timeline", rows, axis, legend, tip);
  let shown, loading, isInView = false, loadedAt = 0, drag;

  const share = (time) => (time - shown.start) / (shown.end - shown.start);
  const spanning = ({ start, end }) => ({ left: percent(Math.max(share(start), 0), 3), width: percent(Math.min(share(end), 1) - Math.max(share(start), 0), 3) });

  async function load() {
    loading?.abort();
    loading = new AbortController();
    loadedAt = Date.now();
    const { end, span } = range, asked = { start: end - span, end, columns: columnsFor(axis) };
    const answer = await get("events/timeline", { camera, ...asked }, AbortSignal.any([signal, loading.signal]));
    range.setClock(answer.now);
    shown = { ...answer, ...asked };
    if (!drag) draw();
  }

  function alertMark(alert) {
    const words = `${alert.many > 1 ? count(alert.many, "alert") : alert.text}, ${moment(alert.start)}`;
    const onclick = () => (alert.many > 1 && range.span > 60 ? range.zoom(1, alert.start) : onAlert(alert.id));
    return h("button.alert-mark", { style: spanning(alert), title: words, ariaLabel: words, tabIndex: shown.alerts.length > 30 ? -1 : 0, onclick });
  }

  function track(row) {
    const outages = shown.outages.map((outage) => h("i.outage", { style: spanning(outage) }));
    const slide = h("div.slide", h("canvas"), outages);
    return h("div.track", { onpointerdown: grab, onpointermove: (event) => point(event, row), onpointerup: (event) => release(event, row), onpointercancel: release, onpointerleave: () => (tip.hidden = true) }, slide);
  }

  function draw() {
    const totals = new Map();
    for (const { label, seconds } of shown.rows.flatMap((row) => row.lanes)) totals.set(label, Math.max(totals.get(label) ?? 0, seconds));
    know(totals.keys());
    const focused = element.contains(document.activeElement) && document.activeElement.title;
    const tracks = (shown.rows.length ? shown.rows : [{ lanes: [] }]).map((row) => [row, track(row)]);
    fill(
      rows,
      shown.alerts.length > 0 && [h("span.name", "Alerts"), h("div.marks", h("div.slide", shown.alerts.map(alertMark)))],
      tracks.map(([row, made]) => [h("span.name", row.model ? rowName(row) : "No labels"), made]),
    );
    for (const [row, made] of tracks) drawLanes(made.querySelector("canvas"), row.lanes, shown.columns);
    if (focused) [...rows.querySelectorAll("button")].find(({ title }) => title === focused)?.focus();
    const marks = ticks(shown.start, shown.end, axis.clientWidth / TICK_WIDTH).filter(([time]) => Math.abs(share(time) - 0.5) < 0.5 - 26 / axis.clientWidth);
    fill(axis, h("div.slide", marks.map(([time, name]) => h("time", { style: { left: percent(share(time), 3) } }, name))));
    const elsewhere = !shown.rows.length && shown.latest && (shown.latest < shown.start || shown.latest > shown.end);
    fill(
      legend,
      [...totals].sort(([a], [b]) => a.localeCompare(b)).map(([label, seconds]) => chip(label, length(seconds))),
      shown.outages.length > 0 && h("span.key", h("i.outage"), "Not seen"),
      elsewhere && h("button.quiet", { onclick: () => range.move(shown.latest + range.span / 50) }, `Go to its last footage: ${moment(shown.latest)}`),
    );
    element.style.removeProperty("--drag");
  }

  function timeAt({ clientX }) {
    const { left, width } = axis.getBoundingClientRect();
    return shown.start + ((clientX - left) / width) * (shown.end - shown.start);
  }

  function grab(event) {
    if (event.button) return;
    drag = { from: event.clientX, by: 0 };
    event.currentTarget.setPointerCapture(event.pointerId);
  }

  function point(event, row) {
    tip.hidden = Boolean(drag);
    if (drag) return element.style.setProperty("--drag", `${(drag.by = event.clientX - drag.from)}px`);
    const time = timeAt(event), slack = (shown.end - shown.start) / shown.columns;
    const labels = columnsOf(row.lanes, shown.columns)[Math.floor(share(time) * shown.columns)] ?? [];
    const outage = shown.outages.find(({ start, end }) => start - slack < time && time < end + slack);
    const cause = outage && (outage.many > 1 ? `${count(outage.many, "gap")}, such as: ${outage.text}` : outage.text);
    fill(tip, h("time", moment(time)), labels.map(([label, part]) => chip(label, part < 1 && slack > 2 ? percent(part) : null)), outage && h("span", `Not seen: ${cause}`));
    const frame = element.getBoundingClientRect();
    tip.style.left = `${Math.min(Math.max(event.clientX - frame.left - tip.offsetWidth / 2, 0), frame.width - tip.offsetWidth)}px`;
    tip.style.top = `${event.currentTarget.getBoundingClientRect().top - frame.top - tip.offsetHeight - 6}px`;
  }

  function release(event, row) {
    if (!drag) return;
    const { by } = drag, time = timeAt(event);
    drag = null;
    element.style.removeProperty("--drag");
    if (Math.abs(by) >= LEAST_DRAG) range.move(shown.end - (by / axis.clientWidth) * range.span);
    else if (row && !onMoment?.(row, time)) range.zoom(1, time);
  }

  // A timeline is fetched only while it is in view, and again when it has moved by about a column.
  const isDue = () => !loadedAt || (!range.pinned && !range.latest && Date.now() - loadedAt > 1000 * Math.min(Math.max(range.span / 120, 3), 120));
  const renew = () => ((loadedAt = 0), isInView && load());
  const watchers = [
    new IntersectionObserver((changes) => (isInView = changes.at(-1).isIntersecting) && isDue() && load()),
    new ResizeObserver(() => shown && columnsFor(axis) !== shown.columns && renew()),
  ];
  for (const watcher of watchers) watcher.observe(element);
  signal.addEventListener("abort", () => watchers.forEach((watcher) => watcher.disconnect()));
  range.addEventListener("change", renew, { signal });
  poll(() => isInView && isDue() && load(), 500, signal);
  return element;
}
