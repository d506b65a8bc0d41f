// The Events page: the alerts of the history, and the timeline of each camera.
import { get } from "../lib/api.js";
import { fill, h, icon } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { keys } from "../lib/keys.js";
import { currentRoute, go, href } from "../lib/router.js";
import { alertList } from "./events/list.js";
import { Range, rangeControls } from "./events/range.js";
import { timeline } from "./events/timeline.js";
import { changes, reviewAll } from "./events/verdicts.js";
import { viewAlert } from "./events/viewer.js";

const STATES = { "": "All alerts", new: "New", reviewed: "Reviewed", right: "Marked right", wrong: "Marked wrong", kept: "Kept" };
const MOST_TIMELINES = 100;

const noHistory = () => ["Nothing is being recorded. Start ", h("code", "watch"), " with ", h("code", "--history FOLDER"), " to keep alerts with their clips, and a month of labels."];

export default async function (root, { path, query, signal }) {
  const { alert: linked, ...filters } = query;
  const selection = selectionOf(filters);
  const overview = await get("events/overview", {}, signal);
  const isTimelines = path[0] === "timelines" || !overview.has_history;
  const filter = (name, title, choices) =>
    h("select", { name, ariaLabel: title, onchange: ({ target }) => go("events", path, { ...currentRoute().query, [name]: target.value }) },
      choices.map(([value, text]) => h("option", { value, selected: value === (filters[name] ?? "") }, text)));
  const named = (all, names) => [["", all], ...names.map((name) => [name, name])];
  const tab = (name, place, isOn) => h("a", { href: href("events", place, { camera: filters.camera }), ariaCurrent: isOn ? "page" : null }, name);
  const toolbar = h("div.toolbar.filters",
    overview.has_history && h("div.segmented", tab("Alerts", [], !isTimelines), tab("Timelines", ["timelines"], isTimelines)),
    overview.cameras.length > 1 && filter("camera", "Camera", named("All cameras", overview.cameras)));
  root.append(toolbar);
  if (isTimelines) {
    showTimelines(root, overview, filters, signal);
    return void (linked && overview.has_history && viewAlert(linked));
  }

  const rules = [...new Set(overview.counts.map(({ rule }) => rule))].sort();
  const total = h("span.muted.grow.total", { role: "status" });
  const markAll = h("button", { onclick: () => markShown() }, icon("check"), "Mark all reviewed");
  const dayPicker = h("input", { type: "date", name: "day", ariaLabel: "Day", value: filters.day ?? "", onchange: ({ target }) => !target.value.startsWith("0") && go("events", [], { ...filters, day: target.value }) });
  toolbar.append(...[rules.length > 1 && filter("rule", "Rule", named("All rules", rules)), filter("state", "State", Object.entries(STATES)), dayPicker, total, markAll].filter(Boolean));

  function showCounts({ counts }) {
    const own = counts.filter((each) => ["camera", "rule"].every((name) => !filters[name] || each[name] === filters[name]));
    const [all, fresh] = ["alerts", "new"].map((name) => own.reduce((sum, each) => sum + each[name], 0));
    fill(total, fresh > 0 && h("b", `${count(fresh)} new`), fresh > 0 && " of ", count(all, "alert"), filters.day && " on all days");
    markAll.disabled = !fresh;
  }
  const recount = async () => showCounts(await get("events/overview", {}, signal));
  // Alerts that came after the newest on show have not been seen, and stay new.
  const markShown = () => list.newest() && reviewAll({ ...selection, before: list.newest().start + 0.001 });

  const isFiltered = Object.values(filters).some(Boolean);
  const empty = h("div.empty", icon("events"), isFiltered
    ? [h("h2", "No such alerts"), h("a", { href: href("events") }, "Show all alerts")]
    : [h("h2", "No alerts yet"), h("p", "An alert appears here, with its clip, when a rule fires. Add a rule with ", h("code", "--alert LABEL"), ", or with an ", h("code", "[[alerts]]"), " table in the config.")]);
  const list = alertList(selection, signal, { empty, onNews: recount });
  showCounts(overview);
  root.append(list.element);
  for (const name of ["alert", "many"]) changes.addEventListener(name, recount, { signal });
  keys(signal, [{ key: "X", does: "Mark all as reviewed", run: markShown }]);
  await list.ready;
  if (linked) list.open(linked);
}

function selectionOf({ camera, rule, state, day }) {
  const midnight = new Date(`${day}T00:00`), since = midnight / 1000;
  const times = since ? { since, before: midnight.setDate(midnight.getDate() + 1) / 1000 } : {};
  return { camera, rule, state, ...times };
}

function showTimelines(root, overview, filters, signal) {
  const range = new Range(filters, overview.has_history ? 3600 : 600, overview);
  const cameras = filters.camera ? [filters.camera] : overview.cameras;
  root.firstChild.append(rangeControls(range, signal));
  root.append(...[
    !overview.has_history && h("p.notice", noHistory(), " Until then, only the last hour is shown."),
    ...cameras.slice(0, MOST_TIMELINES).map((camera) => h("section.card.stack", h("h2", camera), timeline(camera, range, signal, { onAlert: (id) => viewAlert(id) }))),
    cameras.length > MOST_TIMELINES && h("p.muted", `These are ${MOST_TIMELINES} of ${count(cameras.length, "camera")}. Choose any other above.`),
    !cameras.length && h("div.empty", icon("clock"), h("h2", "This history is empty")),
  ].filter(Boolean));
}
