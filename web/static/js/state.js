// The URL is the page's whole state, so that every search has a link and Back works.
// Its names are the API's, with `id` or `upload` for the query, `view`, `versus`, and
// `open` and `column` for the viewer.

import { decode, encode } from "./querystring.js";

export const FILTERS = ["under", "after", "before", "min_side", "format"];
export const SETTINGS = ["method", "metric", "versus", "fold", "exact", "expand"];

let listener;

export const current = () => decode(location.search);

export const pick = (state, names) =>
  Object.fromEntries(names.filter((name) => name in state).map((name) => [name, state[name]]));

export const listed = (text) => (text ? text.split(",") : []);

export const link = (state) => `./${encode(state) && "?"}${encode(state)}`;

/** A new search, which keeps the filters and settings. */
export const searchFor = (query) => ({ ...query, ...pick(current(), [...FILTERS, ...SETTINGS]) });

export function go(state, { replace = false, mark = null } = {}) {
  const same = encode(state) === encode(current());
  history[replace || same ? "replaceState" : "pushState"](mark, "", link(state));
  listener({ returning: false });
}

export const change = (changes, how) =>
  go({ ...current(), open: null, column: null, ...changes }, how);

/** Mark a picture "like" or "unlike", or take that mark away. */
export function toggleFeedback(kind, id) {
  const state = current();
  const without = (name) => listed(state[name]).filter((other) => other !== String(id));
  const marks = { like: without("like"), unlike: without("unlike") };
  if (!listed(state[kind]).includes(String(id))) marks[kind].push(id);
  change(marks);
}

export function follow(onChange) {
  listener = onChange;
  history.scrollRestoration = "manual";
  addEventListener("popstate", () => listener({ returning: true }));
  document.addEventListener("click", (event) => {
    const anchor = event.target.closest("a[href]");
    const modified = event.ctrlKey || event.metaKey || event.shiftKey || event.altKey;
    if (!anchor || modified || anchor.pathname !== location.pathname || anchor.hash) return;
    event.preventDefault();
    go(decode(anchor.search));
  });
  listener({ returning: false });
}
