// The query picture, on which you drag a box or click regions to search by part.

import { arrowKeysAmong, byId, put } from "./dom.js";
import { drawOutline } from "./outline.js";
import { foundPart, largePicture } from "./picture.js";
import { change, current, listed } from "./state.js";
import { counted, percent } from "./words.js";

const LEAST_DRAG = 8; // screen pixels; anything shorter is a click

let shown = {};

byId("whole").addEventListener("click", () => change({ box: null, regions: null }));

export function showQuery(query, state) {
  if (shown.query?.key !== query.key) {
    shown = { query, picture: largePicture(query), paths: new Map() };
    shown.picture.addEventListener("pointerdown", drag);
    put(byId("query-picture"), shown.picture);
    byId("query-name").textContent = query.name;
  }
  showBox(state.box?.split(",").map(Number));
  showChosenRegions();
  byId("whole").hidden = !(state.box || state.regions);
  byId("query-hint").textContent = state.box
    ? "Searching by the box."
    : state.regions
      ? `Searching by ${counted(listed(state.regions).length, "region")}.`
      : "Drag a box, or click regions, to search by a part.";
}

/** Regions depend on the method, which is known only once a search has answered. */
export async function showRegions(method) {
  const own = shown;
  if (own.method === method) return;
  own.method = method;
  own.overlay?.remove();
  const described = await own.query.regions(method).catch(() => null); // a box works without them
  if (!described || own.method !== method) return;
  ({ element: own.overlay, paths: own.paths } = drawOutline(described.outline));
  for (const [region, path] of own.paths) {
    path.dataset.region = region;
    path.setAttribute("role", "checkbox");
    path.setAttribute(
      "aria-label",
      `Region ${region + 1}, ${percent(described.weights[region])} of the weight`,
    );
    path.addEventListener("keydown", (event) => {
      if (event.key !== " " && event.key !== "Enter") return;
      event.preventDefault();
      toggleRegion(String(region));
    });
  }
  arrowKeysAmong([...own.paths.values()]);
  own.picture.append(own.overlay);
  showChosenRegions();
}

function showChosenRegions() {
  const chosen = listed(current().regions).map(Number);
  shown.overlay?.classList.toggle("chosen", chosen.length > 0);
  for (const [region, path] of shown.paths)
    path.setAttribute("aria-checked", chosen.includes(region));
}

function showBox(box) {
  shown.picture.querySelector(".found")?.remove();
  if (box?.length === 4 && box.every(Number.isFinite))
    shown.picture.append(foundPart({ ...shown.query, box }));
}

function toggleRegion(region) {
  const chosen = new Set(listed(current().regions));
  if (!chosen.delete(region)) chosen.add(region);
  // Another method has other regions, so the choice holds for this one alone.
  change({
    regions: [...chosen],
    box: null,
    versus: null,
    ...(chosen.size && { method: shown.method }),
  });
}

function drag(start) {
  if (start.button !== 0 || !start.isPrimary) return;
  const { picture, query } = shown;
  const frame = picture.getBoundingClientRect();
  const within = (offset, extent, size) =>
    Math.round(Math.min(1, Math.max(0, offset / extent)) * size);
  const pixel = (event) => [
    within(event.clientX - frame.left, frame.width, query.width),
    within(event.clientY - frame.top, frame.height, query.height),
  ];
  const [x0, y0] = pixel(start);
  const dragging = new AbortController();
  const during = (type, listener) =>
    picture.addEventListener(type, listener, { signal: dragging.signal });
  let box = null;

  picture.setPointerCapture(start.pointerId);
  during("pointermove", (event) => {
    if (
      !box &&
      Math.hypot(event.clientX - start.clientX, event.clientY - start.clientY) < LEAST_DRAG
    )
      return;
    const [x, y] = pixel(event);
    box = [Math.min(x, x0), Math.min(y, y0), Math.abs(x - x0), Math.abs(y - y0)];
    picture.classList.add("dragging");
    showBox(box);
  });
  during("pointerup", () => {
    if (box?.[2] && box[3]) change({ box, regions: null });
    else if (!box && start.target.dataset.region) toggleRegion(start.target.dataset.region);
  });
  during("lostpointercapture", () => {
    dragging.abort();
    picture.classList.remove("dragging");
    showBox(current().box?.split(",").map(Number));
  });
}
