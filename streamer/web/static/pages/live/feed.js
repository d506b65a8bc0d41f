// Asking for the cameras' state once a second, and noticing when no answer comes.
import { poll, post } from "../../lib/api.js";

const PAUSE = 950, PATIENCE = 3000, LONGEST_WAIT = 8000;
const SIDES = [320, 480, 640, 960, 1280];

/** The smallest size of picture that looks sharp enough at this width. */
export const sideFor = (width) => SIDES.find((side) => side >= 0.85 * width * Math.min(devicePixelRatio, 1.5)) ?? SIDES.at(-1);

/** `onLost` is given the time of the last answer. The result asks again at once. */
export function follow(looking, signal, onState, onLost) {
  let timer, last = Date.now() / 1000, asked = 0, shown = 0;
  const expect = () => {
    clearTimeout(timer);
    timer = setTimeout(() => onLost(last), PATIENCE);
  };
  async function refresh() {
    const turn = ++asked, began = Date.now();
    const state = await post("live/state", looking(), AbortSignal.any([signal, AbortSignal.timeout(LONGEST_WAIT)]));
    // An answer that was held up on its way tells of the past.
    if (turn < shown || Date.now() - began > PATIENCE) return;
    [shown, last] = [turn, state.now];
    expect();
    onState(state);
  }
  expect();
  signal.addEventListener("abort", () => clearTimeout(timer));
  poll(refresh, PAUSE, signal);
  return () => refresh().catch(() => {});
}
