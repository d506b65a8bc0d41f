// Playing any recording. One that the browser cannot play is fetched in pieces, which the server makes.
import { url } from "./api.js";

const TYPE = 'video/mp4; codecs="avc1.42C020"';
const FIRST_PIECE = 0.5, LONGEST_PIECE = 2, AHEAD = 4, BEHIND = 60;

const next = (target, names, signal) =>
  new Promise((resolve) => {
    const done = new AbortController();
    const finish = () => (done.abort(), resolve());
    for (const name of names) target.addEventListener(name, finish, { signal: done.signal });
    signal.addEventListener("abort", finish, { signal: done.signal });
  });

/**
 * Load `{address, seconds, is_plain}` into a video element, whose `currentTime` is then the time that
 * `score` gives. The server answers at the address's `/video` and `/piece`.
 */
export function load(video, file, start, signal, onFault) {
  const inPieces = (from) => feed(video, file, from, signal).catch((error) => signal.aborted || onFault(error.message));
  if (file.is_plain) {
    video.src = url(`${file.address}/video`);
    video.currentTime = start;
    // Browsers give up at damage, and some lack the codec of the sound.
    video.addEventListener("error", () => inPieces(video.currentTime || start), { once: true, signal });
  } else {
    inPieces(start);
  }
  signal.addEventListener("abort", () => {
    video.removeAttribute("src");
    video.load();
  });
}

/** The end of what has been fetched from a time on, which is that time if nothing has. */
function reach({ buffered }, time) {
  for (let range = 0; range < buffered.length; range++) {
    if (buffered.start(range) <= time + 0.001 && time < buffered.end(range)) return buffered.end(range);
  }
  return time;
}

async function feed(video, file, start, signal) {
  const source = new (globalThis.MediaSource ?? ManagedMediaSource)();
  const address = URL.createObjectURL(source);
  video.disableRemotePlayback = true;
  video.src = address;
  await next(source, ["sourceopen"], signal);
  URL.revokeObjectURL(address);
  const buffer = source.addSourceBuffer(TYPE), milliseconds = Math.max(Math.round(1000 * file.seconds), 1);
  const settled = () => next(buffer, ["updateend"], signal);
  source.duration = milliseconds / 1000;
  video.currentTime = start;
  let length = FIRST_PIECE, last = null;
  while (!signal.aborted) {
    if (video.error) throw new Error("The browser cannot play this recording.");
    const now = video.readyState ? video.currentTime : start, reached = reach(buffer, now);
    const isAtEnd = reached > now && 1000 * reached > milliseconds - 2;
    if (isAtEnd && source.readyState === "open") source.endOfStream();
    if (isAtEnd || reached - now > AHEAD * video.playbackRate) {
      await next(video, ["timeupdate", "seeking", "error"], signal);
      continue;
    }
    // Whole milliseconds, so that the server knows a piece that follows on from the last.
    const first = reached > now ? Math.round(1000 * reached) : Math.min(Math.floor(1000 * now), milliseconds - 1);
    length = first === last ? Math.min(2 * length, LONGEST_PIECE) : FIRST_PIECE;
    last = Math.min(first + 1000 * length, milliseconds);
    const answer = await fetch(url(`${file.address}/piece`, { start: first / 1000, end: last / 1000 }), { signal });
    if (!answer.ok) throw new Error(await answer.text());
    const piece = await answer.arrayBuffer();
    buffer.timestampOffset = first / 1000;
    buffer.appendBuffer(piece);
    await settled();
    if (buffer.buffered.length && buffer.buffered.start(0) < video.currentTime - 2 * BEHIND) {
      buffer.remove(0, video.currentTime - BEHIND);
      await settled();
    }
    if (1000 * now >= milliseconds - 1) await next(video, ["seeking"], (source.endOfStream(), signal));
  }
}
