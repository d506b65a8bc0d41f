// Short messages that go away by themselves.
import { topDialog } from "./dialog.js";
import { h } from "./dom.js";

const MOST = 3;
const stack = document.querySelector("#toasts");

/** Behind a modal dialog nothing can be clicked, so the toasts move into it while it is open. */
function raise() {
  const top = topDialog();
  (top?.element ?? document.body).append(stack);
  top?.closed.then(raise);
  stack.showPopover();
}

export function toast(text, { action, run, kind } = {}) {
  const button = action && h("button.quiet", { onclick: () => (message.remove(), run()) }, action);
  const message = h("div.toast", { class: kind }, h("span", text), button);
  stack.append(message);
  if (stack.children.length > MOST) stack.firstChild.remove();
  raise();
  setTimeout(() => message.remove(), action || kind === "bad" ? 9000 : 4000);
}
