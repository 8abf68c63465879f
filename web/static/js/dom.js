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
  element.replaceChildren(...children.flat().filter(Boolean));
  return element;
}

/** Make a set of elements one stop for Tab, within which the arrow keys move. */
export function arrowKeysAmong(elements) {
  elements.forEach((element, place) => {
    element.tabIndex = place ? -1 : 0;
    element.addEventListener("keydown", (event) => {
      const step = { ArrowLeft: -1, ArrowUp: -1, ArrowRight: 1, ArrowDown: 1 }[event.key];
      if (!step || event.altKey || event.metaKey) return;
      event.preventDefault();
      event.stopPropagation();
      const next = elements.at((place + step) % elements.length);
      element.tabIndex = -1;
      next.tabIndex = 0;
      next.focus();
    });
  });
}
