// Modal dialogs. Escape, the cross and a click outside all close one with null.
import { h, icon } from "./dom.js";

const open = [];

export const topDialog = () => open.at(-1);

/** Show a dialog. `closed` gives what `close` was given, and `signal` comes at the same time. */
export function dialog({ title, body, actions, wide }) {
  const ending = new AbortController();
  const { promise: closed, resolve } = Promise.withResolvers();
  const close = (value = null) => {
    if (ending.signal.aborted) return;
    open.splice(open.indexOf(made), 1);
    ending.abort();
    element.close();
    element.remove();
    resolve(value);
  };
  const element = h(
    "dialog",
    { class: wide && "wide", ariaLabel: title, onclose: () => close(), onpointerdown: ({ target }) => target === element && close() },
    h("header", h("h2", title), h("button.quiet", { ariaLabel: "Close", onclick: () => close() }, icon("close"))),
    h("div.body", { tabIndex: -1 }, body),
    actions && h("footer", actions),
  );
  const made = { element, signal: ending.signal, close, closed };
  open.push(made);
  document.body.append(element);
  element.showModal();
  (element.querySelector("[autofocus]") ?? element.querySelector(".body")).focus();
  return made;
}

/** Ask before doing something that is hard to undo. */
export async function ask(title, text, yes = "Yes") {
  const question = dialog({
    title,
    body: h("p", text),
    actions: [
      h("button", { onclick: () => question.close() }, "Cancel"),
      h("button.primary", { autofocus: true, onclick: () => question.close(true) }, yes),
    ],
  });
  return Boolean(await question.closed);
}
