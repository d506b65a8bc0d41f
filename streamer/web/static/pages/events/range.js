// The stretch of time that timelines show, and the controls that change it.
import { h, icon } from "../../lib/dom.js";
import { clock, date, day, minute } from "../../lib/format.js";
import { keys } from "../../lib/keys.js";
import { remember } from "../../lib/router.js";

const DAY = 86400;
const SPANS = [[60, "1 min"], [600, "10 min"], [3600, "1 h"], [6 * 3600, "6 h"], [DAY, "Day"], [7 * DAY, "Week"], [30 * DAY, "Month"]];
const STEPS = [5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 2 * 3600, 3 * 3600, 6 * 3600, 12 * 3600, DAY, 2 * DAY, 5 * DAY, 10 * DAY];

/** It sends "change". While `pinned` is null it ends at the present, by the server's clock. */
export class Range extends EventTarget {
  constructor(query, usualSpan, { now, latest }) {
    super();
    this.setClock(now);
    this.latest = latest;
    this.span = Math.min(Math.max(+query.span || usualSpan, SPANS[0][0]), SPANS.at(-1)[0]);
    this.pinned = +query.end || null;
  }

  setClock(now) {
    this.ahead = now - Date.now() / 1000;
  }

  /** The present, or the end of a history that no camera adds to. */
  get limit() {
    return this.latest ? this.latest + this.span / 50 : Date.now() / 1000 + this.ahead;
  }

  get end() {
    return this.pinned ?? this.limit;
  }

  move(end, span = this.span) {
    this.span = span;
    this.pinned = end == null || end >= this.limit ? null : Math.round(end);
    remember({ span, end: this.pinned });
    this.dispatchEvent(new Event("change"));
  }

  /** Take the next shorter or longer span, around a moment if one is given. */
  zoom(direction, around) {
    const spans = SPANS.map(([seconds]) => seconds);
    const span = direction > 0 ? spans.findLast((each) => each < this.span) : spans.find((each) => each > this.span);
    const middle = around ?? (this.pinned && this.pinned - this.span / 2);
    if (span) this.move(middle && middle + span / 2, span);
  }
}

export function rangeControls(range, signal) {
  const shift = (direction) => range.move(range.end + (direction * range.span) / 2);
  const spans = SPANS.map(([seconds, name]) => h("button", { onclick: () => range.move(range.pinned, seconds) }, name));
  const later = h("button.quiet", { ariaLabel: "Later", title: "Later ( ] )", onclick: () => shift(1) }, icon("right"));
  const latest = h("button", { onclick: () => range.move(null) }, range.latest ? "Latest" : "Now");
  const words = h("span.muted.grow");
  const show = () => {
    spans.forEach((button, place) => (button.ariaPressed = SPANS[place][0] === range.span));
    later.disabled = latest.disabled = !range.pinned;
    const when = (time) => `${day(time)}, ${(range.span < 600 ? clock : minute)(time)}`;
    words.textContent = range.pinned || range.latest ? `${when(range.end - range.span)} – ${when(range.end)}` : "Until now";
  };
  range.addEventListener("change", show, { signal });
  show();
  keys(signal, [
    { key: "[", does: "Earlier", run: () => shift(-1) },
    { key: "]", does: "Later", run: () => shift(1) },
    { key: ["+", "="], does: "Zoom in", run: () => range.zoom(1) },
    { key: "-", does: "Zoom out", run: () => range.zoom(-1) },
    { key: "n", does: "Go to the latest", run: () => range.move(null) },
  ]);
  const earlier = h("button.quiet", { ariaLabel: "Earlier", title: "Earlier ( [ )", onclick: () => shift(-1) }, icon("left"));
  return h("div.toolbar.range", h("div.segmented", spans), h("div.row", earlier, later, latest), words);
}

/** At most so many round local times between two moments, each with its name. */
export function ticks(start, end, most) {
  const step = STEPS.find((each) => (end - start) / each <= most) ?? STEPS.at(-1), found = [];
  const cursor = new Date(1000 * start);
  cursor.setHours(0, 0, 0, 0);
  for (; cursor / 1000 < end; cursor.setDate(cursor.getDate() + 1)) {
    const days = Math.round(Date.UTC(cursor.getFullYear(), cursor.getMonth(), cursor.getDate()) / 1000 / DAY);
    if (step > DAY && days % (step / DAY)) continue;
    for (let seconds = 0; seconds < DAY; seconds += step) {
      const time = new Date(cursor).setHours(0, 0, seconds) / 1000;
      if (time >= start && time <= end) found.push([time, (seconds ? (step < 60 ? clock : minute) : date)(time)]);
    }
  }
  return found;
}
