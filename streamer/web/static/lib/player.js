// A video with the browser's own controls, and an overlay that covers exactly its picture.
import { h } from "./dom.js";

/** It plays at once, from `start` seconds, and lets go of its connection when the signal comes. */
export function player({ src, poster, start = 0, loop = false, signal }) {
  const overlay = h("div.overlay");
  const fault = h("p.fault", { hidden: true }, "This clip cannot be played.");
  const video = h("video", {
    src, poster, loop, controls: true, autoplay: true, muted: true, playsInline: true,
    onerror: () => (fault.hidden = false),
    onloadstart: () => (fault.hidden = true),
    onloadedmetadata: () => element.style.setProperty("--shape", video.videoWidth / video.videoHeight),
  });
  video.currentTime = start;
  const element = h("div.screen.player", h("div.picture", video, overlay), fault);
  signal?.addEventListener("abort", () => {
    video.removeAttribute("src");
    video.load();
  });
  return { element, video, overlay };
}

/** Pause or play. A play that is interrupted by another pause is no fault. */
export const togglePlay = (video) => (video.paused ? video.play().catch(() => {}) : video.pause());
