// Shows whatever the URL says, and keeps it true as the index changes.
//
// A view is {element, summary, grids, update()}, with `viewed` for the viewer. A `steady` one is
// not refreshed during a build. A view with no grids is a message, and is made again when the
// status changes.

import { browse, emptyIndex } from "./browse.js";
import { byId, put, renew } from "./dom.js";
import { duplicates } from "./duplicates.js";
import { clearFiltersButton, mistakenFilters, showFilters } from "./filters.js";
import { announce, button, message, paragraph, refusal, toast } from "./messages.js";
import { byColour, showPanel } from "./panel.js";
import { mendedFeedback, queryOf } from "./query.js";
import { results, takesFeedback } from "./results.js";
import { chooseFile, showPicture, showWords } from "./searchbox.js";
import { showRegions } from "./selection.js";
import { showSettings } from "./settings.js";
import { current, endSearch, follow, go, isFiltered, keyOf, link, none, viewOf } from "./state.js";
import { followStatus, progress, status } from "./status.js";
import { isViewing, showViewer } from "./viewer.js";
import { joinWords, offerWords, wordsAreOn } from "./words.js";

const SLOW_MILLISECONDS = 2500;
const AIMING_MILLISECONDS = 1000;

const content = byId("content");
let shown = null; // the view, with its `key`, its `query`, and the `edition` of the index it shows
let loading = null;
let refreshing = null;
let pointerMoved = -Infinity;

/** Changes whenever a view may have become untrue. */
const edition = () =>
  JSON.stringify([status.revision, !status.building, status.roots?.map((root) => root.online)]);

const notice = (element, more) => ({ element, grids: [], ...more });

function show(place) {
  const state = current();
  const sameView = shown?.key === keyOf(state) && !loading;
  if (sameView && (state.open || isViewing())) showViewer(state, shown);
  else render(place);
}

async function render(place, { quietly = false } = {}) {
  const state = current();
  const mistaken = mistakenFilters(state);
  if (mistaken.length) {
    toast("A filter in that link made no sense, and is left out.");
    return go({ ...state, ...none(mistaken) }, { replace: true });
  }
  loading?.abort();
  refreshing?.abort();
  const { signal } = (loading = new AbortController());
  if (!quietly) {
    showWords(state);
    showFilters(state);
    showSettings(state);
    showViewer({});
    content.ariaBusy = "true";
  }
  const facts = { key: keyOf(state), edition: edition() };
  const view = await load(state, place, signal);
  if (signal.aborted) return;
  loading = null;
  present({ ...view, ...facts }, state, place);
  showViewer(current(), shown);
}

/** The old view stays until the new one is ready, so that nothing moves in between. */
async function load(state, place, signal) {
  let query = null;
  const meanwhile = (element) => {
    clearTimeout(timer);
    if (!signal.aborted) present(notice(element, { query }), state);
  };
  const timer = setTimeout(() => meanwhile(stillWorking(state)), SLOW_MILLISECONDS);
  try {
    if (!status.roots) throw status.refusal;
    if (!status.images) return notice(emptyIndex());
    query = await queryOf(state, signal);
    if ((state.text || state.without) && !wordsAreOn())
      return notice(await offerWords(signal), { query });
    const view = makeView(state, query, meanwhile);
    const anchors = view.grids.map((grid) => grid.prepare(place?.anchor, signal));
    return { ...view, query, anchors: await Promise.all(anchors) };
  } catch (error) {
    const mended = [400, 404].includes(error.status) && (await mendedFeedback(state));
    if (signal.aborted) return null;
    if (mended) return go({ ...state, ...mended }, { replace: true, place: "kept" });
    // The user's own requests are not made again unasked, nor are those that took too long.
    const final = [400, 410, 422].includes(error.status);
    return notice(refusal(error, remedies(error, state, place)), { query, final, place });
  } finally {
    clearTimeout(timer);
  }
}

function makeView(state, query, meanwhile) {
  if (query || state.text || state.colour)
    return { ...results(state, query), feedback: (image) => takesFeedback(state, query, image) };
  return state.view === "duplicates" ? duplicates(state, meanwhile) : browse(state);
}

