// The Live page: a tile for each camera, as large as the screen allows.
import { fill, h } from "../lib/dom.js";
import { clock, count } from "../lib/format.js";
import { keys } from "../lib/keys.js";
import { swatch } from "../lib/labels.js";
import { showCamera } from "./live/camera.js";
import { follow, sideFor } from "./live/feed.js";
import { layerControls, layers } from "./live/layers.js";
import { teachMoment } from "./live/teaching.js";
import { tile } from "./live/tile.js";

const NARROWEST = 280, GAP = 12, MARGIN = 16, BESIDE_STRIPS = 96, MOST_NAMED = 16;
const TROUBLES = { offline: "offline", frozen: "frozen", stalled: "with no picture", unlabelled: "with no labels", waiting: "waiting for labels" };

function summary(cameras) {
  const having = (health) => cameras.filter((camera) => camera.health === health).length;
  const alerts = cameras.flatMap((camera) => camera.alerts).length;
  return [
    h("b", `${having("online")} of ${cameras.length} online`),
    Object.entries(TROUBLES).map(([health, words]) => having(health) > 0 && h("span.badge", { class: health === "waiting" ? "warn" : "bad" }, `${having(health)} ${words}`)),
    alerts > 0 && h("span.badge.bad", count(alerts, "open alert")),
  ];
}

/** Choose the columns that give the largest pictures with every tile in view, or else small tiles that scroll. */
function arrange(grid, tiles) {
  const shapes = tiles.map((each) => each.shape()).filter(Boolean).sort();
  const shape = Math.min(Math.max(shapes[shapes.length >> 1] ?? 16 / 9, 1), 2);
  const width = grid.clientWidth, height = innerHeight - (grid.getBoundingClientRect().top + scrollY) - MARGIN;
  const facts = tiles.map(({ element }) => element.querySelector(".strips").offsetHeight + BESIDE_STRIPS);
  const most = Math.max(Math.floor((width + GAP) / (NARROWEST + GAP)), 1);
  const plans = Array.from({ length: Math.min(most, tiles.length) }, (_, index) => {
    const columns = index + 1, rows = Math.ceil(tiles.length / columns);
    const words = Array.from({ length: rows }, (_, row) => Math.max(...facts.slice(row * columns, (row + 1) * columns))).reduce((a, b) => a + b);
    const across = (width + GAP) / columns - GAP, down = (height + GAP - words) / rows - GAP;
    return { columns, across, down, size: Math.min(across, down * shape) };
  });
  const best = plans.reduce((a, b) => (b.size > a.size ? b : a)), fits = most > 1 && best.size >= 0.85 * NARROWEST;
  const { columns, across, down } = fits ? best : plans.at(-1);
  grid.style.setProperty("--columns", columns);
  grid.style.setProperty("--height", `${Math.floor(fits ? Math.min(down, across / shape) : across / shape)}px`);
}

export default function (root, route) {
  if (route.path.length) return showCamera(root, route.path[0], route);
  const { signal } = route, tiles = new Map(), inView = new Set();
  const status = h("div.row.grow.summary", { role: "status" }, "Connecting…"), legend = h("div.row.legend"), grid = h("div.tiles");
  const all = () => [...tiles.values()];
  root.append(h("div.toolbar", status, legend, layerControls(() => all().forEach((each) => each.redraw()), signal)), grid);

  const observer = new IntersectionObserver((changes) => {
    for (const { target, isIntersecting } of changes) inView[isIntersecting ? "add" : "delete"](target.dataset.name);
    if (changes.some(({ isIntersecting }) => isIntersecting)) refresh();
  });
  signal.addEventListener("abort", () => observer.disconnect());
  let said;

  async function show({ cameras, now }) {
    for (const [name, { element }] of tiles) {
      if (!cameras.some((camera) => camera.name === name)) (tiles.delete(name), element.remove(), observer.unobserve(element));
    }
    for (const { name } of cameras.filter((camera) => !tiles.has(camera.name))) {
      tiles.set(name, tile(name, { layers, isLink: true, onMoment: (row, time) => teachMoment(name, row, time) }));
      observer.observe(grid.appendChild(tiles.get(name).element));
    }
    const words = h("div", summary(cameras));
    if (said !== (said = words.textContent)) fill(status, [...words.children]);
    const labels = new Set(cameras.flatMap(({ rows = [] }) => rows.flatMap(({ runs }) => Object.keys(runs))));
    fill(legend, [...labels].sort().slice(0, MOST_NAMED).map(swatch));
    await Promise.all(cameras.map((camera) => tiles.get(camera.name).show(camera, now)));
    if (tiles.size) arrange(grid, all());
  }

  function showLost(since) {
    fill(status, h("span.badge.bad", (said = `Out of date since ${clock(since)}`)));
    for (const each of all()) each.showLost(since);
  }

  const looking = () => ({ cameras: [...inView], side: sideFor(all()[0]?.picture.clientWidth ?? 0) });
  const refresh = follow(looking, signal, show, showLost);
  addEventListener("resize", () => tiles.size && arrange(grid, all()), { signal });

  const focused = () => all().findIndex(({ element }) => element.contains(document.activeElement));
  const move = (by) => all().at(focused() < 0 ? 0 : (focused() + by) % tiles.size)?.element.querySelector("h2 a").focus();
  keys(signal, [
    { key: ["j", "ArrowRight"], does: "The next camera; Enter enlarges it", run: () => move(1) },
    { key: ["k", "ArrowLeft"], does: "The camera before", run: () => move(-1) },
    { key: "t", does: "Teach what this camera sees now", run: () => (focused() >= 0 || tiles.size === 1) && teachMoment([...tiles.keys()].at(focused())) },
  ]);
}
