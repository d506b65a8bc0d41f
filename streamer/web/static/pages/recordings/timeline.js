// A recording's timeline: its pictures, how unusual each second is, its labels, and the chosen stretch.
import { url } from "../../lib/api.js";
import { fill, h, setStyle } from "../../lib/dom.js";
import { colour } from "../../lib/labels.js";
import { clamp, stamp } from "./times.js";

const STEPS = [0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600, 86400];
const PIXELS_PER_SECOND = 12, LEAST_SPAN = 4, LEAST_STRETCH = 0.3, DRAG = 5;

export const thumbnail = (file, seconds) => url(`recordings/files/${file.id}/thumbnail`, { t: seconds.toFixed(2), v: file.state });

/** Draw the highest level under each few pixels. The part above a level of 1 is in the colour of alarm. */
function drawLevels(canvas, levels, from, to) {
  const [width, height] = [canvas.clientWidth, canvas.clientHeight].map((side) => Math.round(side * devicePixelRatio));
  const context = Object.assign(canvas, { width, height }).getContext("2d"), { color, outlineColor } = getComputedStyle(canvas);
  const top = clamp(Math.max(...levels), 1, 2);
  const each = width / ((to - from) * levels.length), group = Math.ceil((3 * devicePixelRatio) / each);
  for (let first = Math.floor((from * levels.length) / group) * group; first < to * levels.length; first += group) {
    const level = Math.max(...levels.slice(first, first + group)), tall = Math.max(height * Math.min(level / top, 1), 1);
    context.fillStyle = level > 1 ? outlineColor : color;
    context.fillRect((first - from * levels.length) * each, height - tall, group * each - devicePixelRatio, tall);
  }
}

/** Call `move` with the pointer's share of an element's width until it is let go. */
function follow(event, element, move) {
  const ending = new AbortController(), { left, width } = element.getBoundingClientRect();
  const tell = (latest) => move(clamp((latest.clientX - left) / width, 0, 1), latest);
  element.setPointerCapture(event.pointerId);
  element.addEventListener("pointermove", tell, ending);
  element.addEventListener("lostpointercapture", () => ending.abort(), ending);
  tell(event);
}

export function timeline({ file, isClose, onSeek, onChoose, signal }) {
  const { seconds } = file;
  const roomy = Math.min(innerWidth, 1080) / PIXELS_PER_SECOND / (isClose ? 2 : 1);
  let from = 0, span = seconds < 1.5 * roomy ? seconds : roomy, now = 0, stretch = null, levels = [], lessons = [];
  const [ticks, film, labels, head, wholeHead, frame] = ["ticks", "film", "labels", "head", "head", "frame"].map((name) => h(`div.${name}`));
  const [graph, wholeGraph] = [h("canvas", { title: "How unusual each second is" }), h("canvas")];
  const chosen = h("div.chosen", h("i", { dataset: { edge: "start" } }), h("i", { dataset: { edge: "end" } }));
  const track = h("div.track", { role: "slider", tabIndex: 0, ariaLabel: "Time", ariaValueMin: 0, ariaValueMax: seconds, onpointerdown: press },
    ticks, film, graph, labels, chosen, head);
  const whole = h("div.whole", { title: "The whole recording", onpointerdown: (event) => follow(event, whole, (share) => onSeek(share * seconds)) },
    wholeGraph, frame, wholeHead);
  const at = (time) => `${(100 * (time - from)) / span}%`;
  const over = ({ start, end }) => ({ left: at(start), width: `${(100 * (end - start)) / span}%` });

  /** A click seeks, a drag chooses a stretch, and a drag of either edge moves that edge. */
  function press(event) {
    const { edge } = event.target.dataset;
    let anchor = edge && stretch[edge === "start" ? "end" : "start"], isDrag = Boolean(edge);
    follow(event, track, (share, latest) => {
      const time = from + share * span;
      anchor ??= time;
      isDrag ||= Math.abs(latest.clientX - event.clientX) > DRAG;
      if (isDrag && Math.abs(time - anchor) >= LEAST_STRETCH) onChoose({ start: Math.min(time, anchor), end: Math.max(time, anchor) });
      onSeek(time);
    });
  }

  function draw() {
    const width = track.clientWidth;
    if (!width) return;
    const step = STEPS.find((each) => (each / span) * width > 70) ?? span;
    const tile = (film.clientHeight * clamp(file.width / file.height, 0.75, 2) * span) / width;
    const multiples = (size) => Array.from({ length: Math.ceil(span / size) + 1 }, (_, index) => (Math.floor(from / size) + index) * size);
    fill(ticks, multiples(step).filter((time) => time >= from && time < from + span - step / 3).map((time) => h("small", { style: { left: at(time) } }, stamp(time, +(step < 1)))));
    fill(film, multiples(tile).filter((start) => start < from + span).map((start) =>
      h("img", { src: thumbnail(file, Math.round(Math.min(start + tile / 2, seconds))), alt: "", draggable: false, style: over({ start, end: start + tile }) })));
    fill(labels, lessons.map((each) => h("span", { title: each.label, style: { ...over(each), "--colour": colour(each.label) } }, each.label)));
    whole.hidden = span >= seconds;
    graph.hidden = !levels.length;
    setStyle(frame, { left: `${(100 * from) / seconds}%`, width: `${(100 * span) / seconds}%` });
    const covered = levels.length < Math.ceil(seconds) ? seconds : levels.length;
    if (levels.length) drawLevels(graph, levels, from / covered, (from + span) / covered);
    if (levels.length && !whole.hidden) drawLevels(wholeGraph, levels, 0, seconds / covered);
    drawMarks();
  }

  function drawMarks() {
    chosen.hidden = !stretch;
    if (stretch) setStyle(chosen, over(stretch));
    head.style.left = at(now);
    wholeHead.style.left = `${(100 * now) / seconds}%`;
    Object.assign(track, { ariaValueNow: now.toFixed(1), ariaValueText: stamp(now) });
  }

  function show(length) {
    span = clamp(length, Math.min(LEAST_SPAN, seconds), seconds);
    from = clamp(now - span / 3, 0, seconds - span);
    draw();
  }

  const resizing = new ResizeObserver(draw);
  resizing.observe(track);
  signal.addEventListener("abort", () => resizing.disconnect());
  return {
    element: h("div.rec-timeline", whole, track),
    zoom: (factor) => show(span * factor),
    setTime(time) {
      now = Math.min(time, seconds);
      if (now < from || now > from + span) show(span);
      else drawMarks();
    },
    setStretch: (given) => ((stretch = given), drawMarks()),
    setLevels: (given) => ((levels = given), draw()),
    setLessons: (given) => ((lessons = given), draw()),
  };
}
