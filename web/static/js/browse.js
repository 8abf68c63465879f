// The collection itself.

import { get } from "./api.js";
import { html } from "./dom.js";
import { Feed } from "./feed.js";
import { clearFiltersButton } from "./forms.js";
import { message, paragraph } from "./messages.js";
import { FILTERS, pick } from "./state.js";
import { status } from "./status.js";
import { tile } from "./tile.js";

const PAGE = 120;

export async function browse(state, signal) {
  const filters = pick(state, FILTERS);
  let start = 0;
  const feed = await new Feed({
    kind: "grid",
    async page(_, signal) {
      const { images } = await get("images", { start, limit: PAGE, ...filters }, signal);
      start = images.at(-1)?.id ?? start;
      return { items: images, ended: images.length < PAGE };
    },
    draw: (image) => tile(image),
    empty: () => message("filter", "No picture passes these filters", clearFiltersButton()),
  }).start(signal);
  return { element: feed.element, feeds: [feed], grows: true };
}

export function emptyIndex() {
  const element = status.building
    ? message(
        "picture",
        "Looking through your folders",
        paragraph("Pictures appear here as they are indexed."),
      )
    : message(
        "picture",
        "No pictures yet",
        paragraph(
          "Give Lookalike a folder. It only reads your pictures, and they appear here as they are indexed.",
        ),
        html("code", {}, "lookalike build ~/Pictures"),
      );
  return { element, feeds: [] };
}
