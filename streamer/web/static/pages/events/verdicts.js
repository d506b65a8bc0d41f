// Marking and judging alerts, and taking the last such step back.
import { get, post } from "../../lib/api.js";
import { count } from "../../lib/format.js";
import { pickLabel } from "../../lib/labels.js";
import { toast } from "../../lib/toast.js";

/** It sends "alert" with one that has changed as the `detail`, and "many" if many have. */
export const changes = new EventTarget();

const undoing = [];
let queue = Promise.resolve();

export const address = ({ id }) => `events/alerts/${encodeURIComponent(id)}`;

/** Keys can be pressed faster than the server answers, and the steps must keep their order. */
function inTurn(step) {
  const done = queue.then(step);
  queue = done.catch(() => {});
  return done;
}

function tell(alert) {
  changes.dispatchEvent(new CustomEvent("alert", { detail: alert }));
}

function offerUndo(words, takeBack) {
  const step = () => {
    if (!undoing.includes(step)) return;
    undoing.splice(undoing.indexOf(step), 1);
    return inTurn(takeBack).then(() => toast("Undone"));
  };
  undoing.push(step);
  if (words) toast(words, { action: "Undo", run: step });
}

export const undo = () => queue.then(() => (undoing.length ? undoing.at(-1)() : toast("There is nothing to undo")));

const setMarks = async (alert, marks) => tell(await post(`${address(alert)}/mark`, marks));

export const toggle = (alert, mark) =>
  inTurn(async () => {
    const was = alert[mark];
    await setMarks(alert, { [mark]: !was });
    offerUndo(mark === "kept" && !was && "Kept for good, whatever the history's size and age", () => setMarks(alert, { [mark]: was }));
  });

/** An alert that has been looked at counts as reviewed. */
export const noteSeen = (alert) => inTurn(() => alert.reviewed || setMarks(alert, { reviewed: true }));

function outcomeWords(isRight, { model, taught, refusal }) {
  const verdict = `Marked ${isRight ? "right" : "wrong"}`;
  if (refusal) return `${verdict}. ${refusal}`;
  return taught.label ? `${verdict}, and taught to ${model} as “${taught.label}”` : `${verdict}. Its lesson waits for a label.`;
}

export const judge = (alert, isRight, label) =>
  inTurn(async () => {
    const { is_right, reviewed } = alert, taught = is_right != null && (await get(`${address(alert)}/lesson`)).taught;
    const outcome = await post(`${address(alert)}/verdict`, { is_right: isRight, label });
    tell(outcome.alert);
    const isWaiting = outcome.taught && !outcome.taught.label;
    offerUndo(!isWaiting && outcomeWords(isRight, outcome), async () => {
      await post(`${address(alert)}/verdict`, { is_right, label: taught?.label });
      await setMarks(alert, { reviewed });
    });
    if (isWaiting) toast(outcomeWords(isRight, outcome), { action: "Say what it was", run: () => relabel(outcome.alert) });
  });

/** Ask what it really was. The result tells whether an answer was given. */
export async function relabel(alert) {
  const { classes, taught, refusal } = await inTurn(() => get(`${address(alert)}/lesson`));
  if (refusal) return toast(refusal, { kind: "bad" });
  const label = await pickLabel({ title: "What was it?", classes, current: taught?.label });
  if (label) await judge(alert, label === alert.label, label);
  return Boolean(label);
}

export const reviewAll = (selection) =>
  inTurn(async () => {
    const { count: marked, batch } = await post("events/review", selection);
    changes.dispatchEvent(new Event("many"));
    offerUndo(`${count(marked, "alert")} marked as reviewed`, async () => {
      await post("events/unreview", { batch });
      changes.dispatchEvent(new Event("many"));
    });
  });

/** The keys that act on `current()`. `onward` is called after those that settle an alert. */
export function verdictKeys(current, onward) {
  const on = (act) => () => current() && act(current());
  return [
    { key: "r", does: "Right: teach it", run: on((alert) => (judge(alert, true), onward())) },
    { key: "w", does: "Wrong: teach it", run: on((alert) => (judge(alert, false), onward())) },
    { key: "t", does: "Teach it as another label", run: on(async (alert) => (await relabel(alert)) && onward()) },
    { key: "x", does: "Reviewed, or not", run: on((alert) => toggle(alert, "reviewed")) },
    { key: "s", does: "Keep it for good, or not", run: on((alert) => toggle(alert, "kept")) },
    { key: "u", does: "Undo", run: undo },
  ];
}
