// Making elements. Strings always become text, never markup.

export const byId = (id) => document.getElementById(id);

export const html = (tag, ...rest) => fill(document.createElement(tag), ...rest);

export const svg = (tag, ...rest) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), ...rest);

export const icon = (name) =>
  svg(
    "svg",
    { class: "icon", "aria-hidden": "true" },
    svg("use", { href: `static/icons.svg#${name}` }),
  );

/** `onclick` and the like are listeners, and `--name` is a CSS variable. */
function fill(element, attributes = {}, ...children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value === false || value == null) continue;
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name.startsWith("--")) element.style.setProperty(name, value);
    else element.setAttribute(name, value === true ? "" : value);
  }
  return put(element, ...children);
}

/** Replace an element's children, leaving out any that are false or empty. */
export function put(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter(Boolean));
  return element;
}

/** The same, but leave them be if they would look no different, so that focus stays among them. */
export function renew(element, ...children) {
  const fresh = put(element.cloneNode(), ...children);
  if (!fresh.isEqualNode(element)) element.replaceChildren(...fresh.childNodes);
}

/** Make a set of elements one stop for Tab, within which the arrow keys move. */
export function arrowKeysAmong(elements, { sideways = true } = {}) {
  const steps = { ArrowUp: -1, ArrowDown: 1, ...(sideways && { ArrowLeft: -1, ArrowRight: 1 }) };
  elements.forEach((element, place) => {
    element.tabIndex = place ? -1 : 0;
    element.addEventListener("keydown", (event) => {
      if (!steps[event.key] || event.altKey || event.metaKey) return;
      event.preventDefault();
      for (const other of elements) other.tabIndex = -1;
      const next = elements.at((place + steps[event.key]) % elements.length);
      next.tabIndex = 0;
      next.focus();
    });
  });
}

/** Follow a drag until it ends. `listeners` has one for each type of pointer event. */
export function followDrag(element, start, listeners) {
  const dragging = new AbortController();
  element.setPointerCapture(start.pointerId);
  for (const [type, listener] of Object.entries(listeners))
    element.addEventListener(type, listener, { signal: dragging.signal });
  element.addEventListener("lostpointercapture", () => dragging.abort(), { once: true });
}
