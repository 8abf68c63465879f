// Matching regions in matching colours. Pointing at one lights up its partners.

import { arrowKeysAmong, html } from "./dom.js";
import { drawOutline } from "./outline.js";
import { percent, sum } from "./phrases.js";

const GOLDEN_ANGLE = 137.508; // keeps any number of hues apart
const HINT = "Matching regions share a colour. Point at one.";
const WORST = "The pair of regions that match worst. It alone sets the Hausdorff distance.";

/** Draws over both pictures, and returns a bar that has a segment for each region of the query. */
export function showPairs(explanation, metric, queryPicture, resultPicture) {
  const { pairs, query_outline, result_outline } = explanation;
  const sides = { query: drawOutline(query_outline), result: drawOutline(result_outline) };
  const total = (some, field) => sum(some.map((pair) => pair[field]));
  const involving = (side, region) => pairs.filter((pair) => pair[side] === region);
  // Pairs come in order of falling flow, so a region's first pair is its strongest.
  const matched = [...new Set(pairs.map((pair) => pair.query))];
  const colour = (region) => `oklch(0.72 0.19 ${30 + matched.indexOf(region) * GOLDEN_ANGLE})`;
  // A method may have one more region that is the whole picture, and so has no outline.
  const isWhole = (lit) => lit.every((pair) => !sides.query.paths.has(pair.query));
  const worstOnly = metric === "hausdorff";
  const hint = worstOnly ? WORST : HINT;
  const caption = html("p", {}, hint);

  function light(lit) {
    for (const [side, { element, paths }] of Object.entries(sides)) {
      element.classList.toggle("pointing", lit.length > 0 && !isWhole(lit));
      if (lit.length) element.style.setProperty("--lit", colour(lit[0].query));
      for (const [region, path] of paths)
        path.classList.toggle(
          "lit",
          lit.some((pair) => pair[side] === region),
        );
    }
    for (const [region, segment] of segments)
      segment.classList.toggle(
        "lit",
        lit.some((pair) => pair.query === region),
      );
    caption.textContent = lit.length ? account(lit) : hint;
  }

  function account(lit) {
    if (worstOnly) return WORST;
    const distance = total(pairs, "share");
    const cost = distance
      ? `${percent(total(lit, "share") / distance)} of the distance`
      : "no distance at all";
    const subject = isWhole(lit) ? "The picture as a whole: " : "";
    return `${subject}${percent(total(lit, "flow") / total(pairs, "flow"))} of the match, and ${cost}.`;
  }

  function lightsUp(element, lit) {
    element.addEventListener("pointerenter", () => light(lit));
    // A finger leaves as soon as it lifts.
    element.addEventListener("pointerleave", (event) => event.pointerType === "touch" || light([]));
    return element;
  }

  const segments = new Map(
    matched.map((region, place) => {
      const lit = involving("query", region);
      const attributes = {
        role: "img",
        "aria-label": `Pair ${place + 1}. ${account(lit)}`,
        "--colour": colour(region),
        "--flow": total(lit, "flow") * 100,
        onfocus: () => light(lit),
        onblur: () => light([]),
      };
      return [region, lightsUp(html("span", attributes), lit)];
    }),
  );
  arrowKeysAmong([...segments.values()], { sideways: false }); // those change the picture

  for (const [side, { element, paths }] of Object.entries(sides)) {
    element.setAttribute("aria-hidden", "true");
    for (const [region, path] of paths) {
      const lit = involving(side, region);
      path.dataset.region = region;
      if (lit.length) path.style.setProperty("--colour", colour(lit[0].query));
      else path.classList.add("unmatched");
      lightsUp(path, lit);
    }
  }
  queryPicture.append(sides.query.element);
  resultPicture.append(sides.result.element);
  return [html("div", { class: "shares" }, [...segments.values()]), caption];
}
