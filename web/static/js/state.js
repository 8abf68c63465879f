// The URL says what the page shows, so that every search has a link. Its names are the API's, with
// `id` or `upload` for the query, `view`, `versus`, `versus_distance`, `regions_of` and VIEWER's.
// Each entry of the history also has a place: where its view was scrolled to, and what had focus.

import { decode, encode } from "./querystring.js";

export const FILTERS = ["under", "after", "before", "min_side", "format", "where"];
const SETTINGS = ["method", "metric", "versus", "fold", "exact", "expand"];
export const REGIONS = ["regions", "regions_of"];
const VIEWER = ["open", "at", "column"];
const PLACES_KEPT = 500;

const places = new Map(); // by entry, and the latest of each view by its key
let page;
let entry;
let visit = new AbortController();

export const current = () => decode(location.search);

export const pick = (state, names) =>
  Object.fromEntries(names.filter((name) => name in state).map((name) => [name, state[name]]));

export const none = (names) => Object.fromEntries(names.map((name) => [name, null]));

export const listed = (text) => (text ? text.split(",") : []);

export const isOn = (value) => ["true", "1"].includes(value);

export const isFiltered = (state) => FILTERS.some((name) => name in state);

export const link = (state) => `./${encode(state) && "?"}${encode(state)}`;

/** What tells one view from another. */
export const keyOf = (state) =>
  encode({ ...state, ...none(VIEWER) })
    .split("&")
    .sort()
    .join("&");

/** Another view, under the same filters. */
export const viewOf = (view) => ({ ...view, ...pick(current(), FILTERS) });

/** A new search, under the same filters and settings. */
export const searchFor = (query) => ({ ...viewOf(query), ...pick(current(), SETTINGS) });

/** Aborts when the user goes anywhere else. */
export const thisVisit = () => visit.signal;

/**
 * A view opens at its start, unless `place` is "kept", for where the last view was, or "resumed",
 * for where this one was left. `overlay` marks an entry that Back should merely close.
 */
export function go(state, { replace = false, place = null, overlay = false } = {}) {
  const left = leave();
  if (replace || encode(state) === encode(current()))
    history.replaceState(history.state, "", link(state));
  else history.pushState({ entry: newEntry(), overlay }, "", link(state));
  entry = history.state.entry;
  const kept = left && { ...left, anchor: left.anchor && { at: left.anchor.at } };
  page.show({ kept, resumed: places.get(keyOf(state)) }[place]);
}

export const change = (changes, how) => go({ ...current(), ...none(VIEWER), ...changes }, how);

export const endSearch = () => go(viewOf({}), { place: "resumed" });

/** Mark a picture "like" or "unlike", or take that mark away. */
export function toggleFeedback(kind, id) {
  const state = current();
  const without = (name) => listed(state[name]).filter((other) => other !== String(id));
  const marks = { like: without("like"), unlike: without("unlike") };
  if (!listed(state[kind]).includes(String(id))) marks[kind].push(id);
  change(marks, { place: "kept" });
}

/** `show(place)` draws what the URL says. `place()` gives {key, ...} once that has been drawn. */
export function follow(listener) {
  page = listener;
  history.scrollRestoration = "manual";
  withStorage((storage) => {
    for (const [key, place] of JSON.parse(storage.places ?? "[]")) places.set(key, place);
  });
  addEventListener("popstate", () => {
    leave();
    arrive();
  });
  addEventListener("pagehide", store);
  document.addEventListener("visibilitychange", store); // a phone may drop a hidden page unawares
  document.addEventListener("click", followLink);
  ignoreSecondClicks();
  arrive();
}

const newEntry = () => `#${Math.random()}`;

function arrive() {
  if (!history.state?.entry) history.replaceState({ entry: newEntry() }, "");
  entry = history.state.entry;
  page.show(places.get(entry));
}

function leave() {
  visit.abort();
  visit = new AbortController();
  return remember();
}

function remember() {
  const place = page.place();
  for (const key of place ? [entry, place.key] : []) {
    places.delete(key);
    places.set(key, place);
  }
  return place;
}

function store() {
  remember();
  withStorage((storage) => (storage.places = JSON.stringify([...places].slice(-PLACES_KEPT))));
}

function withStorage(use) {
  try {
    use(sessionStorage);
  } catch {
    // A browser that blocks cookies blocks this too. Places then last until a reload.
  }
}

function followLink(event) {
  const anchor = event.target.closest("a[href]");
  const modified = event.ctrlKey || event.metaKey || event.shiftKey || event.altKey;
  if (!anchor || modified || anchor.pathname !== location.pathname || anchor.hash) return;
  event.preventDefault();
  go(decode(anchor.search));
}

/** If a click changes what is under the pointer, the rest of a double click is not meant for that. */
function ignoreSecondClicks() {
  const control = ({ target }) => target.closest("a, button, label, summary, .picture") ?? target;
  let first;
  function guard(event) {
    if (event.detail === 1 && event.type === "mousedown") first = control(event);
    if (event.detail < 2 || control(event) === first) return;
    event.preventDefault();
    event.stopPropagation();
  }
  for (const type of ["mousedown", "click"]) addEventListener(type, guard, { capture: true });
}
