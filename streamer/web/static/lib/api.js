// Asking the server, and knowing whether it still answers.

const LONGEST_SILENCE = 1500, PROBE_PATIENCE = 2500;

/** The state is "good", "lost" or "refused". The shell shows it. */
export const connection = { state: "good", onchange: null };

function setState(state) {
  if (state !== connection.state) connection.onchange?.((connection.state = state));
}

/** The server's refusal, in its own words. One that nobody catches becomes a toast. */
function refusal(message, status) {
  return Object.assign(new Error(message), { status, isExpected: true });
}

export function url(path, query = {}) {
  const given = Object.entries(query).filter(([, value]) => value != null && value !== "");
  return `api/${path}${given.length ? `?${new URLSearchParams(given)}` : ""}`;
}

let isProbing = false, answeredAt = Date.now();

/** A request may be slow and still be well, and a page may ask nothing, so a silence is looked into. */
async function probe() {
  if (isProbing || document.hidden || Date.now() < answeredAt + LONGEST_SILENCE) return;
  isProbing = true;
  const isWell = await fetch("healthz", { priority: "high", signal: AbortSignal.timeout(PROBE_PATIENCE) }).then(({ ok }) => ok, () => false);
  if (!isWell && Date.now() > answeredAt + LONGEST_SILENCE) setState("lost");
  if (isWell && connection.state === "lost") setState("good");
  if (isWell) answeredAt = Date.now();
  isProbing = false;
}

setInterval(probe, LONGEST_SILENCE / 3);

async function request(address, options) {
  let response, text;
  try {
    response = await fetch(address, options);
    text = await response.text();
  } catch (error) {
    if (error.name === "AbortError") throw error;
    setState("lost");
    throw refusal("No answer from streamer", 0);
  }
  answeredAt = Date.now();
  const { ok, status } = response;
  setState(status === 401 ? "refused" : status > 501 ? "lost" : "good");
  if (!ok) throw refusal(status === 401 ? "The token was refused" : text, status);
  return JSON.parse(text);
}

export const get = (path, query, signal) => request(url(path, query), { signal });

export const post = (path, body = {}, signal) =>
  request(url(path), { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body), signal });

/** Run `refresh` now, and again after each pause while the page is in view, until the signal comes. */
export async function poll(refresh, milliseconds, signal) {
  while (!signal.aborted) {
    try {
      if (!document.hidden) await refresh();
    } catch (error) {
      if (!error.isExpected && error.name !== "AbortError") reportError(error);
    }
    await new Promise((resolve) => setTimeout(resolve, milliseconds));
  }
}
