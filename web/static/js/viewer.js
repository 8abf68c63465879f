// One picture, large, beside the query if there is one.

import { get, pictureUrl, post } from "./api.js";
import { byId, html, put } from "./dom.js";
import { showMatches } from "./matches.js";
import { foundPart, largePicture } from "./picture.js";
import { change, current, link, listed, pick, searchFor, toggleFeedback } from "./state.js";
import { day, dimensions, fileName, fileSize, folderOf, sentence } from "./words.js";

const dialog = byId("viewer");
const part = (name) => byId(`viewer-${name}`);

let shown = null; // {image, feed, loading}

export const openViewer = (id, column) => change({ open: id, column }, { mark: "viewer" });

function close() {
  // Going back keeps the viewer out of the history, unless the page was opened on it.
  if (history.state === "viewer") history.back();
  else change({}, { replace: true });
}

export async function showViewer(state, view, query) {
  shown?.loading.abort();
  if (!state.open) return hide();
  const column = Number(state.column ?? 0);
  const feed = view.feeds[column];
  const loading = new AbortController();
  shown = { ...shown, feed, loading };
  const id = Number(state.open);
  const image =
    feed?.items.flat().find((item) => item.id === id) ??
    (await get(`images/${id}`, {}, loading.signal));
  shown.image = image;
  describe(image, state, query);

  const missing = () => loading.signal.aborted || showOutOfReach();
  const own = {
    ...image,
    name: fileName(image.path),
    small: pictureUrl(image, "thumbnail"),
    large: pictureUrl(image, "preview"),
  };
  const pictures = [query && largePicture(query), largePicture(own, missing)];
  const figure = (picture, caption) =>
    html("figure", {}, picture, query && html("figcaption", {}, caption));
  put(part("stage"), query && figure(pictures[0], "Your picture"), figure(pictures[1], "Result"));
  put(part("matches"));
  if (!dialog.open) {
    dialog.showModal();
    dialog.focus();
  }
  if (feed?.items.flat().slice(-5).includes(image))
    feed.more().then(() => loading.signal.aborted || showSteps());

  const answer = view.answers?.[column];
  if (!query || !answer) return;
  const options = {
    ...pick(answer, ["method", "metric"]),
    ...pick(state, ["part", "box", "regions"]),
    ids: id,
    explain: true,
  };
  try {
    const [result] = (await post("rerank", query.image, options, loading.signal)).results;
    if (!result) return;
    put(part("matches"), showMatches(result.explanation, ...pictures));
    if (state.box) pictures[0].append(foundPart({ ...query, box: listed(state.box).map(Number) }));
    if (result.box) pictures[1].append(foundPart(result));
  } catch (error) {
    if (!loading.signal.aborted) part("note").textContent = sentence(error.message);
  }
}

function hide() {
  const last = shown;
  shown = null;
  dialog.close();
  put(part("stage"));
  last?.feed?.element.querySelector(`[data-id="${last.image?.id}"] a`)?.focus();
}

function showOutOfReach() {
  part("note").textContent =
    "Only the thumbnail can be shown: the file is offline, moved or changed.";
  part("download").hidden = true;
}

function describe(image, state, query) {
  const facts = [
    dimensions(image),
    fileSize(image.size),
    image.format.toUpperCase(),
    day(image.date),
  ];
  if ("distance" in image) facts.push(`distance ${Number(image.distance.toPrecision(3))}`);
  part("name").textContent = fileName(image.path);
  part("path").textContent = [image, ...(image.copies ?? [])]
    .map(({ path }) => path.toWellFormed())
    .join("\n");
  part("facts").textContent = facts.join(" · ");
  part("note").textContent = "";
  part("copy").lastChild.textContent = "Copy path";
  part("search").href = link(searchFor({ id: image.id }));
  Object.assign(part("download"), { href: `api/images/${image.id}/file`, hidden: false });
  for (const name of ["more", "less", "matches", "regions-switch"]) part(name).hidden = !query;
  for (const [name, kind] of [
    ["more", "like"],
    ["less", "unlike"],
  ]) {
    part(name).setAttribute("aria-pressed", listed(state[kind]).includes(String(image.id)));
  }
  showSteps();
}

function neighbour(step) {
  const images = shown.feed?.items.flat() ?? [];
  const place = images.indexOf(shown.image);
  return place < 0 ? undefined : images[place + step];
}

function showSteps() {
  part("previous").setAttribute("aria-disabled", !neighbour(-1));
  part("next").setAttribute("aria-disabled", !neighbour(1));
}

function step(by) {
  const next = neighbour(by);
  if (next)
    change({ open: next.id, column: current().column }, { replace: true, mark: history.state });
}

async function copyPath() {
  // The clipboard API is absent over plain HTTP from another machine.
  if (navigator.clipboard) await navigator.clipboard.writeText(shown.image.path);
  else {
    getSelection().setBaseAndExtent(
      part("path").firstChild,
      0,
      part("path").firstChild,
      shown.image.path.length,
    );
    document.execCommand("copy");
  }
  part("copy").lastChild.textContent = "Copied";
}

part("close").addEventListener("click", close);
part("previous").addEventListener("click", () => step(-1));
part("next").addEventListener("click", () => step(1));
part("more").addEventListener("click", () => toggleFeedback("like", shown.image.id));
part("less").addEventListener("click", () => toggleFeedback("unlike", shown.image.id));
part("folder").addEventListener("click", () => change({ under: folderOf(shown.image.path) }));
part("copy").addEventListener("click", copyPath);
dialog.addEventListener("close", () => shown && !dialog.open && close());
dialog.addEventListener("keydown", ({ key, altKey, metaKey }) => {
  if (!altKey && !metaKey && (key === "ArrowLeft" || key === "ArrowRight"))
    step(key === "ArrowLeft" ? -1 : 1);
});
