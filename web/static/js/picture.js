// A large picture: its thumbnail at once, and a sharp one over it when that has loaded.

import { html } from "./dom.js";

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
