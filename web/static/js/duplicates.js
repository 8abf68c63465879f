// Groups of identical files and edited copies.

import { get } from "./api.js";
import { html } from "./dom.js";
import { Feed } from "./feed.js";
import { message, paragraph, progressBar } from "./messages.js";
import { FILTERS, pick } from "./state.js";
import { tile } from "./tile.js";
import { counted, dimensions, fileName, fileSize, folderOf } from "./words.js";

const PAGE = 30;

/** `meanwhile(element)` shows the progress of a long wait. */
export async function duplicates(state, signal, meanwhile) {
  let first;
  const feed = await new Feed({
    kind: "groups",
    async page(offset, signal) {
      for (;;) {
        // The server holds each request for a moment, which paces this loop.
        const reply = await get(
          "duplicates",
          { offset, limit: PAGE, ...pick(state, FILTERS) },
          signal,
        );
        if (reply.groups) {
          first ??= reply;
          return { items: reply.groups, ended: offset + PAGE >= reply.total };
        }
        if (!offset) meanwhile(waiting(reply));
      }
    },
    draw: group,
    empty: () =>
      message("copies", "No duplicates", paragraph("No picture here is a copy of another.")),
  }).start(signal);
  const heading = html(
    "div",
    { class: "lead" },
    html("h2", {}, `${counted(first.total, "group")} of copies`),
    paragraph(
      "Identical files, and copies that were resized or edited. Lookalike never deletes anything.",
    ),
    !first.current &&
      paragraph("The index has changed since these were found. Come back in a while for the rest."),
  );
  return { element: html("div", {}, first.total > 0 && heading, feed.element), feeds: [feed] };
}

const waiting = ({ stage, done, total }) =>
  message(
    "copies",
    "Looking for copies",
    progressBar(stage, done, total),
    paragraph("A large collection takes a few minutes. You can leave this view and come back."),
  );

function group(images) {
  const spare = images.slice(1).reduce((sum, image) => sum + image.size, 0);
  return html(
    "li",
    { class: "group" },
    html(
      "h3",
      {},
      counted(images.length, "file"),
      html("span", {}, `${fileSize(spare)} in extra copies`),
    ),
    html(
      "ul",
      {},
      images.map((image) => member(image, images[0])),
    ),
  );
}

function member(image, best) {
  const element = tile(image);
  const verdict = image === best ? "Best" : image.version === best.version ? "Identical" : null;
  element.append(
    html(
      "p",
      { class: "caption", title: image.path },
      verdict && html("span", { class: `badge ${verdict.toLowerCase()}` }, verdict),
      html("b", {}, fileName(image.path)),
      html("span", {}, `${dimensions(image)} · ${fileSize(image.size)}`),
      html("span", {}, `in ${fileName(folderOf(image.path))}`),
    ),
  );
  return element;
}
