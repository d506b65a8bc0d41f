// An alert as a card with its picture. Resting the pointer on it plays its clip.
import { url } from "../../lib/api.js";
import { fill, h, icon } from "../../lib/dom.js";
import { clock, length, percent } from "../../lib/format.js";
import { chip } from "../../lib/labels.js";
import { address } from "./verdicts.js";

const REST = 350, LEAD = 4;

export const pictureOf = (alert) => (alert.picture ? url(`${address(alert)}/picture`, { v: alert.picture }) : null);
export const placeOf = ({ camera, zone }) => (zone ? `${camera} · ${zone}` : camera);
export const lengthOf = ({ start, end }) => (end == null ? "still going" : length(end - start));

/** A model that measures a level has the label `anomaly`; all others give a score of at most 1. */
export const measure = ({ task }, value) => (task === "anomaly" ? `level ${value.toFixed(2)}` : percent(value, value > 0.995 && value < 0.9995 ? 1 : 0));

export function badges({ is_right, kept }) {
  return [
    is_right === true && h("span.badge.good", icon("check"), "Right"),
    is_right === false && h("span.badge.bad", icon("close"), "Wrong"),
    kept && h("span.badge.warn", icon("star"), "Kept"),
  ];
}

/** Its `alert` is kept up to date by `show`. */
export function card(alert, onOpen) {
  const thumb = h("span.thumb"), words = h("span.words");
  let rest, video;
  const leave = () => {
    clearTimeout(rest);
    video?.removeAttribute("src");
    video?.load();
    video?.remove();
  };
  const preview = () => {
    const src = `${url(`${address(alert)}/video`)}#t=${LEAD}`;
    thumb.append((video = h("video", { src, muted: true, autoplay: true, loop: true, playsInline: true })));
  };
  const element = h("button.alert", {
    dataset: { id: alert.id },
    onclick: () => (leave(), onOpen(alert)),
    onpointerenter: ({ pointerType }) => pointerType === "mouse" && alert.has_clip && (rest = setTimeout(preview, REST)),
    onpointerleave: leave,
  }, thumb, words);

  function show(latest) {
    Object.assign(alert, latest);
    element.classList.toggle("new", !alert.reviewed);
    fill(
      thumb,
      alert.picture ? h("img", { src: pictureOf(alert), alt: "", loading: "lazy", decoding: "async" }) : icon(alert.model ? "events" : "warning"),
      h("span.corner", badges(alert)),
      h("span.length", lengthOf(alert)),
    );
    const detail = alert.rule === alert.label && alert.score != null ? measure(alert, alert.score) : null;
    const title = chip(alert.label, detail);
    title.firstChild.textContent = alert.rule;
    fill(words, h("span.line", title, !alert.reviewed && h("i.fresh", { title: "New", role: "img", ariaLabel: "New" })), h("span.line.muted", h("span.place", placeOf(alert)), h("time", clock(alert.start))));
  }
  show(alert);
  return { element, alert, show };
}
