// Addresses have the form #/part/segment/segment?name=value.

export function href(part, path = [], query = {}) {
  const given = Object.entries(query).filter(([, value]) => value != null && value !== "");
  return `#/${[part, ...path].map(encodeURIComponent).join("/")}${given.length ? `?${new URLSearchParams(given)}` : ""}`;
}

export function go(part, path, query) {
  location.hash = href(part, path, query);
}

export function currentRoute() {
  const [place, query] = location.hash.replace(/^#\/?/, "").split(/\?(.*)/);
  try {
    const [part, ...path] = place.split("/").filter(Boolean).map(decodeURIComponent);
    return { part, path, query: Object.fromEntries(new URLSearchParams(query)) };
  } catch {
    return { path: [], query: {} };
  }
}

/** Change some of the address's query, and leave the page as it is. Null removes a name. */
export function remember(changes) {
  const { part, path, query } = currentRoute();
  history.replaceState(null, "", href(part, path, { ...query, ...changes }));
}
