// A picture in a grid. Clicking it searches with it; its buttons open it and give feedback.

import { pictureUrl } from "./api.js";
import { html, icon } from "./dom.js";
import { counted, nameOf } from "./phrases.js";
import { whereFound } from "./picture.js";
import { current, link, listed, searchFor, toggleFeedback } from "./state.js";

export const FEEDBACK = [
  { kind: "like", symbol: "more", label: "More like this" },
  { kind: "unlike", symbol: "less", label: "Less like this" },
];

export const isMarked = (kind, id) => listed(current()[kind]).includes(String(id));

export const thumbnail = (image) =>
  html("img", { src: pictureUrl(image, "thumbnail"), alt: nameOf(image), draggable: "false" });

export const badge = (kind, ...content) => html("span", { class: `badge ${kind}` }, content);

/** `open()` shows it in the viewer. */
export function tile(image, open, { feedback = false } = {}) {
  const name = nameOf(image);
  const tool = (symbol, label, onclick, pressed) =>
    html(
      "button",
      {
        class: symbol,
        title: label,
        "aria-label": `${label}: ${name}`,
        "aria-pressed": pressed,
        tabindex: -1,
        onclick,
      },
      icon(symbol),
    );
  const marker = ({ kind, symbol, label }) =>
    tool(symbol, label, () => toggleFeedback(kind, image.id), String(isMarked(kind, image.id)));
  const onkeydown = (event) => {
    const kind = feedback && { "+": "like", "=": "like", "-": "unlike" }[event.key];
    if (event.ctrlKey || event.metaKey || event.altKey || !(kind || event.key === " ")) return;
    event.preventDefault();
    if (kind) toggleFeedback(kind, image.id);
    else open();
  };
  return html(
    "li",
    { class: "tile", "data-id": image.id },
    html(
      "a",
      { href: link(searchFor({ id: image.id })), tabindex: -1, draggable: "false", onkeydown },
      thumbnail(image),
      whereFound(image),
      html("span", { class: "name", "aria-hidden": "true" }, name),
      html(
        "span",
        { class: "badges" },
        image.match && badge("verified", icon("check"), "Match"),
        image.copies?.length > 0 && badge("", counted(image.copies.length + 1, "file")),
      ),
    ),
    html("div", { class: "tools" }, feedback && FEEDBACK.map(marker), tool("open", "Open", open)),
  );
}
