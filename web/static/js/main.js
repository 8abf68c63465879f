// Shows whatever the URL says. A view is {element, feeds}. A search's also has its `answers`, the
// collection's `grows` during a build, and a `provisional` one is a message that may soon be untrue.

import { browse, emptyIndex } from "./browse.js";
import { byId, html, put } from "./dom.js";
import { duplicates } from "./duplicates.js";
import { showForms } from "./forms.js";
import { acceptPictures, chooseFile } from "./intake.js";
import { button, message, paragraph, refusal, toast } from "./messages.js";
import { byColour, showPanel } from "./panel.js";
import { queryOf } from "./query.js";
import { encode } from "./querystring.js";
import { results } from "./results.js";
import { showRegions } from "./selection.js";
import { change, current, follow } from "./state.js";
import { followStatus, status } from "./status.js";
import { showViewer } from "./viewer.js";
import { counted, sentence } from "./words.js";

const VIEWS_KEPT = 12;
const SLOW_MILLISECONDS = 2500;

const content = byId("content");
const visited = new Map(); // so that Back finds a view as it was left
let shown = null;
let loading = null;

async function render({ returning = false, afresh = false } = {}) {
  const state = current();
  const key = encode({ ...state, open: null, column: null });
  const onlyViewerChanges = shown?.key === key && !afresh && !loading;
  loading?.abort();
  if (!onlyViewerChanges) {
    const { signal } = (loading = new AbortController());
    showForms();
    showViewer({});
    const view = (returning && visited.get(key)) || (await load(state, signal));
    if (signal.aborted) return;
    loading = null;
    present(Object.assign(view, { key }), state);
  }
  showViewer(state, shown, shown.query).catch((error) => {
    if (error.name === "AbortError") return;
    toast(sentence(error.message), { problem: true });
    change({}, { replace: true });
  });
}

async function load(state, signal) {
  content.setAttribute("aria-busy", "true");
  const meanwhile = (element) => {
    clearTimeout(timer);
    if (signal.aborted) return;
    leave();
    content.removeAttribute("aria-busy");
    put(content, element);
  };
  const timer = setTimeout(() => meanwhile(stillWorking(state)), SLOW_MILLISECONDS);
  let query = null;
  try {
    if (status.images === 0) return { ...emptyIndex(), provisional: true };
    query = await queryOf(state);
    signal.throwIfAborted();
    showPanel(state, query);
    const { images } = status;
    return { ...(await viewOf(state, query, signal, meanwhile)), query, images };
  } catch (error) {
    if (signal.aborted) return null;
    const remedy =
      error.status === 410
        ? button("Choose a picture", chooseFile)
        : button("Try again", () => render({ afresh: true }));
    return { element: refusal(error, remedy), feeds: [], query, provisional: true };
  } finally {
    clearTimeout(timer);
  }
}

function viewOf(state, query, signal, meanwhile) {
  if (query || state.colour) return results(state, query, signal);
  if (state.view === "duplicates") return duplicates(state, signal, meanwhile);
  return browse(state, signal);
}

function stillWorking(state) {
  const advice = state.exact
    ? "Checking every picture takes longer in a large collection."
    : "The server is busy, or the picture is very large.";
  const cancel = history.length > 1 && button("Go back", () => history.back());
  return message("search", "Still searching…", paragraph(advice), cancel);
}

function leave() {
  if (shown?.element.isConnected) shown.scroll = scrollY;
}

function present(view, state) {
  const hadFocus = content.contains(document.activeElement);
  leave();
  shown = view;
  visited.delete(view.key);
  if (!view.provisional) visited.set(view.key, view);
  if (visited.size > VIEWS_KEPT) visited.delete(visited.keys().next().value);

  showPanel(state, view.query);
  if (view.query) showRegions(view.answers?.[0].method ?? state.method);
  const place = byColour(state)
    ? "Colours"
    : state.view === "duplicates"
      ? "Duplicates"
      : view.query?.name;
  document.title = place ? `${place} · Lookalike` : "Lookalike";
  byId("to-colours").ariaCurrent = place === "Colours" ? "page" : null;
  byId("to-duplicates").ariaCurrent = place === "Duplicates" ? "page" : null;
  content.removeAttribute("aria-busy");
  put(content, view.element);
  scrollTo(0, view.scroll ?? 0);
  if (hadFocus) content.focus({ preventScroll: true });
  catchUp();
}

/** The collection grows in place, but results never move under the pointer. */
function catchUp() {
  const added = status.images - shown.images;
  if (!(added > 0)) return;
  if (shown.grows) shown.feeds[0].resume();
  if (!shown.answers) return;
  shown.news ??= shown.element.insertAdjacentElement(
    "afterbegin",
    html(
      "div",
      { class: "banner" },
      html("p"),
      button("Search again", () => render({ afresh: true })),
    ),
  );
  shown.news.firstChild.textContent = `${counted(added, "more picture")} indexed since this search.`;
}

function onStatus(before) {
  if (String(before.methods) !== String(status.methods)) showForms();
  if (!shown || loading) return;
  if (shown.provisional && (!before.images || before.error)) render({ afresh: true });
  else catchUp();
}

// A plain jump to #content would add an entry to the history.
document.querySelector(".skip").addEventListener("click", (event) => {
  event.preventDefault();
  content.focus();
});
acceptPictures();
await followStatus(onStatus);
follow(render);
