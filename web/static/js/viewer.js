// One picture, large, beside the query or the keeper of its group.
//
// A view's `viewed(image, signal, state)` tells the viewer about a picture. It gives {image}, and
// may give `previous` and `next` (changes to the URL), `onClose()`, the search's `answer`, or a
// picture to stand `beside` it, with `captions` and `actions`.

import { resultWithin, showAligned } from "./aligned.js";
import { fileUrl, get, pictureUrl, post, probe } from "./api.js";
import { byId, followDrag, html, icon, put, renew } from "./dom.js";
import { button, toast, toggle } from "./messages.js";
import { showPairs } from "./pairs.js";
import { day, dimensions, fileSize, folderOf, nameOf, sentence } from "./phrases.js";
import {
  boxLabels,
  cornersOf,
  displayed,
  largePicture,
  layer,
  mark,
  whereFound,
} from "./picture.js";
import { boxOf } from "./selection.js";
import { change, current, link, pick, searchFor, toggleFeedback } from "./state.js";
import { FEEDBACK, isMarked } from "./tile.js";

const LEAST_SWIPE = 50; // pixels
const BROWSERS_SHOW = ["jpeg", "png", "webp", "gif"];
const MODES = { aligned: "Aligned", regions: "Regions", full: "Full size" };

const dialog = byId("viewer");
const part = (name) => byId(`viewer-${name}`);

let shown = null; // what `viewed` gave, with the `query`, the `state` and a `look` to compare
let loading = null;
let drawing = null;
let mode = null; // lasts from picture to picture

export const isViewing = () => shown !== null;

export const openViewer = (which) => change(which, { overlay: true });

/** Resolves once the URL no longer names the viewer. */
export async function closeViewer() {
  if (!current().open) return;
  // Going back keeps the viewer out of the history, unless the page was opened on it.
  if (!history.state.overlay) return change({}, { replace: true });
  history.back();
  await new Promise((resolve) => addEventListener("popstate", resolve, { once: true }));
}

/** What `viewed` gives for the picture at an index of a grid. */
export async function viewedIn(grid, image, index, extra) {
  const { pages } = grid;
  if (index !== undefined) await pages.load(pages.numberOf(index));
  if (pages.item(index)?.id !== image.id) return { image };
  const step = async (by) => {
    const at = await pages.beside(index, by);
    return (
      at !== undefined && { open: pages.item(at).id, ...(extra && { at: at || null, ...extra }) }
    );
  };
  return {
    image: { ...pages.item(index), ...image },
    previous: await step(-1),
    next: await step(1),
    onClose: () => grid.reveal(index),
  };
}

export async function showViewer(state, view) {
  loading?.abort();
  if (!state.open) return hide();
  const { signal } = (loading = new AbortController());
  try {
    const image = await get(`images/${encodeURIComponent(state.open)}`, {}, signal);
    const viewed = (await view.viewed?.(image, signal, state)) ?? { image };
    signal.throwIfAborted();
    const look = JSON.stringify([viewed.image, viewed.beside, viewed.captions, view.query?.key]);
    const same = look === shown?.look;
    shown = { ...viewed, query: view.query, feedback: view.feedback?.(image), state, look };
    for (const name of ["previous", "next"]) part(name).ariaDisabled = String(!shown[name]);
    if (same) return;
    const opening = !dialog.open;
    if (opening) dialog.showModal();
    describe();
    draw();
    if (opening || !dialog.contains(document.activeElement)) dialog.focus();
  } catch (error) {
    if (signal.aborted) return;
    if (shown && error.status !== 404) return showProblem(error);
    toast(
      error.status === 404 ? "That picture is no longer in the index." : sentence(error.message),
    );
    closeViewer();
  }
}

function hide() {
  const last = shown;
  shown = mode = null;
  drawing?.abort();
  dialog.close();
  put(part("stage"));
  last?.onClose?.();
}

const showProblem = (error) => (part("note").textContent = sentence(error.message));

function describe() {
  const { image, feedback, actions } = shown;
  const facts = [dimensions(image), fileSize(image.size), image.format.toUpperCase()];
  facts.push(day(image.date));
  if (image.match) facts.push(`verified by ${image.match.points} points`);
  if ("distance" in image) facts.push(`distance ${Number(image.distance.toPrecision(3))}`);
  for (const [name, value] of Object.entries(image.fields ?? {})) facts.push(`${name}: ${value}`);
  part("name").textContent = nameOf(image);
  part("path").textContent = [image, ...(image.copies ?? [])]
    .map(({ path, key }) => (key ?? path).toWellFormed())
    .join("\n");
  part("facts").textContent = facts.join(" · ");
  part("note").textContent = "";
  part("copy").lastChild.textContent = "Copy path";
  part("search").href = link(searchFor({ id: image.id }));
  part("download").href = fileUrl(image);
  part("folder").hidden = part("copy").hidden = Boolean(image.key);
  part("search").hidden = Boolean(actions);
  const marker = ({ kind, symbol, label }) => {
    const element = button([icon(symbol), label], () => toggleFeedback(kind, image.id));
    return Object.assign(element, { ariaPressed: String(isMarked(kind, image.id)) });
  };
  put(part("actions"), actions, feedback && FEEDBACK.map(marker));
}

