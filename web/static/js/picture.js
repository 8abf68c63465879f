// Large pictures, and the marks that show where something was found in one.

import { pictureUrl } from "./api.js";
import { html, svg } from "./dom.js";
import { nameOf } from "./phrases.js";

/** An indexed picture, in the form that largePicture takes. */
export const displayed = (image) => ({
  name: nameOf(image),
  width: image.width,
  height: image.height,
  small: pictureUrl(image, "thumbnail"),
  large: pictureUrl(image, "preview"),
});

/** The thumbnail at once, and a sharp picture over it when that has loaded. */
export const largePicture = ({ small, large, width, height, name }, onMissing) =>
  html(
    "div",
    { class: "picture", "--ratio": width / height },
    html("img", { src: small, alt: name, draggable: "false" }),
    large !== small && layer(large, onMissing),
  );

/** A sharper version, to lay over a picture. */
export function layer(src, onMissing) {
  const onerror = ({ target }) => {
    target.remove();
    onMissing?.(src);
  };
  return html("img", { src, alt: "", draggable: "false", onerror });
}

export const cornersOf = ([x, y, width, height]) => [
  [x, y],
  [x + width, y],
  [x + width, y + height],
  [x, y + height],
];

/** A polygon on a picture. `kind` is "chosen" by the user, "verified", or only "likely". */
export function mark({ width, height }, corners, kind) {
  const path = (points) => `M${points.join("L")}Z`;
  const outside = path(cornersOf([0, 0, width, height])) + path(corners);
  return svg(
    "svg",
    {
      class: `mark ${kind}`,
      viewBox: `0 0 ${width} ${height}`,
      preserveAspectRatio: "xMidYMid slice",
      "aria-hidden": "true",
    },
    svg("path", { class: "shade", d: outside }),
    svg("path", { class: "frame", d: path(corners) }),
  );
}

/** Only a verified match earns a firm outline. */
export function whereFound(result) {
  if (result.match) return [mark(result, result.match.corners, "verified")];
  const boxes = result.boxes?.length ? result.boxes : [result.box].filter(Boolean);
  return boxes.map((box) => mark(result, cornersOf(box), "likely"));
}

/** Each text, at the corner of the box in which it was found. */
export const boxLabels = ({ boxes = [], width, height }, texts) =>
  boxes.map(([x, y], place) =>
    html("span", { class: "badge label", "--x": x / width, "--y": y / height }, texts[place]),
  );
