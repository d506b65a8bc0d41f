// Keys that do things. While a dialog is open, only the keys of the topmost dialog work.
import { dialog, topDialog } from "./dialog.js";
import { h } from "./dom.js";

const NAMES = { " ": "Space", Escape: "Esc", ArrowLeft: "←", ArrowRight: "→", ArrowUp: "↑", ArrowDown: "↓" };
const groups = new Set();

/** Each binding is `{key, does, run}`. `key` may be a list, and one with no `does` is not listed. */
export function keys(signal, bindings) {
  if (signal?.aborted) return;
  const group = { signal, bindings };
  groups.add(group);
  signal?.addEventListener("abort", () => groups.delete(group));
}

export const kbd = (key) => h("kbd", NAMES[key] ?? key);

function active() {
  const top = topDialog();
  return [...groups].reverse().filter(({ signal }) => !top || signal === top.signal).flatMap(({ bindings }) => bindings);
}

export function showKeys() {
  const rows = active().filter(({ does }) => does).map(({ key, does }) => [h("dt", [key].flat().map(kbd)), h("dd", does)]);
  dialog({ title: "Keys", body: h("dl.keys", rows) });
}

addEventListener("keydown", (event) => {
  const { target, key } = event;
  const isTyping = target.matches?.("input:not([type=checkbox], [type=radio]), textarea, select");
  const isPressing = (key === "Enter" || key === " ") && target.matches?.("button, a, summary, input, video");
  if (isTyping || isPressing || event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey) return;
  const binding = active().find((each) => [each.key].flat().includes(key));
  if (!binding) return;
  event.preventDefault();
  binding.run(event);
});
