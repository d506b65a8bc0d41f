// What is to be done next: labelling, training, waiting for it, or choosing between old and new.
import { fill, h, icon } from "../../lib/dom.js";
import { count } from "../../lib/format.js";
import { href } from "../../lib/router.js";
import { drawing } from "./common.js";
import { outcome } from "./outcome.js";

/** Say where lessons come from, in the parts that this app has. */
export function sources({ parts }) {
  const ways = {
    recordings: ["label a stretch in ", "Recordings"],
    events: ["mark an alert right or wrong in ", "Events"],
    live: ["teach a moment in ", "Live"],
  };
  const offered = Object.entries(ways).filter(([part]) => parts.includes(part));
  return ["To add a lesson, ", offered.map(([part, [words, title]], n) => [n > 0 && ", or ", words, h("a", { href: href(part) }, title)]), "."];
}

export default function (page) {
  const { api, site } = page;
  const stage = h("span.grow"), amount = h("span.muted"), bar = h("progress", { ariaLabel: "Training" });
  const stop = async () => {
    await api.post("stop");
    await page.refresh();
  };
  const progress = h("div.card.stack.models-progress", h("div.row", h("h2", "Training"), stage, amount, h("button", { onclick: stop }, "Stop")), bar);
  const notices = h("div.stack"), result = h("div");
  // The result of a training is shown if it was begun here, or was seen under way.
  let watched = null;
  const follow = () => (watched = page.model.versions.length);

  const drawNotices = drawing(notices, (model, busyWith) => [
    model.refusal && h("p.notice", model.refusal),
    model.failure && h("p.notice.bad", { role: "alert" }, h("b", "Training failed, and nothing was changed. "), model.failure),
    model.is_stale && h("p.notice.warn", "The cameras run an earlier model than the one in its file. ", h("button", { onclick: () => page.use(model.version) }, "Load it now")),
    busyWith && h("p.notice", h("a", { href: href("models", [busyWith]) }, busyWith), " is being trained. One model is trained at a time."),
    model.lack && !model.refusal && h("p.notice", h("b", "Not ready to train. "), model.lack, " ", sources(site)),
    model.isDue && h("p.notice", h("b", model.exists ? `${count(model.fresh, "change")} to learn. ` : "Ready to train. "), model.exists ? "Training tests old and new on the same clips, and keeps the old model if the new one is worse." : "More lessons can be added at any time."),
  ]);

  const drawResult = drawing(result, (version, current, isAtWork) => {
    if (!version) return null;
    const { number, held_back: reason } = version;
    const dismiss = () => ((watched = null), draw());
    const actions = reason
      ? [
          h("button.primary", { onclick: () => ((watched = null), page.use(null)) }, `Keep version ${current}`),
          h("button", { onclick: () => page.use(number) }, `Use version ${number} anyway`),
        ]
      : h("button.quiet", { ariaLabel: "Dismiss", onclick: dismiss }, icon("close"));
    const first = isAtWork ? "The cameras now run it." : ["To run it: ", h("code", `streamer watch SOURCE --model ${quoted(page.model.file)}`)];
    return h(
      "section.card.stack.models-result", { class: reason ? "warn" : "good", role: "status" },
      h("div.row", icon(reason ? "warning" : "check"), h("div.grow", h("h2", `Version ${number} ${reason ? "was not put to use" : "is in use"}`), h("p.muted", reason ?? first)), h("div.row", actions)),
      outcome(page, version),
    );
  });

  function draw() {
    const { name, training, versions, version: current, refusal, failure, is_stale, lack, fresh, exists, uses } = page.model;
    const isMine = training?.model === name;
    if (isMine) {
      if (watched == null) follow();
      fill(stage, training.stage);
      fill(amount, training.total > 1 && `${Math.floor(training.done)} of ${training.total}`);
      if (training.total > 1) Object.assign(bar, { max: training.total, value: training.done });
      else bar.removeAttribute("value");
    }
    progress.hidden = !isMine;
    const isNew = ({ number }) => watched != null && number > watched && number === current;
    const shown = isMine ? null : (versions.find(({ held_back }) => held_back) ?? versions.find(isNew));
    const isDue = fresh > 0 && !lack && !training && !shown?.held_back;
    drawNotices({ refusal, failure, is_stale: is_stale && !training, lack, fresh, exists, isDue, version: current }, !isMine && !refusal && training?.model);
    drawResult(shown, current, uses.length > 0);
    for (const each of [notices, result]) each.hidden = !each.firstChild;
    element.hidden = [progress, notices, result].every(({ hidden }) => hidden);
  }

  const element = h("div.stack", progress, notices, result);
  return { element, draw, follow };
}

const quoted = (path) => (/^[\w./-]+$/.test(path) ? path : `'${path.replaceAll("'", "'\\''")}'`);
