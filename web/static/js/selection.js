// The query picture, on which you drag a box or click regions to search by part.

import { arrowKeysAmong, byId, followDrag, put } from "./dom.js";
import { drawOutline } from "./outline.js";
import { cornersOf, largePicture, mark } from "./picture.js";
import { REGIONS, change, current, listed, none } from "./state.js";
import { counted, percent } from "./phrases.js";

const LEAST_DRAG = 8; // screen pixels; anything shorter is a click

let shown = {};

byId("whole").addEventListener("click", () => change(none(["box", ...REGIONS])));
byId("select").addEventListener("click", () => setSelecting(!isSelecting()));

// A finger scrolls the page, unless "Select a part" has been pressed.
const isSelecting = () => byId("select").getAttribute("aria-pressed") === "true";
const setSelecting = (on) => byId("select").setAttribute("aria-pressed", on);

export const boxOf = (state) => {
  const box = listed(state.box).map(Number);
  return box.length === 4 && box.every(Number.isFinite) ? box : null;
};

export function showQuery(query, state) {
  if (shown.query?.key !== query.key) {
    shown = { query, picture: largePicture(query), paths: new Map() };
    shown.picture.addEventListener("pointerdown", drag);
    shown.picture.addEventListener("click", () => shown.pressed && toggleRegion(shown.pressed));
    setSelecting(false);
    put(byId("query-picture"), shown.picture);
    byId("query-name").textContent = query.name;
  }
  showBox(boxOf(state));
  showChosenRegions();
  byId("whole").hidden = !(state.box || state.regions);
  byId("query-hint").textContent = state.box
    ? "Searching by the box."
    : state.regions
      ? `Searching by ${counted(listed(state.regions).length, "region")}.`
      : "Drag a box, or pick regions, to search by a part.";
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
  shown.overlay?.classList.toggle("choosing", chosen.length > 0);
  for (const [region, path] of shown.paths)
    path.setAttribute("aria-checked", chosen.includes(region));
}

function showBox(box) {
  shown.picture.querySelector(".mark")?.remove();
  if (box) shown.picture.append(mark(shown.query, cornersOf(box), "chosen"));
}

function toggleRegion(region) {
  const chosen = new Set(listed(current().regions));
  if (!chosen.delete(region)) chosen.add(region);
  // Another method has other regions, so the choice holds for this one alone.
  change({
    regions: [...chosen],
    box: null,
    versus: null,
    regions_of: chosen.size ? shown.method : null,
  });
}

function drag(start) {
  shown.pressed = null;
  const scrolls = start.pointerType === "touch" && !isSelecting();
  if (start.button !== 0 || !start.isPrimary || scrolls) return;
  const { picture, query } = shown;
  const frame = picture.getBoundingClientRect();
  const within = (offset, extent, size) =>
    Math.round(Math.min(1, Math.max(0, offset / extent)) * size);
  const pixel = (event) => [
    within(event.clientX - frame.left, frame.width, query.width),
    within(event.clientY - frame.top, frame.height, query.height),
  ];
  const [x0, y0] = pixel(start);
  let box = null;

  shown.pressed = start.target.dataset.region;
  followDrag(picture, start, {
    pointermove(event) {
      const moved = Math.hypot(event.clientX - start.clientX, event.clientY - start.clientY);
      if (!box && moved < LEAST_DRAG) return;
      const [x, y] = pixel(event);
      box = [Math.min(x, x0), Math.min(y, y0), Math.abs(x - x0), Math.abs(y - y0)];
      shown.pressed = null;
      picture.classList.add("dragging");
      showBox(box);
    },
    pointerup() {
      if (!(box?.[2] && box[3])) return;
      setSelecting(false);
      change({ box, ...none(REGIONS) });
    },
    lostpointercapture() {
      picture.classList.remove("dragging");
      showBox(boxOf(current()));
    },
  });
}
