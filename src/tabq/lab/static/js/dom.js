// Building elements. Text always goes in as text.

const SVG = "http://www.w3.org/2000/svg";

export const byId = (id) => document.getElementById(id);

export const html = (tag, attributes, ...children) =>
  filled(document.createElement(tag), attributes, children);

export const svg = (tag, attributes, ...children) =>
  filled(document.createElementNS(SVG, tag), attributes, children);

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "style") Object.assign(element.style, value);
    else if (value !== undefined) element.setAttribute(name, value);
  }
  fill(element, children);
  return element;
}

/** Replace an element's children. Lists are flattened, and false or missing ones left out. */
export function fill(element, ...children) {
  const present = (child) => child !== undefined && child !== null && child !== false;
  element.replaceChildren(...children.flat(Infinity).filter(present));
}

/** Set attributes, leaving alone those that are already right: a large board has thousands. */
export function set(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) {
    if (element.getAttribute(name) !== String(value)) element.setAttribute(name, value);
  }
}

export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

/** One rem in pixels, which grows on a large screen. */
export const rem = () => parseFloat(getComputedStyle(document.documentElement).fontSize);

export const onResize = (element, redraw) => new ResizeObserver(redraw).observe(element);
