// How far the reading of the open folder has come, and the folders inside it.
import { post } from "../../lib/api.js";
import { fill, h, icon } from "../../lib/dom.js";
import { count, length, percent } from "../../lib/format.js";

const MOST_FOLDERS = 12;

export function progress(refresh) {
  const [title, detail, amount, bar] = [h("b"), h("span.muted.grow"), h("span.muted"), h("progress", { ariaLabel: "Reading" })];
  let isPaused = false;
  const button = h("button", { onclick: async () => (await post("recordings/pause", { is_paused: !isPaused }), refresh()) });
  const element = h("div.card.rec-progress", { hidden: true }, h("div.row", title, detail, amount, button), bar);
  return {
    element,
    show({ totals, activity, in_hand, is_paused }) {
      const readable = totals.files - totals.unreadable, isDone = totals.files_read === readable;
      isPaused = is_paused;
      element.hidden = isDone && !is_paused && !activity.trouble && (!activity.title || in_hand != null);
      element.classList.toggle("troubled", Boolean(activity.trouble) && !is_paused);
      fill(title, is_paused ? "Paused" : activity.trouble ? "Stopped" : activity.title || "Waiting");
      fill(detail, is_paused ? "New recordings are not read." : (activity.trouble ?? in_hand));
      fill(button, is_paused ? "Resume" : "Pause");
      const isStage = activity.share != null && activity.share < 1 && !is_paused;
      const [done, total] = totals.unseen ? [totals.files - totals.unseen, totals.files] : [totals.seconds_read, totals.seconds];
      fill(amount, isStage ? percent(activity.share) : !isDone && (totals.unseen ? `${count(done)} of ${count(total)} seen` : `${length(done)} of ${length(total)} read`));
      bar.value = isStage ? activity.share : total && done / total;
    },
  };
}

export function folderList(linkTo) {
  const element = h("nav.row.rec-folders", { ariaLabel: "Folders", hidden: true });
  let shown, isWhole = false;
  function show(folders) {
    if (shown === (shown = JSON.stringify([folders, isWhole]))) return;
    const listed = isWhole ? folders : folders.slice(0, MOST_FOLDERS), focused = [...element.children].indexOf(document.activeElement);
    element.hidden = !folders.length;
    fill(element,
      listed.map(({ name, path, files }) => h("a.button", { href: linkTo(path) }, icon("folder"), h("span", name), h("small.muted", count(files)))),
      listed.length < folders.length && h("button.quiet", { onclick: () => ((isWhole = true), show(folders)) }, `${count(folders.length - listed.length)} more`));
    element.children[focused]?.focus();
  }
  return { element, show };
}
