// Making elements. A string only ever becomes text, so no name or label can be taken for markup.

/** `h("a.card.new", {href}, "text", child)`. The properties may be left out. */
export function h(description, ...children) {
  const [tag, ...classes] = description.split(".");
  const element = document.createElement(tag || "div");
  element.classList.add(...classes);
  const properties = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(properties)) {
    if (value == null) continue;
    if (name === "style") setStyle(element, value);
    else if (name === "dataset") Object.assign(element.dataset, value);
    else if (name === "class") element.classList.add(...(value || "").split(" ").filter(Boolean));
    else if (name in element && name !== "list" && name !== "form") element[name] = value;
    else element.setAttribute(name, value);
  }
  return fill(element, children);
}

/** Replace an element's children. Lists are flattened, and null and false are left out. */
export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child != null && child !== false));
  return element;
}

export function setStyle(element, style) {
  for (const [name, value] of Object.entries(style)) {
    if (name.includes("-")) element.style.setProperty(name, value);
    else element.style[name] = value;
  }
}

/** The style that lays something over a box, which is x, y, width and height in fractions. */
export function placed(box) {
  const [left, top, width, height] = box.map((share) => `${100 * share}%`);
  return { left, top, width, height };
}

const RING = "M3 12a9 9 0 1 0 18 0a9 9 0 1 0-18 0";
const ICONS = {
  live: "M3 7h12v10H3zM15 11l6-3v8l-6-3",
  events: "M5 17h14l-2-3v-4a5 5 0 0 0-10 0v4zM10 20h4",
  recordings: "M4 5h16v14H4zM8 5v14M16 5v14M4 12h4M16 12h4",
  models: "M12 4l9 4-9 4-9-4zM3 12l9 4 9-4M3 16l9 4 9-4",
  keys: "M3 6h18v12H3zM7 10h.1M12 10h.1M17 10h.1M8 14h8",
  theme: `${RING}M12 3v18M12 8l5-3M12 13l8-5M12 18l9-5`,
  clock: `${RING}M12 7v5l3 2`,
  warning: "M12 4l9 16H3zM12 10v4M12 17h.1",
  check: "M5 13l4 4L19 7",
  close: "M6 6l12 12M18 6L6 18",
  plus: "M12 5v14M5 12h14",
  minus: "M5 12h14",
  left: "M15 5l-7 7 7 7",
  right: "M9 5l7 7-7 7",
  play: "M7 5l12 7-12 7z",
  pause: "M8 5v14M16 5v14",
  sound: "M4 9h4l5-4v14l-5-4H4zM16 9a4 4 0 0 1 0 6M18.5 6a8 8 0 0 1 0 12",
  muted: "M4 9h4l5-4v14l-5-4H4zM16 10l4 4M20 10l-4 4",
  folder: "M3 6h6l2 2h10v11H3z",
  search: "M4 10a6 6 0 1 0 12 0a6 6 0 1 0-12 0M15 15l5 5",
  tag: "M4 4h8l8 8-8 8-8-8zM8.5 8.5h.1",
  trash: "M4 7h16M9 7V4h6v3M6 7l1 13h10l1-13",
  undo: "M8 5L4 9l4 4M4 9h10a5 5 0 0 1 0 10h-4",
  star: "M12 3l2.7 6 6.3.6-4.8 4.3 1.4 6.4L12 17l-5.6 3.3 1.4-6.4L3 9.6 9.3 9z",
  zone: "M7 3v14h14M3 7h14v14",
  download: "M12 4v11M7 11l5 5 5-5M5 20h14",
  expand: "M4 9V4h5M15 4h5v5M20 15v5h-5M9 20H4v-5",
};

export function icon(name) {
  const [svg, path] = ["svg", "path"].map((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag));
  svg.setAttribute("viewBox", "0 0 24 24");
  svg.classList.add("icon");
  svg.ariaHidden = true;
  path.setAttribute("d", ICONS[name] ?? RING);
  svg.append(path);
  return svg;
}
