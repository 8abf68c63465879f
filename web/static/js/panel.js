// The panel beside the results, which shows what is being searched for.

import { showColours } from "./colours.js";
import { byId, html, icon, put } from "./dom.js";
import { showQuery } from "./selection.js";
import { listed, toggleFeedback } from "./state.js";

export const byColour = (state) =>
  !state.id && !state.upload && Boolean(state.colour || state.view === "colours");

export function showPanel(state, query) {
  byId("panel").hidden = !query && !byColour(state);
  byId("query").hidden = !query;
  byId("colours").hidden = !byColour(state);
  if (query) showQuery(query, state);
  if (byColour(state)) showColours();
  put(
    byId("feedback"),
    query && [marks(state, "like", "More like"), marks(state, "unlike", "Less like")],
  );
}

function marks(state, kind, title) {
  const mark = (id, place) =>
    html(
      "button",
      {
        title: "Remove",
        "aria-label": `Remove picture ${place + 1} from “${title}”`,
        onclick: () => toggleFeedback(kind, id),
      },
      html("img", { src: `api/images/${Number(id)}/thumbnail`, alt: "" }),
      icon("close"),
    );
  return (
    state[kind] &&
    html("div", { class: kind }, html("h3", {}, title), listed(state[kind]).map(mark))
  );
}