function remedies(error, state, place) {
  const searching = state.id || state.upload || state.text || state.colour;
  return [
    error.status === 410
      ? button("Choose a picture", chooseFile, "primary")
      : button("Try again", () => render(place)),
    error.status === 400 && isFiltered(state) && clearFiltersButton(),
    searching && button("End this search", endSearch),
  ];
}

function stillWorking(state) {
  const advice = status.server.warming_up
    ? progress({ stage: "warming" })
    : paragraph(
        state.exact
          ? "Checking every picture takes longer in a large collection."
          : "The server is busy, or the picture is very large.",
      );
  const cancel = history.length > 1 && button("Go back", () => history.back());
  return message("search", "Still searching…", advice, cancel);
}

function present(view, state, place) {
  const hadFocus = byId("results").contains(document.activeElement);
  shown = view;
  showPanel(state, view.query);
  showPicture(view.query);
  showNavigation(state, view.query);
  content.ariaBusy = null;
  byId("again").hidden = true;
  put(byId("summary"), view.summary);
  (view.grids.length ? put : renew)(content, view.element);
  view.update?.();
  if (view.query && view.method) showRegions(view.method());

  for (const grid of view.grids) grid.show();
  scrollTo(0, place?.scroll ?? 0);
  view.grids.forEach((grid, column) => grid.show(view.anchors[column]));
  if (place?.focus) view.grids[place.focus.column]?.focus(place.focus);
  else if (hadFocus && document.activeElement === document.body)
    content.focus({ preventScroll: true });
  if (view.steady) announce(byId("summary").querySelector("h2").textContent);
}

function showNavigation(state, query) {
  const section = byColour(state) ? "colours" : state.view;
  for (const view of ["colours", "duplicates"]) {
    byId(`to-${view}`).href = link(viewOf(section === view ? {} : { view }));
    byId(`to-${view}`).ariaCurrent = section === view ? "page" : null;
  }
  const title = joinWords(state) || query?.name || byId(`to-${section}`)?.textContent;
  document.title = title ? `${title} · Lookalike` : "Lookalike";
}

/** Where the view is scrolled to, and which of its items has the focus. */
function place() {
  if (!shown?.grids.length || loading) return shown?.place;
  const anchor = shown.grids.map((grid) => grid.place()).find(Boolean);
  const column = shown.grids.findIndex((grid) => grid.focused());
  const focus = column >= 0 ? { ...shown.grids[column].focused(), column } : null;
  return { key: shown.key, scroll: scrollY, anchor, focus };
}

function onStatus(changed) {
  if (!shown || loading || refreshing || status.refusal?.status === 0) return;
  if (changed) showSettings(current());
  if (!shown.grids.length) return changed && !shown.final && render(place(), { quietly: true });
  if (shown.edition === edition() && !shown.outdated?.()) return;
  // A build changes the index every second, and pictures should not move from under the pointer.
  if (status.building && shown.steady) byId("again").hidden = false;
  else if (!status.building || performance.now() - pointerMoved > AIMING_MILLISECONDS) refresh();
}

async function refresh() {
  const [view, state, now] = [shown, current(), edition()];
  const { signal } = (refreshing = new AbortController());
  try {
    const query = await queryOf(state, signal);
    if (!status.images || query?.key !== view.query?.key) return render(place(), { quietly: true });
    for (const grid of view.grids) await grid.refresh(signal);
    view.edition = now;
    view.update();
    byId("again").hidden = true;
    showViewer(current(), view);
  } catch (error) {
    // Making the view again mends what can be mended, and explains the rest.
    if (!signal.aborted && error.status !== 0) render(place(), { quietly: true });
  } finally {
    refreshing = null;
  }
}

const showGrids = () => shown?.grids.forEach((grid) => grid.show());

addEventListener("scroll", showGrids, { passive: true });
addEventListener("resize", showGrids);
content.addEventListener("pointermove", () => (pointerMoved = performance.now()));
byId("again").addEventListener("click", () => refreshing || refresh());
// A plain jump to #content would add an entry to the history.
document.querySelector(".skip").addEventListener("click", (event) => {
  event.preventDefault();
  (content.querySelector('.grid [tabindex="0"]') ?? content).focus();
});
await followStatus(onStatus);
follow({ show, place });
