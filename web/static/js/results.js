// The results of a search, in one column or, for two methods, in two.

import { get, post } from "./api.js";
import { html, icon, renew } from "./dom.js";
import { clearFiltersButton } from "./filters.js";
import { Grid } from "./grid.js";
import { justified } from "./layout.js";
import { actions, button, message, paragraph, toggle } from "./messages.js";
import { counted, methodName, percent, sentence } from "./phrases.js";
import { FILTERS, change, isFiltered, isOn, pick } from "./state.js";
import { status } from "./status.js";
import { tile } from "./tile.js";
import { openViewer, viewedIn } from "./viewer.js";

const PAGE = 100;
const OPTIONS = [...FILTERS, "text", "without", "like", "unlike", "metric", "exact", "fold"];
const PICTURE_OPTIONS = ["part", "box", "regions", "expand"];

export function results(state, query) {
  const columns = [column(state, query, 0, state.regions_of ?? state.method, state.max_distance)];
  if (state.versus) columns.push(column(state, query, 1, state.versus, state.versus_distance));
  const [first] = columns;
  const summary = html("div", { class: "summary" });
  return {
    element: html(
      "div",
      { class: state.versus && "columns" },
      columns.map((each) => each.element),
    ),
    summary,
    grids: columns.map((each) => each.grid),
    steady: true,
    method: () => first.answer().method,
    update() {
      renew(summary, verdict(state, query, first));
      for (const each of columns) each.update();
    },
    async viewed(image, signal, { column: place, at }) {
      const { grid, answer } = columns[Number(place)] ?? first;
      const hinted = Math.min(Number(at) || 0, deepest());
      await grid.pages.load(grid.pages.numberOf(hinted), signal);
      const index = grid.pages.indexOf(({ id }) => id === image.id);
      return { ...(await viewedIn(grid, image, index, { column: place })), answer: answer() };
    },
  };
}

const deepest = () => Number(document.body.dataset.maxResults);

/** Comparing methods or metrics calls for their own order, with no verified matches on top. */
function matchesOf(state, query) {
  const plain = !(state.metric || state.versus || state.exact || state.method);
  return query ? (state.matches ?? (plain ? "first" : "off")) : null;
}

function column(state, query, place, method, max_distance) {
  const options = {
    ...pick(state, [...OPTIONS, ...(query ? PICTURE_OPTIONS : ["colour"])]),
    matches: matchesOf(state, query),
    method,
    max_distance,
    k: PAGE,
  };
  let latest;
  let verified = null; // how many, once the first page has come
  const grid = new Grid({
    source: {
      size: PAGE,
      async fetch(offset, signal) {
        const paged = { ...options, offset };
        latest = await (query
          ? post("search", query.image, paged, signal)
          : get("search", paged, signal));
        const items = latest.results.filter(({ id, copies }) => id !== query?.image || copies);
        if (!offset) verified = items.filter(({ match }) => match).length;
        const open = latest.results.length === PAGE && offset + PAGE < deepest();
        return { items, open, total: offset + (open ? PAGE + 1 : items.length) };
      },
      needsFirstPage: true,
    },
    layout: justified,
    draw(result) {
      const at = () => grid.pages.indexOf(({ id }) => id === result.id);
      const open = () => openViewer({ open: result.id, at: at() || null, column: place || null });
      return tile(result, open, { feedback: takesFeedback(state, query, result) });
    },
  });
  const [above, below] = [html("div"), html("div")];
  return {
    grid,
    element: html("div", {}, above, grid.element, below),
    answer: () => latest,
    verified: () => verified,
    update() {
      renew(
        above,
        state.versus && html("h3", { class: "column-title" }, methodName(latest.method)),
        notes(latest).map((note) => html("div", { class: "note" }, icon("info"), paragraph(note))),
      );
      renew(below, !grid.pages.total && nothingFound(state, max_distance));
    },
  };
}

export const takesFeedback = (state, query, result) =>
  Boolean(query || state.text) && result.id !== query?.image;

function notes({ method, notes = [] }) {
  const [described, all] = [status.coverage[method], status.images];
  if (!status.building || !(described < all)) return notes.map(sentence);
  const extent = `${described.toLocaleString()} of ${counted(all, "picture")}`;
  return [`${extent} (${percent(described / all)}) are described so far, and were searched.`];
}

/** The answer to "is it in here?", or else what was sought. */
function verdict(state, query, { verified }) {
  const title = (text) => html("h2", {}, text);
  const where = (state.text || state.box || state.regions || isOn(state.part)) && showWhere();
  const matches = matchesOf(state, query);
  if (!query) return [title(state.text ? "Results" : "Closest colours"), where];
  if (matches === "off") return [title("Look-alikes"), where];
  const found = verified();
  const only = matches === "only";
  return [
    found
      ? html("h2", { class: "verified" }, icon("check"), `Found in ${counted(found, "picture")}`)
      : only
        ? title("No match")
        : [title("Look-alikes"), html("span", { class: "hint" }, "No exact match")],
    (found > 0 || only) &&
      toggle("Matches only", only, () => change({ matches: only ? null : "only" })),
    !only && where,
  ];
}

/** Tiles mark where a thing probably lies when pointed at, or all at once if this is on. */
function showWhere() {
  const { classList } = document.body;
  return toggle("Show where", classList.contains("where"), ({ currentTarget }) =>
    currentTarget.setAttribute("aria-pressed", classList.toggle("where")),
  );
}

/** Names every limit that is in force, since any of them may be the cause. */
function nothingFound(state, distance) {
  const filtered = isFiltered(state);
  const only = state.matches === "only";
  const unchecked = only && status.keypoints < status.images;
  const limits = [
    only && "holds this one or a part of it",
    distance && `is within the greatest distance of ${distance}`,
    filtered && "passes your filters",
  ].filter(Boolean);
  const cause = limits.length
    ? `No ${state.id ? "other " : ""}picture ${new Intl.ListFormat("en").format(limits)}.`
    : "The index holds no other picture.";
  const anyDistance = () => change({ max_distance: null, versus_distance: null });
  return message(
    "search",
    only && limits.length === 1 && !unchecked ? "Not found in your collection" : "Nothing found",
    paragraph(cause),
    unchecked && paragraph("Some pictures cannot be checked until a build has finished."),
    actions(
      only && button("Show look-alikes", () => change({ matches: null })),
      distance && button("Allow any distance", anyDistance),
      filtered && clearFiltersButton(),
    ),
  );
}