/** The pictures, in whichever mode is chosen and suits them. */
function draw() {
  drawing?.abort();
  const { signal } = (drawing = new AbortController());
  const { image, query, beside, answer, state } = shown;
  const suits = { aligned: query && image.match, regions: query && answer, full: true };
  const active = suits[mode] ? mode : null;
  showModes(suits, active);

  const missing = (url) => probe(url).catch((error) => signal.aborted || onlyThumbnail(error));
  const other = beside ? displayed(beside) : ["aligned", "full"].includes(active) ? null : query;
  const [left, right] = [other && largePicture(other), largePicture(displayed(image), missing)];
  const captions = shown.captions ?? ["Your picture", image.match ? "Verified match" : "Result"];
  const figure = (picture, caption) =>
    html(
      "figure",
      {},
      html("div", { class: "pane" }, picture),
      left && html("figcaption", {}, caption),
    );
  put(part("stage"), left && figure(left, captions[0]), figure(right, captions[1]));
  put(part("aid"));
  part("stage").dataset.mode = active ?? "plain";

  const box = query && boxOf(state);
  if (active === "full") showFullSize([beside, image].filter(Boolean));
  else if (active === "aligned") put(part("aid"), showAligned(query, box, image, right));
  else if (active === "regions") explain(left, right, signal);
  else {
    right.append(...whereFound(image), ...(image.match ? [] : boxLabels(image, state.text)));
    if (box) left.append(mark(query, cornersOf(box), "chosen"));
    else if (query && image.match) left.append(...resultWithin(query, image));
  }
}

function showModes(suits, active) {
  const focused =
    part("modes").contains(document.activeElement) && document.activeElement.innerText;
  const choose = (name) => {
    mode = mode === name ? null : name;
    draw();
  };
  renew(
    part("modes"),
    Object.entries(MODES).map(
      ([name, label]) => suits[name] && toggle(label, name === active, () => choose(name)),
    ),
  );
  [...part("modes").children].find(({ innerText }) => innerText === focused)?.focus();
}

function onlyThumbnail(error) {
  part("note").textContent = `Only the thumbnail can be shown. ${sentence(error.message)}`;
}

async function explain(left, right, signal) {
  const { image, query, answer, state } = shown;
  const options = {
    method: answer.method,
    ...pick(state, ["metric", "part", "box", "regions"]),
    ids: image.id,
    explain: true,
  };
  try {
    const [result] = (await post("rerank", query.image, options, signal)).results;
    if (result) put(part("aid"), showPairs(result.explanation, answer.metric, left, right));
  } catch (error) {
    if (!signal.aborted) showProblem(error);
  }
}

/** The larger picture pixel for pixel, and the other at the same width. They move together. */
function showFullSize(images) {
  const panes = [...part("stage").querySelectorAll(".pane")];
  const width = Math.max(...images.map((image) => image.width)) / devicePixelRatio;
  const share = (pane, axis, extent) =>
    (pane[axis] + pane[`client${extent}`] / 2) / pane[`scroll${extent}`];
  const centre = (pane, x, y) =>
    pane.scrollTo(
      x * pane.scrollWidth - pane.clientWidth / 2,
      y * pane.scrollHeight - pane.clientHeight / 2,
    );
  let leader;
  panes.forEach((pane, place) => {
    const image = images[place];
    const original = BROWSERS_SHOW.includes(image.format)
      ? fileUrl(image)
      : `${pictureUrl(image, "preview")}&full=true`;
    pane.firstChild.append(layer(original));
    pane.firstChild.style.width = `${width}px`;
    Object.assign(pane, { tabIndex: 0, role: "group", ariaLabel: nameOf(image) });
    centre(pane, 0.5, 0.5);
    pane.onpointerenter = pane.onfocus = () => (leader = pane);
    pane.onscroll = () => {
      if (pane !== leader) return;
      for (const other of panes.filter((each) => each !== pane))
        centre(other, share(pane, "scrollLeft", "Width"), share(pane, "scrollTop", "Height"));
    };
    pane.onpointerdown = (start) => {
      if (start.pointerType !== "mouse" || start.target === pane) return;
      const [x, y] = [pane.scrollLeft + start.clientX, pane.scrollTop + start.clientY];
      followDrag(pane, start, {
        pointermove: (to) => pane.scrollTo(x - to.clientX, y - to.clientY),
      });
    };
  });
}

function step(name) {
  // While the last step is still loading, its neighbours are not known.
  if (shown?.[name] && shown.state.open === current().open) change(shown[name], { replace: true });
}

function swipe(start) {
  const zoomed = visualViewport.scale > 1 || mode === "full";
  if (start.pointerType !== "touch" || !start.isPrimary || zoomed) return;
  followDrag(start.target, start, {
    pointerup({ clientX }) {
      const moved = clientX - start.clientX;
      if (Math.abs(moved) > LEAST_SWIPE) step(moved < 0 ? "next" : "previous");
    },
  });
}

async function copyPath() {
  // The clipboard API is absent over plain HTTP from another machine.
  if (navigator.clipboard) await navigator.clipboard.writeText(shown.image.path);
  else {
    const text = part("path").firstChild;
    getSelection().setBaseAndExtent(text, 0, text, shown.image.path.length);
    document.execCommand("copy");
  }
  part("copy").lastChild.textContent = "Copied";
}

/** Ask first, or the browser would save a refusal as if it were the picture. */
function download(event) {
  event.preventDefault();
  const { href } = part("download");
  probe(href).then(() => html("a", { href, download: true }).click(), showProblem);
}

part("close").addEventListener("click", closeViewer);
part("previous").addEventListener("click", () => step("previous"));
part("next").addEventListener("click", () => step("next"));
part("stage").addEventListener("pointerdown", swipe);
part("folder").addEventListener("click", () => change({ under: folderOf(shown.image.path) }));
part("copy").addEventListener("click", copyPath);
part("download").addEventListener("click", download);
dialog.addEventListener("close", () => shown && !dialog.open && closeViewer());
addEventListener("keydown", ({ key, altKey, metaKey, target }) => {
  const name = { ArrowLeft: "previous", ArrowRight: "next" }[key];
  if (name && dialog.open && !altKey && !metaKey && !target.matches("input, .pane")) step(name);
});
