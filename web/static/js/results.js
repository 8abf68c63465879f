// The results of a search, in one column or, for two methods, in two.

import { get, pictureUrl, post } from "./api.js";
import { html, icon } from "./dom.js";
import { Feed } from "./feed.js";
import { clearFiltersButton } from "./forms.js";
import { announce, message, paragraph, withCode } from "./messages.js";
import { foundPart } from "./picture.js";
import { FILTERS, link, pick } from "./state.js";
import { tile } from "./tile.js";
import { counted, fileName, methodName, sentence } from "./words.js";

const PAGE = 60;
const OPTIONS = [...FILTERS, "metric", "exact", "fold", "max_distance"];
const PICTURE_OPTIONS = ["part", "box", "regions", "expand", "like", "unlike"];

export async function results(state, query, signal) {
  const methods = state.versus ? [state.method, state.versus] : [state.method];
  const columns = await Promise.all(
    methods.map((method, place) => column(state, query, method, place, signal)),
  );
  const [{ feed, answer }] = columns;
  announce(feed.items.length ? "Results are ready" : "No results");
  const element = html(
    "div",
    {},
    answer.part_of && offer(answer.part_of, state),
    html(
      "div",
      { class: state.versus ? "columns" : null },
      columns.map((each) => each.element),
    ),
  );
  return {
    element,
    feeds: columns.map((each) => each.feed),
    answers: columns.map((each) => each.answer),
  };
}

async function column(state, query, method, place, signal) {
  const options = {
    ...pick(state, [...OPTIONS, ...(query ? PICTURE_OPTIONS : ["colour"])]),
    method,
  };
  const suggest = state.upload && !place && !(state.part || state.box || state.regions);
  const deepest = Number(document.body.dataset.maxResults);
  let first;
  const feed = await new Feed({
    kind: "grid",
    async page(offset, signal) {
      const paged = { ...options, k: PAGE, offset, suggest: Boolean(suggest) && !offset };
      const answer = await (query
        ? post("search", query.image, paged, signal)
        : get("search", paged, signal));
      first ??= answer;
      return {
        items: answer.results,
        ended: answer.results.length < PAGE || offset + PAGE > deepest,
      };
    },
    draw(result) {
      const itself = result.id === query?.image && !result.copies;
      return itself ? null : tile(result, { feedback: Boolean(query), column: place || null });
    },
    empty: () => nothingFound(state),
  }).start(signal);
  const element = html(
    "div",
    {},
    state.versus && html("h2", { class: "column-title" }, methodName(first.method)),
    (first.notes ?? []).map((note) =>
      html("p", { class: "banner" }, icon("info"), html("span", {}, withCode(sentence(note)))),
    ),
    feed.element,
  );
  return { feed, element, answer: first };
}

function offer(source, state) {
  return html(
    "div",
    { class: "banner offer" },
    html(
      "div",
      { class: "tile", "--ratio": source.width / source.height },
      html("img", { src: pictureUrl(source, "thumbnail"), alt: "" }),
      source.box && foundPart(source),
    ),
    html("p", {}, "This looks like a part of ", html("b", {}, fileName(source.path))),
    html(
      "a",
      { class: "button primary", href: link({ ...state, part: true }) },
      icon("part"),
      "Search by part",
    ),
  );
}

function nothingFound(state) {
  const filters = Object.keys(pick(state, FILTERS)).length;
  const cause = filters
    ? `No other picture passes your ${counted(filters, "filter").replace(/^1 /, "")}.`
    : state.max_distance
      ? "No other picture is within the greatest distance. Raise it under “How to compare”."
      : "The index holds no other picture.";
  return message("search", "Nothing found", paragraph(cause), filters > 0 && clearFiltersButton());
}
