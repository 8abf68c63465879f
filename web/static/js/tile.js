// A picture in a grid. Clicking it searches with it; its buttons open it and give feedback.

import { pictureUrl } from "./api.js";
import { html, icon } from "./dom.js";
import { foundPart } from "./picture.js";
import { current, link, listed, searchFor, toggleFeedback } from "./state.js";
import { openViewer } from "./viewer.js";
import { counted, fileName } from "./words.js";

const NARROWEST = 0.4;
const WIDEST = 3.2;

export function tile(image, { feedback = false, column = null } = {}) {
  const name = fileName(image.path);
  const ratio = image.width / image.height;
  const open = () => openViewer(image.id, column);
  const action = (symbol, label, onclick, pressed) =>
    html(
      "button",
      {
        class: symbol,
        title: label,
        "aria-label": `${label}: ${name}`,
        "aria-pressed": pressed,
        onclick,
      },
      icon(symbol),
    );
  const mark = (kind, symbol, label) =>
    action(
      symbol,
      label,
      () => toggleFeedback(kind, image.id),
      String(listed(current()[kind]).includes(String(image.id))),
    );
  const onkeydown = (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.key === " ") open();
    else if (!moveFocus(event.target, event.key)) return;
    event.preventDefault();
  };
  return html(
    "li",
    { class: "tile", "data-id": image.id, "--ratio": Math.min(WIDEST, Math.max(NARROWEST, ratio)) },
    html(
      "a",
      { href: link(searchFor({ id: image.id })), draggable: "false", onkeydown },
      html("img", {
        src: pictureUrl(image, "thumbnail"),
        alt: name,
        loading: "lazy",
        draggable: "false",
      }),
      image.box && foundPart(image),
      html("span", { class: "name", "aria-hidden": "true" }, name),
    ),
    image.copies?.length > 0 &&
      html("span", { class: "badge" }, counted(image.copies.length + 1, "file")),
    html(
      "div",
      { class: "tools" },
      feedback && [
        mark("like", "more", "More like this"),
        mark("unlike", "less", "Less like this"),
      ],
      action("open", "Open", open),
    ),
  );
}

/** Move to the neighbouring tile in an arrow key's direction. */
function moveFocus(anchor, key) {
  const side = { ArrowLeft: -1, ArrowRight: 1 }[key];
  const upright = { ArrowUp: -1, ArrowDown: 1 }[key];
  if (!side && !upright) return false;
  const step = (item) =>
    (side ?? upright) > 0 ? item.nextElementSibling : item.previousElementSibling;
  const from = anchor.parentElement;
  const middle = from.offsetLeft + from.offsetWidth / 2;
  let to = step(from);
  if (upright) {
    while (to && Math.abs(to.offsetTop - from.offsetTop) < 2) to = step(to);
    const short = (item) =>
      upright > 0 ? item.offsetLeft + item.offsetWidth < middle : item.offsetLeft > middle;
    while (to && short(to) && step(to)) to = step(to);
  }
  to?.querySelector("a").focus();
  return true;
}
