// A verified match, seen through the perspective that carries the query onto the result.

import { html } from "./dom.js";
import { cornersOf, largePicture, mark } from "./picture.js";

/** The homography from the unit square to four corners (Heckbert, 1989). */
function squareTo([[x0, y0], [x1, y1], [x2, y2], [x3, y3]]) {
  const [sx, sy] = [x0 - x1 + x2 - x3, y0 - y1 + y2 - y3];
  const determinant = (x1 - x2) * (y3 - y2) - (x3 - x2) * (y1 - y2);
  const g = (sx * (y3 - y2) - sy * (x3 - x2)) / determinant;
  const h = (sy * (x1 - x2) - sx * (y1 - y2)) / determinant;
  const columns = [
    [x1 - x0 + g * x1, y1 - y0 + g * y1, 0, g],
    [x3 - x0 + h * x3, y3 - y0 + h * y3, 0, h],
    [0, 0, 1, 0],
    [x0, y0, 0, 1],
  ];
  return new DOMMatrix(columns.flat());
}

const whole = ({ width, height }) => [0, 0, width, height];

/** From the query's pixels to the result's. `box` is the part of the query that was sought. */
const homography = (box, result) =>
  squareTo(result.match.corners).multiply(squareTo(cornersOf(box)).inverse());

/** An outline of the result within the query, if all of it lies there. */
export function resultWithin(query, result) {
  const back = homography(whole(query), result).inverse();
  const points = cornersOf(whole(result)).map(([x, y]) => back.transformPoint({ x, y }));
  const near = (value, extent) => Math.abs(value / extent - 0.5) < 0.55;
  const inside = ({ x, y, w }) => w > 0 && near(x / w, query.width) && near(y / w, query.height);
  const corners = points.map(({ x, y, w }) => [x / w, y / w]);
  return points.every(inside) ? [mark(query, corners, "verified")] : [];
}

/** Lays the query over the result's picture, and returns the slider that fades between the two. */
export function showAligned(query, box, result, picture) {
  const [x, y, width, height] = (box ??= whole(query));
  const overlay = largePicture(query);
  const margins = [y / query.height, 1 - (x + width) / query.width];
  margins.push(1 - (y + height) / query.height, x / query.width);
  overlay.style.clipPath = `inset(${margins.map((share) => `${share * 100}%`).join(" ")})`;
  overlay.classList.add("aligned");
  picture.append(overlay);
  // The overlay starts out stretched over the whole picture.
  new ResizeObserver(([{ contentRect: shown }]) => {
    if (!shown.width) return;
    overlay.style.transform = new DOMMatrix()
      .scale(shown.width / result.width, shown.height / result.height)
      .multiply(homography(box, result))
      .scale(query.width / shown.width, query.height / shown.height);
  }).observe(picture);
  const slider = html("input", {
    type: "range",
    value: 50,
    "aria-label": "Fade from the result to your picture",
    oninput: () => (overlay.style.opacity = slider.value / 100),
  });
  return html("div", { class: "fade" }, "Result", slider, "Your picture");
}
