// Making elements. Strings always become text, so a name from a file can never become markup.

export function h(description, ...children) {
  const [tag, ...classes] = description.split(".");
  const element = document.createElement(tag || "div");
  element.classList.add(...classes.filter(Boolean));
  const properties = children[0]?.constructor === Object ? children.shift() : {};
  fill(element, ...children);
  for (const [name, value] of Object.entries(properties)) {
    if (value === undefined || value === null) continue;
    if (name === "style") Object.assign(element.style, value);
    else if (typeof value === "function") element.addEventListener(name.slice(2), value); // as a property, a false result would cancel the event
    else if (name.includes("-") || name === "list" || name === "role") element.setAttribute(name, value);
    else element[name] = value;
  }
  return element;
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter(child => child || child === 0));
  return element;
}

const ICONS = {
  home: "M3 11l9-8 9 8M5 10v10h14V10",
  add: "M12 5v14M5 12h14",
  upload: "M12 16V4M7 9l5-5 5 5M4 16v4h16v-4",
  download: "M12 4v12M7 11l5 5 5-5M4 20h16",
  table: "M4 5h16v14H4zM4 10h16M10 5v14",
  play: "M7 4l13 8-13 8z",
  model: "M3 7c6 0 12 10 18 10M3 17c6 0 12-10 18-10M3 12h18",
  compare: "M5 20V10M12 20V4M19 20v-7",
  cells: "M12 3a9 9 0 1 0 9 9h-9zM15.5 3.7a9 9 0 0 1 4.8 4.8",
  map: "M3 8a4 4 0 1 0 8 0 4 4 0 1 0-8 0M16 6a2 2 0 1 0 4 0 2 2 0 1 0-4 0M12 17a4 4 0 1 0 8 0 4 4 0 1 0-8 0M6 18h.5",
  classify: "M3 12h6l5-6h7M9 12l5 6h7",
  survival: "M3 5h5v5h5v5h4v4h4",
  list: "M9 6h11M9 12h11M9 18h11M4 6h1M4 12h1M4 18h1",
  report: "M6 3h8l5 5v13H6zM14 3v5h5M9 13h7M9 17h7",
  alert: "M12 4l9 16H3zM12 10v4M12 17v.3",
  trash: "M4 7h16M9 7V4h6v3M6 7l1 13h10l1-13",
  copy: "M9 9h11v11H9zM5 15V4h11",
  left: "M15 5l-7 7 7 7",
  right: "M9 5l7 7-7 7",
  down: "M6 9l6 6 6-6",
  pointer: "M5 3l14 8-6 2-2 6z",
  polygon: "M4 9l7-6 9 5-2 11-11 1z",
  undo: "M8 5L3 10l5 5M3 10h12a5 5 0 0 1 0 10h-3",
  redo: "M16 5l5 5-5 5M21 10H9a5 5 0 0 0 0 10h3",
  fit: "M4 9V4h5M15 4h5v5M20 15v5h-5M9 20H4v-5",
  minus: "M5 12h14",
  stop: "M6 6h12v12H6z",
};

export function icon(name) {
  const svg = document.createElementNS("http://www.w3.org/2000/svg", "svg");
  svg.setAttribute("viewBox", "0 0 24 24");
  svg.setAttribute("aria-hidden", "true");
  svg.classList.add("icon");
  svg.appendChild(document.createElementNS(svg.namespaceURI, "path")).setAttribute("d", ICONS[name]);
  return svg;
}
