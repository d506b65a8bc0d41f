// One camera, enlarged, with its timeline, its newest alerts and its zones.
import { get } from "../../lib/api.js";
import { fill, h, icon } from "../../lib/dom.js";
import { kbd, keys } from "../../lib/keys.js";
import { go, href } from "../../lib/router.js";
import { alertList } from "../events/list.js";
import { Range, rangeControls } from "../events/range.js";
import { timeline } from "../events/timeline.js";
import { viewAlert } from "../events/viewer.js";
import { follow, sideFor } from "./feed.js";
import { layerControls, layers } from "./layers.js";
import { teachMoment } from "./teaching.js";
import { STRIP_SECONDS, tile } from "./tile.js";
import { editZones } from "./zones.js";

const MOST_ALERTS = 6;

export async function showCamera(root, name, { query, signal }) {
  const made = tile(name, { layers, onMoment: (row, time) => teachMoment(name, row, time) });
  const side = h("aside.stack"), editor = h("aside", { hidden: true }), main = h("div.enlarged", made.element, side, editor);
  let names = [], isDrawing = false, canTeach = false;

  const step = (by) => !isDrawing && names.length > 1 && go("live", [names.at((names.indexOf(name) + by) % names.length)]);
  const teach = () => isDrawing || teachMoment(name);
  async function drawZones() {
    if (isDrawing) return;
    const setDrawing = (isOn) => {
      main.classList.toggle("drawing", (isDrawing = side.hidden = zonesButton.disabled = isOn));
      editor.hidden = !isOn;
      refresh();
    };
    setDrawing(true);
    await editZones(name, made.picture, editor).finally(() => setDrawing(false));
  }
  const teachButton = h("button", { hidden: true, onclick: teach }, icon("tag"), "Teach", kbd("t"));
  const zonesButton = h("button", { onclick: drawZones }, icon("zone"), "Draw zones", kbd("z"));
  const enlarge = () => (document.fullscreenElement ? document.exitFullscreen() : made.element.querySelector(".stage").requestFullscreen?.());
  root.append(
    h("div.toolbar",
      h("a.button.quiet", { href: href("live") }, icon("left"), "All cameras"), h("span.grow"),
      layerControls(made.redraw, signal), teachButton, zonesButton,
      h("button.quiet.wide-only", { title: "Fill the screen (f)", onclick: enlarge }, icon("expand"))),
    main,
  );
  const looking = () => ({ cameras: [name], side: sideFor(made.picture.clientWidth), is_enlarged: true, is_whole: isDrawing });
  const refresh = follow(looking, signal, ({ cameras, now }) => {
    names = cameras.map((camera) => camera.name);
    const camera = cameras[names.indexOf(name)];
    if (!camera) return location.replace(href("live"));
    teachButton.hidden = !(canTeach = camera.can_teach);
    made.show(camera, now);
  }, made.showLost);
  keys(signal, [
    { key: ["j", "ArrowRight"], does: "The next camera", run: () => step(1) },
    { key: ["k", "ArrowLeft"], does: "The camera before", run: () => step(-1) },
    { key: "t", does: "Teach this moment", run: teach },
    { key: "z", does: "Draw zones", run: drawZones },
    { key: "f", does: "Fill the screen", run: enlarge },
    { key: "Escape", does: "All cameras", run: () => isDrawing || go("live") },
  ]);

  const overview = await get("events/overview", {}, signal), range = new Range(query, 600, overview);
  const onMoment = (row, time) => canTeach && row.model && range.span <= 600 && range.limit - time < STRIP_SECONDS && teachMoment(name, row, time);
  root.append(h("section.card.stack", rangeControls(range, signal), timeline(name, range, signal, { onAlert: (id) => viewAlert(id), onMoment })));
  if (!overview.has_history) return main.classList.add("alone");
  const empty = h("p.muted", "This camera has had no alerts.");
  fill(side,
    h("div.line", h("h2", "Newest alerts"), h("a", { href: href("events", [], { camera: name }) }, "Show all")),
    alertList({ camera: name }, signal, { most: MOST_ALERTS, empty }).element);
}
