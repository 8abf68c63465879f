// The collection itself, the newest first, and the way to any date in it.

import { get } from "./api.js";
import { byId, html, icon, put, renew } from "./dom.js";
import { clearFiltersButton } from "./filters.js";
import { Grid } from "./grid.js";
import { justified } from "./layout.js";
import { complain, message, paragraph } from "./messages.js";
import { counted, month, shortMonth } from "./phrases.js";
import { FILTERS, pick } from "./state.js";
import { progress, rootProblem, status } from "./status.js";
import { tile } from "./tile.js";
import { openViewer, viewedIn } from "./viewer.js";

const PAGE = 100;

export function browse(state) {
  const filters = pick(state, FILTERS);
  const indexAt = async (date, id, signal) =>
    (await get("timeline", { date, id, limit: 0, ...filters }, signal)).offset;
  const shownMonth = html("span");
  const dates = html(
    "button",
    {
      class: "button quiet title",
      title: "Go to a date",
      popovertarget: "dates",
      onclick: () => showDates(filters, goTo).catch(complain),
    },
    shownMonth,
    icon("down"),
  );
  const count = html("span", { class: "hint" });
  const grid = new Grid({
    source: {
      size: PAGE,
      async fetch(offset, signal) {
        const reply = await get("timeline", { offset, limit: PAGE, ...filters }, signal);
        return { items: reply.images, total: reply.total };
      },
      mark: (image) => image.date,
      find: (id, date, signal) => indexAt(date, id, signal),
    },
    layout: justified,
    draw: (image) => tile(image, () => openViewer({ open: image.id })),
    onScroll() {
      // After a jump, the first row may begin with the month before.
      const image = grid.lastOfFirstRow();
      if (image) renew(shownMonth, month(image.date));
    },
  });

  /** To the day's last picture, or else the last one before it. */
  async function goTo(day) {
    const index = await indexAt(`${day}T23:59:59`);
    await grid.reveal(Math.min(index, grid.pages.total - 1), { toTop: true });
  }

  const note = html("div");
  return {
    element: html("div", {}, grid.element, note),
    summary: [dates, count],
    grids: [grid],
    update() {
      const { total } = grid.pages;
      dates.hidden = !total;
      renew(count, total > 0 && counted(total, "picture"));
      renew(
        note,
        !total && message("filter", "No picture passes these filters", clearFiltersButton()),
      );
    },
    viewed: async (image, signal) =>
      viewedIn(grid, image, await indexAt(image.date, image.id, signal)),
  };
}

async function showDates(filters, goTo) {
  const jump = (day) => {
    byId("dates").hidePopover();
    goTo(day).catch(complain);
  };
  const form = byId("day");
  form.onsubmit = (event) => {
    event.preventDefault();
    jump(form.elements.day.value);
  };
  const { months } = await get("months", filters);
  const most = Math.max(...months.map(({ count }) => count));
  const cell = ({ month: name, count }) => {
    const [year, number] = name.split("-");
    const label = `${month(`${name}-01`)}, ${counted(count, "picture")}`;
    return html(
      "button",
      {
        title: label,
        "aria-label": label,
        "--month": Number(number),
        "--share": Math.sqrt(count / most),
        onclick: () => jump(`${name}-${new Date(year, number, 0).getDate()}`),
      },
      shortMonth(`${name}-01`),
    );
  };
  const years = Map.groupBy(months, (each) => each.month.slice(0, 4));
  put(
    byId("months"),
    [...years].map(([year, some]) =>
      html("section", {}, html("h3", {}, year), html("div", {}, some.reverse().map(cell))),
    ),
  );
}

/** What stands in for the pictures while there are none. */
export function emptyIndex() {
  const { building, roots, error } = status;
  if (building)
    return message(
      "picture",
      "Your pictures are on their way",
      progress(building),
      paragraph("They appear here as they are indexed."),
    );
  if (error) return message("warning", "The build has stopped", paragraph(`${error}.`));
  if (roots.length)
    return message(
      "folder",
      "No pictures found",
      roots.map((root) => paragraph(rootProblem(root) ?? `No file in ${root.path} could be read.`)),
      paragraph(
        status.watcher
          ? "Put some there, and they appear here."
          : "Put some there, and run `lookalike build`.",
      ),
    );
  return message(
    "picture",
    "No pictures yet",
    paragraph("Give Lookalike a folder. Its pictures appear here as they are indexed."),
    html("code", {}, "lookalike build ~/Pictures"),
  );
}
