// Names and labels are only ever set as text, never as markup.
const TIMELINE_SECONDS = 60;
const POLL_MILLISECONDS = 750;
const PALETTE = ["#6db3f8", "#f5b94f", "#5fd39b", "#f28db2", "#b59cf7", "#f58f63", "#5fd0d8", "#c5d65f"];

const $ = (selector, within = document) => within.querySelector(selector);
const tiles = new Map();
const inView = new Set();
const colours = new Map([["unknown", "#7d8896"], ["normal", "#46c884"], ["anomaly", "#f2706b"]]);
const observer = new IntersectionObserver((entries) => {
  for (const { target, isIntersecting } of entries) inView[isIntersecting ? "add" : "delete"](target.dataset.name);
});
let lastRetraining = "idle";

async function ask(action, body) {
  const response = await fetch(`api/${action}`, {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(body),
  });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

function colourOf(label) {
  if (!colours.has(label)) colours.set(label, PALETTE[(colours.size - 3) % PALETTE.length]);
  return colours.get(label);
}

function element(tag, text = "", style = {}) {
  const made = document.createElement(tag);
  made.textContent = text;
  for (const [name, value] of Object.entries(style)) made.style.setProperty(name, value);
  return made;
}

const percent = (share, digits = 0) => (share == null ? "not measurable" : `${(100 * share).toFixed(digits)}%`);
const measure = ({ score, level }) => (level != null ? `level ${level.toFixed(1)}` : score != null && percent(score));
const caption = (each) =>
  [each.zone && `${each.zone}:`, each.label, measure(each), each.reason && `(${each.reason})`].filter(Boolean).join(" ");
const jpeg = (base64) => `data:image/jpeg;base64,${base64}`;

function notify(text) {
  $("#notice").hidden = false;
  $("#notice").textContent = text;
}

function tileOf(name) {
  if (!tiles.has(name)) {
    const tile = $("#tile").content.firstElementChild.cloneNode(true);
    tile.dataset.name = $("h2", tile).textContent = $("h2", tile).title = name;
    $("img", tile).onload = ({ target }) => tile.style.setProperty("--shape", target.naturalWidth / target.naturalHeight);
    $(".timeline", tile).onclick = (click) => tile.classList.contains("teachable") && choose(tile, click);
    $("#tiles").append(tile);
    observer.observe(tile);
    tiles.set(name, tile);
  }
  return tiles.get(name);
}

function boxes({ windows, crop }) {
  const [left, top, across, down] = crop ?? [0, 0, 1, 1];
  const things = new Map();
  for (const each of windows.filter(({ box }) => box)) {
    const key = JSON.stringify([each.zone, each.track ?? each.task]);
    things.set(key, [...(things.get(key) ?? []), each]);
  }
  return [...things.values()].map((thing) => {
    const [x, y, width, height] = thing[0].box;
    const box = element("div", "", {
      left: percent((x - left) / across, 2), top: percent((y - top) / down, 2),
      width: percent(width / across, 2), height: percent(height / down, 2),
    });
    box.className = thing[0].level > 1 ? "box unusual" : "box";
    box.append(element("span", thing.map((each) => (each.track ? caption(each) : each.label)).join("\n")));
    return box;
  });
}

function stripes({ timeline, now }) {
  const runs = [];
  for (const [start, end, label] of timeline) {
    const last = runs.at(-1);
    if (last?.label === label && start <= last.end) last.end = end;
    else runs.push({ start: Math.max(start, last?.end ?? 0), end, label });
  }
  return runs.map(({ start, end, label }) => {
    const stripe = element("i", "", {
      "--colour": colourOf(label),
      right: percent((now - end) / TIMELINE_SECONDS, 2), width: percent((end - start) / TIMELINE_SECONDS, 2),
    });
    stripe.title = label;
    return stripe;
  });
}

function show(camera, picture, canTeach) {
  const tile = tileOf(camera.name);
  tile.camera = camera;
  camera.classes?.slice(0, PALETTE.length).forEach(colourOf);
  tile.classList.toggle("offline", !camera.online);
  tile.classList.toggle("frozen", camera.frozen);
  tile.classList.toggle("teachable", canTeach && camera.classes != null);
  if (picture) $("img", tile).src = jpeg(picture);
  $(".fault", tile).textContent = camera.frozen ? "The picture is frozen" : camera.online ? "" : `Offline: ${camera.detail}`;
  $(".boxes", tile).replaceChildren(...boxes(camera));
  const scenes = camera.windows.filter(({ track }) => !track);
  $(".labels", tile).replaceChildren(...scenes.map((each) => element("li", caption(each), { "--colour": colourOf(each.label) })));
  $(".timeline", tile).replaceChildren(...stripes(camera));
  const delay = camera.delay == null ? "–" : Math.round(1000 * camera.delay);
  const health = camera.online ? [`${camera.rate.toFixed(0)} fps`, `${delay} ms delay`] : ["offline"];
  $(".health", tile).textContent = [...health, `${camera.dropped} s dropped`].join("  ·  ");
}

async function choose(tile, click) {
  const { name, now, timeline, classes } = tile.camera;
  const { right, width } = click.currentTarget.getBoundingClientRect();
  const time = now - ((right - click.clientX) / width) * TIMELINE_SECONDS;
  const [start, end, label] = timeline.find(([, end]) => end >= time) ?? [];
  if (start == null || start > time + 1) return;
  const dialog = $("#teach"), form = $("form", dialog), moment = { camera: name, start, end };
  $("h2", dialog).textContent = `${name}, ${Math.round(now - end)} s ago, called “${label}”`;
  $("img", dialog).removeAttribute("src");
  $(".refusal", dialog).textContent = form.label.value = "";
  $("#classes").replaceChildren(...[...classes, "unknown"].map((each) => new Option(each)));
  form.cancel.onclick = () => dialog.close();
  form.onsubmit = async (submit) => {
    submit.preventDefault();
    form.save.disabled = true;
    try {
      const saved = await ask("teach", { ...moment, label: form.label.value });
      notify(`Saved. “${saved.label}” now has ${saved.clips} ${saved.clips === 1 ? "clip; give it at least two" : "clips"}. Retrain when ready.`);
      dialog.close();
    } catch (error) {
      $(".refusal", dialog).textContent = error.message;
    }
    form.save.disabled = false;
  };
  dialog.showModal();
  const { picture } = await ask("preview", moment);
  if (picture) $("img", dialog).src = jpeg(picture);
}

function showRetraining(retraining) {
  $("#retrain").hidden = !retraining;
  if (!retraining || retraining.state === lastRetraining) return;
  lastRetraining = retraining.state;
  $("#retrain").disabled = retraining.state === "running";
  if (retraining.state === "running") return notify("Retraining. The cameras keep running.");
  const sentence = ({ model, refusal, before, after, kept }) =>
    refusal
      ? `${model} is unchanged: ${refusal}.`
      : `${model}: held-out accuracy ${percent(before, 1)} before, ${percent(after, 1)} after. The old model is kept as ${kept}.`;
  if (retraining.outcomes) notify(retraining.outcomes.map(sentence).join(" "));
}

async function refresh() {
  const { cameras, pictures, retraining } = await ask("state", { cameras: [...inView] });
  for (const camera of cameras) show(camera, Object.hasOwn(pictures, camera.name) && pictures[camera.name], Boolean(retraining));
  for (const [name, tile] of tiles) {
    if (!cameras.some((camera) => camera.name === name)) tiles.delete(name), tile.remove();
  }
  const frozen = cameras.filter((camera) => camera.frozen).length;
  const online = `${cameras.filter((camera) => camera.online).length} of ${cameras.length} online${frozen ? `, ${frozen} frozen` : ""}`;
  $("#summary").textContent = retraining ? `${online} · choose a moment on a timeline to teach it` : online;
  showRetraining(retraining);
}

$("#retrain").onclick = () => ask("retrain", {}).then(() => showRetraining({ state: "running" }), (error) => notify(error.message));

for (;;) {
  try {
    if (!document.hidden) await refresh();
    document.body.classList.remove("lost");
  } catch {
    document.body.classList.add("lost");
    $("#summary").textContent = "No connection to streamer; trying again";
  }
  await new Promise((resolve) => setTimeout(resolve, POLL_MILLISECONDS));
}
