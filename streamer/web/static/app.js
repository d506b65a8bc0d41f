// The shell: the tabs, the banner, and showing the page that the address names.
import { connection, get } from "./lib/api.js";
import { fill, h, icon } from "./lib/dom.js";
import { keys, showKeys } from "./lib/keys.js";
import { know, knowAlarming } from "./lib/labels.js";
import { currentRoute, go, href } from "./lib/router.js";
import { toast } from "./lib/toast.js";

const TITLES = { live: "Live", events: "Events", recordings: "Recordings", models: "Models" };
const [nav, main, banner] = ["nav", "main", "#banner"].map((name) => document.querySelector(name));

function showConnection(state) {
  document.body.dataset.connection = state;
  banner.hidden = state === "good";
  if (state === "lost") fill(banner, "No answer from streamer, so what is shown is out of date. Trying again…");
  if (state === "refused") fill(banner, "The token was refused. ", h("a", { href: "./" }, "Sign in again"));
}

function report(error) {
  if (error?.name !== "AbortError") toast(error?.message ?? String(error), { kind: "bad" });
}

async function describeSite() {
  for (;;) {
    try {
      return await get("site");
    } catch {
      await new Promise((resolve) => setTimeout(resolve, 1000));
    }
  }
}

function toggleTheme() {
  const root = document.documentElement;
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const theme = (root.dataset.theme || system) === "dark" ? "light" : "dark";
  root.dataset.theme = localStorage.theme = theme === system ? "" : theme;
}

let leaving = new AbortController();

async function showPage() {
  const { part, path, query } = currentRoute();
  if (!site.parts.includes(part)) return site.parts.length && location.replace(href(site.parts[0]));
  leaving.abort();
  const { signal } = (leaving = new AbortController());
  for (const open of document.querySelectorAll("dialog[open]")) open.close();
  for (const tab of nav.children) tab.ariaCurrent = tab.dataset.part === part ? "page" : null;
  document.title = [TITLES[part], site.name, "streamer"].filter(Boolean).join(" · ");
  const root = h(`div.page.${part}`);
  try {
    const page = await import(`./pages/${part}.js`);
    if (signal.aborted) return;
    fill(main, root);
    scrollTo(0, 0);
    await page.default(root, { path, query, signal, site });
  } catch (error) {
    if (signal.aborted) return;
    const retry = h("button", { onclick: () => location.reload() }, "Try again");
    fill(main, h("div.empty", h("h2", "This page could not be shown"), h("p", error.message), retry));
  }
}

document.documentElement.dataset.theme = localStorage.theme ?? "";
connection.onchange = showConnection;
addEventListener("unhandledrejection", (event) => {
  if (event.reason?.name !== "AbortError" && !event.reason?.isExpected) return;
  event.preventDefault();
  report(event.reason);
});

// The page that the address names is fetched meanwhile.
if (Object.hasOwn(TITLES, currentRoute().part)) import(`./pages/${currentRoute().part}.js`).catch(() => {});
const site = await describeSite();
knowAlarming(site.alarming);
know(site.labels);
fill(nav, site.parts.map((part) => h("a", { href: href(part), dataset: { part } }, icon(part), TITLES[part])));
fill(document.querySelector("#site"), site.name);
document.querySelector("#top").append(
  h("button.quiet.wide-only", { title: "Keys (?)", ariaLabel: "Keys", onclick: showKeys }, icon("keys")),
  h("button.quiet", { title: "Light or dark", ariaLabel: "Light or dark", onclick: toggleTheme }, icon("theme")),
);
keys(null, [
  { key: "?", does: "List the keys", run: showKeys },
  ...site.parts.map((part) => ({ key: TITLES[part][0], does: `Go to ${TITLES[part]}`, run: () => go(part) })),
]);
addEventListener("hashchange", showPage);
showPage();
