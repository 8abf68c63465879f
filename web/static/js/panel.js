// The panel beside the results, which shows what is being searched for.

import { showColours } from "./colours.js";
import { byId, html, renew } from "./dom.js";
import { chip } from "./messages.js";
import { narrow } from "./searchbox.js";
import { showQuery } from "./selection.js";
import { current, endSearch, listed, toggleFeedback } from "./state.js";

export const byColour = (state) =>
  !state.id && !state.upload && Boolean(state.colour || state.view === "colours");

for (const button of document.querySelectorAll(".end-search"))
  button.addEventListener("click", endSearch);

export function showPanel(state, query) {
  byId("panel").hidden = !query && !byColour(state);
  byId("query").hidden = !query;
  byId("colours").hidden = !byColour(state);
  if (query) showQuery(query, state);
  if (byColour(state)) showColours();
  // These stand above the results, so that a first mark opens no panel and moves no picture.
  const several = (state.text?.length ?? 0) > 1 || state.without;
  renew(
    byId("terms"),
    several && ["text", "without"].map((kind) => state[kind]?.map((each) => term(kind, each))),
    ["like", "unlike"].map((kind) => listed(state[kind]).map((id) => example(kind, id))),
  );
}

const term = (kind, words) =>
  chip(kind === "text" ? words : `without ${words}`, () =>
    narrow({ [kind]: current()[kind].filter((other) => other !== words) }),
  );

const example = (kind, id) =>
  chip(
    `${kind === "like" ? "more" : "less"} like picture ${id}`,
    () => toggleFeedback(kind, id),
    html("img", { src: `api/images/${Number(id)}/thumbnail`, alt: "" }),
    html("span", {}, kind === "like" ? "More" : "Less"),
  );
