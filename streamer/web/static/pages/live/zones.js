// Drawing a camera's zones over its picture, with the pointer or with the keys.
import { get, post } from "../../lib/api.js";
import { fill, h, icon, placed, setStyle } from "../../lib/dom.js";
import { zone as outline } from "../../lib/scene.js";
import { toast } from "../../lib/toast.js";

const SMALLEST = 0.03, NUDGE = 0.01;
const CORNERS = [[0, 0], [1, 0], [0, 1], [1, 1]];
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const between = ([x1, y1], [x2, y2]) => [Math.min(x1, x2), Math.min(y1, y2), Math.abs(x2 - x1), Math.abs(y2 - y1)];
const moved = ([x, y, width, height], across, down) => [clamp(x + across, 0, 1 - width), clamp(y + down, 0, 1 - height), width, height];
const resized = ([x, y, width, height], across, down) => [x, y, clamp(width + across, SMALLEST, 1 - x), clamp(height + down, SMALLEST, 1 - y)];

/** It lays a sheet over the `picture`, and fills the `panel`. It ends when the zones are saved or left. */
export async function editZones(camera, picture, panel) {
  const now = await get("live/zones", { camera });
  const written = now.zones.filter((zone) => !zone.is_drawn);
  const zones = now.zones.filter((zone) => zone.is_drawn).map(({ name, crop, models }) => withShape({ name, crop, models }));
  const { promise: ended, resolve: end } = Promise.withResolvers();
  const sheet = h("div.zone-sheet", { onpointerdown: (event) => event.target === sheet && drawNew(event) });
  const rows = h("div.stack"), refusal = h("p.notice.bad", { role: "alert", hidden: true });
  const whole = h("input", { type: "checkbox", checked: now.keeps_whole });
  const save = h("button.primary", "Save");

  function pointAt({ clientX, clientY }) {
    const { left, top, width, height } = sheet.getBoundingClientRect();
    return [clamp((clientX - left) / width, 0, 1), clamp((clientY - top) / height, 0, 1)];
  }

  function reshape(zone, crop) {
    setStyle(zone.shape, placed((zone.crop = crop)));
  }

  /** Follow the pointer until it is let go. A zone that ends too small goes back to what it was. */
  function drag(event, zone, cropAt) {
    const before = zone.crop;
    event.preventDefault();
    event.stopPropagation();
    sheet.setPointerCapture(event.pointerId);
    sheet.onpointermove = (move) => reshape(zone, cropAt(pointAt(move)));
    return new Promise((resolve) => {
      sheet.onlostpointercapture = () => {
        sheet.onpointermove = null;
        if (Math.min(zone.crop[2], zone.crop[3]) < SMALLEST) reshape(zone, before);
        resolve();
      };
    });
  }

  function withShape(zone) {
    const corner = ([right, low]) => h("i", {
      style: { left: `${100 * right}%`, top: `${100 * low}%`, cursor: right === low ? "nwse-resize" : "nesw-resize" },
      onpointerdown: (event) => {
        const [x, y, width, height] = zone.crop;
        drag(event, zone, (point) => between([right ? x : x + width, low ? y : y + height], point));
      },
    });
    zone.shape = h("div.zone.drawn", {
      tabIndex: 0, role: "group", ariaLabel: "Zone. The arrows move it, and with Shift they resize it.", style: placed(zone.crop),
      onpointerdown: (event) => {
        const [from, crop] = [pointAt(event), zone.crop];
        zone.shape.focus();
        drag(event, zone, ([x, y]) => moved(crop, x - from[0], y - from[1]));
      },
      onkeydown: (event) => {
        if (event.key === "Delete" || event.key === "Backspace") remove(zone);
        if (!ARROWS[event.key]) return;
        event.preventDefault();
        reshape(zone, (event.shiftKey ? resized : moved)(zone.crop, ...ARROWS[event.key].map((sign) => sign * NUDGE)));
      },
    }, h("span", zone.name), CORNERS.map(corner));
    return zone;
  }

  function add(crop) {
    let number = zones.length + 1;
    while ([...written, ...zones].some(({ name }) => name === `zone ${number}`)) number++;
    zones.push(withShape({ name: `zone ${number}`, crop, models: now.usual }));
    show();
    return zones.at(-1);
  }

  function remove(zone) {
    zones.splice(zones.indexOf(zone), 1);
    show();
  }

  async function drawNew(event) {
    const from = pointAt(event), zone = add([...from, 0, 0]);
    await drag(event, zone, (point) => between(from, point));
    if (zone.crop[2]) rows.lastChild.querySelector("input").select();
    else remove(zone);
  }

  function row(zone) {
    const name = h("input.grow", { value: zone.name, required: true, maxLength: 60, ariaLabel: "The zone's name", oninput: () => (zone.shape.firstChild.textContent = zone.name = name.value) });
    const choice = (model) => h("label.row", h("input", {
      type: "checkbox", checked: zone.models.includes(model),
      onchange: ({ target }) => (zone.models = now.models.filter((each) => (each === model ? target.checked : zone.models.includes(each)))),
    }), model);
    return h("div.zone-row",
      h("div.line", name, h("button.quiet", { type: "button", ariaLabel: "Remove the zone", onclick: () => remove(zone) }, icon("trash"))),
      now.models.length > 1 && h("div.row", now.models.map(choice)));
  }

  function show() {
    fill(sheet, written.map(({ name, crop }) => outline(name, crop)), zones.map(({ shape }) => shape));
    fill(rows, written.map(({ name }) => h("p.muted", `${name} is set in the config file.`)), zones.map(row));
  }

  async function onsubmit(event) {
    event.preventDefault();
    const drawn = zones.map(({ name, crop, models }) => ({ name, models, crop: crop.map((share) => +share.toFixed(4)) }));
    save.disabled = true;
    try {
      await post("live/zones", { camera, drawing: { zones: drawn, keeps_whole: whole.checked || !(drawn.length + written.length) } });
      toast("The zones are saved, and in use");
      end();
    } catch (error) {
      refusal.hidden = !(refusal.textContent = error.message);
    }
    save.disabled = false;
  }

  const adder = h("button", { type: "button", onclick: () => add([0.3, 0.3, 0.4, 0.4]).shape.focus() }, icon("plus"), "Add a zone");
  fill(panel, h("form.card.stack.zone-form", { onsubmit },
    h("h2", "Zones"),
    h("p.muted", "Drag on the picture to draw a zone. Each zone is labelled by itself, so a small event fills more of it."),
    rows, adder,
    now.has_whole && h("label.row", whole, "Label the whole picture too"),
    refusal,
    h("div.row", h("span.grow"), h("button", { type: "button", onclick: end }, "Cancel"), save)));
  show();
  picture.append(sheet);
  adder.focus({ preventScroll: true });
  await ended;
  sheet.remove();
}
