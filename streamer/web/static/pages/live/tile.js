// One camera's tile: its picture with the boxes that fit it, its labels, its last minute and its health.
import { fill, h, icon } from "../../lib/dom.js";
import { clock, length, percent } from "../../lib/format.js";
import { chip, isAlarming } from "../../lib/labels.js";
import { drawLanes, rowName } from "../../lib/lanes.js";
import { href } from "../../lib/router.js";
import { box, heat, screen, strength, zone } from "../../lib/scene.js";

export const STRIP_SECONDS = 60;
const COLUMNS = 240;

function trouble(camera) {
  const since = camera.labelled ? ` since ${clock(camera.origin + camera.labelled)}` : "";
  return {
    offline: camera.detail === "connecting" ? "Connecting…" : `Offline${since}: ${camera.detail}`,
    frozen: "The picture is frozen",
    stalled: `No picture${since}`,
    unlabelled: `No labels${since}`,
    waiting: "Waiting for labels…",
  }[camera.health];
}

function figures({ health, rate, delay, dropped }) {
  const running = health === "online" ? [rate && `${rate.toFixed(0)} fps`, delay != null && `${Math.round(1000 * delay)} ms`] : [];
  return [...running, health !== "offline" && dropped >= 1 && `${length(dropped)} missed`].filter(Boolean).join(" · ");
}

/** The models that see one person share a box. A scene's box is faint unless its label matters. */
function boxes({ windows, view }) {
  const things = Map.groupBy(windows.filter((each) => each.box), (each) => `${each.zone} ${each.box}`);
  return [...things.values()].map((thing) => {
    const [first] = thing, matters = first.track || first.level > 1 || isAlarming(first.label);
    const made = box(first.box, first.label, matters && thing.map(({ label }) => label).join("\n"), view);
    made.classList.toggle("faint", !matters);
    return made;
  });
}

/** `onMoment(row, time)` is told of a click on the last minute. `layers` says what is laid over the picture. */
export function tile(name, { layers, onMoment, isLink }) {
  const { element: frame, picture, image, overlay } = screen();
  const fault = h("p.fault", { hidden: true }), alerts = h("div.row.open-alerts");
  const labels = h("div.row.labels"), strips = h("div.strips"), health = h("small.muted.health");
  const place = href("live", [name]);
  frame.append(fault);
  const element = h("article.tile", { dataset: { name } },
    h("div.stage", isLink ? h("a", { href: place, tabIndex: -1, ariaHidden: true }, frame) : frame, alerts),
    h("div.facts", h("div.line", h("h2", isLink ? h("a", { href: place }, name) : name), health), labels, strips));
  let camera, now, rowNames, alertIds, wanted;

  function showStrips() {
    const first = now - camera.origin - STRIP_SECONDS, share = (time) => (time - first) / STRIP_SECONDS;
    if (rowNames !== (rowNames = JSON.stringify(camera.rows.map(rowName)))) {
      const onclick = (row) => ({ clientX, currentTarget }) => {
        const { right, width } = currentTarget.getBoundingClientRect();
        onMoment(row, now - ((right - clientX) / width) * STRIP_SECONDS);
      };
      fill(strips, camera.rows.map((row) => [h("small.name", rowName(row)), h("div.track", { onclick: onclick(row), title: "The last minute" }, h("canvas"), h("div"))]));
    }
    strips.querySelectorAll(".track").forEach(({ children: [canvas, gaps] }, index) => {
      const lanes = Object.entries(camera.rows[index].runs).sort().map(([label, runs]) => ({ label, runs: runs.map((run) => [...run.map((time) => Math.round(COLUMNS * share(time))), 1]) }));
      drawLanes(canvas, lanes, COLUMNS);
      fill(gaps, camera.outages.map(([start, end, cause]) => h("i.outage", { title: `Not seen: ${cause}`, style: { left: percent(share(start), 2), width: percent((end - start) / STRIP_SECONDS, 2) } })));
    });
  }

  function showOverlay() {
    const { windows, view, zones } = camera;
    fill(overlay,
      layers.heat && windows.filter((each) => each.heat).map((each) => heat(each.heat, view)),
      layers.zones && Object.entries(zones).map(([title, crop]) => zone(title, crop, view)),
      layers.boxes && boxes(camera));
  }

  /** The boxes wait until their picture is decoded, so that the two change together. */
  async function show(latest, time) {
    element.dataset.health = latest.health;
    if (alertIds !== (alertIds = JSON.stringify(latest.alerts))) {
      fill(alerts, latest.alerts.map(({ id, rule }) => h("a.badge", { href: href("events", [], { alert: id }) }, icon("events"), rule)));
    }
    element.classList.toggle("alerting", latest.alerts.length > 0);
    if (!latest.rows) return clear();
    wanted = latest;
    const source = latest.picture && `data:image/jpeg;base64,${latest.picture}`;
    if (source) await h("img", { src: source }).decode().catch(() => {});
    if (wanted !== latest) return;
    [camera, now] = [latest, time];
    if (source) image.src = source;
    element.classList.toggle("old", !source);
    element.classList.toggle("teachable", camera.can_teach);
    element.dataset.moment = camera.moment;
    fault.hidden = !(fault.textContent = trouble(camera) ?? "");
    const where = (each) => [each.zone, each.reason, strength(each)].filter(Boolean).join(" · ");
    fill(labels, camera.windows.filter((each) => !each.track || each.box).map((each) => chip(each.label, where(each))));
    health.textContent = figures(camera);
    showOverlay();
    showStrips();
  }

  /** What is no longer known to be true is taken away. */
  function clear() {
    wanted = null;
    element.classList.add("old");
    for (const part of [overlay, labels, health]) fill(part);
  }

  function showLost(since) {
    clear();
    element.dataset.health = "lost";
    element.classList.remove("alerting");
    fill(alerts);
    alertIds = null;
    fault.hidden = !(fault.textContent = `Out of date since ${clock(since)}`);
  }

  return { element, picture, show, showLost, redraw: () => wanted && camera && showOverlay(), shape: () => image.naturalWidth / image.naturalHeight };
}
