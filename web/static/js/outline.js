// From a coarse map of regions to smooth SVG paths. Neighbours share their borders exactly.

import { svg } from "./dom.js";

const SMOOTHING_ROUNDS = 5;

/** Returns an <svg> that stretches over the picture, and a Map from each region to its path. */
export function drawOutline({ width, height, labels }) {
  const cells = Uint8Array.from(atob(labels), (letter) => letter.charCodeAt(0));
  const { borders, neighbours } = traceBorders(cells, width, height);
  const points = smoothed(neighbours, width, height);
  const regions = [...borders.keys()].sort((a, b) => a - b);
  const paths = new Map(
    regions.map((region) => [region, svg("path", { d: loops(borders.get(region), points) })]),
  );
  const frame = {
    class: "regions",
    viewBox: `0 0 ${width} ${height}`,
    preserveAspectRatio: "none",
  };
  return { element: svg("svg", frame, [...paths.values()]), paths };
}

/** Each region's clockwise steps from corner to corner, and each corner's neighbours on any border. */
function traceBorders(cells, width, height) {
  const at = (x, y) => (x < 0 || y < 0 || x >= width || y >= height ? -1 : cells[y * width + x]);
  const corner = (x, y) => y * (width + 1) + x;
  const entry = (map, key, empty) => map.get(key) ?? map.set(key, empty).get(key);
  const borders = new Map();
  const neighbours = new Map();
  cells.forEach((region, cell) => {
    const [x, y] = [cell % width, Math.floor(cell / width)];
    const corners = [corner(x, y), corner(x + 1, y), corner(x + 1, y + 1), corner(x, y + 1)];
    [at(x, y - 1), at(x + 1, y), at(x, y + 1), at(x - 1, y)].forEach((beyond, side) => {
      if (beyond === region) return;
      const [from, to] = [corners[side], corners[(side + 1) % 4]];
      entry(entry(borders, region, new Map()), from, []).push(to);
      entry(neighbours, from, new Set()).add(to);
      entry(neighbours, to, new Set()).add(from);
    });
  });
  return { borders, neighbours };
}

/** Pull each corner towards its neighbours. Junctions and the picture's edge stay where they are. */
function smoothed(neighbours, width, height) {
  const place = (corner) => [corner % (width + 1), Math.floor(corner / (width + 1))];
  const free = [...neighbours].filter(([corner, around]) => {
    const [x, y] = place(corner);
    return around.size === 2 && x % width && y % height;
  });
  const points = new Map([...neighbours.keys()].map((corner) => [corner, place(corner)]));
  for (let round = 0; round < SMOOTHING_ROUNDS; round++) {
    const before = new Map(points);
    for (const [corner, [a, b]] of free) {
      const mean = (own, axis) => (2 * own + before.get(a)[axis] + before.get(b)[axis]) / 4;
      points.set(corner, before.get(corner).map(mean));
    }
  }
  return points;
}

function loops(steps, points) {
  let path = "";
  for (const [start, exits] of steps) {
    while (exits.length) {
      const loop = [];
      let corner = start;
      do {
        loop.push(points.get(corner).map((value) => value.toFixed(2)));
        corner = steps.get(corner).pop();
      } while (corner !== start);
      path += `M${loop.join("L")}Z`;
    }
  }
  return path;
}
