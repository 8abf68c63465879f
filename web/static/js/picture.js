// Large pictures, and boxes on them.

import { html, svg } from "./dom.js";

/** The thumbnail at once, and a sharp picture over it when that has loaded. */
export function largePicture({ small, large, width, height, name }, onMissing = () => {}) {
  const onerror = ({ target }) => {
    target.remove();
    onMissing();
  };
  return html(
    "div",
    { class: "picture", "--ratio": width / height },
    html("img", { src: small, alt: name, draggable: "false" }),
    large !== small && html("img", { src: large, alt: "", draggable: "false", onerror }),
  );
}

/** An outline of where the part was found, with the rest of the picture in shade. */
export function foundPart({ width, height, box }) {
  const frame = (x, y, w, h) => `M${x} ${y}h${w}v${h}h${-w}z`;
  return svg(
    "svg",
    { class: "found", viewBox: `0 0 ${width} ${height}`, "aria-hidden": "true" },
    svg("path", { class: "shade", d: frame(0, 0, width, height) + frame(...box) }),
    svg("path", { class: "frame", d: frame(...box) }),
  );
}
