// Where the items of a page go. Every full page is as high as the next, so any page can be put in
// its place without the ones before it. A layout takes a width and a page's length, and gives
// `pageHeight` and `arrange(items, full)`, which returns each item's {x, y, width, height}.

import { sum } from "./phrases.js";

const USUAL_RATIO = 1.25;
const NARROWEST = 0.45;
const WIDEST = 3;

/** Rows that fill the width. A full page's are stretched by a few percent, to fill its height. */
export function justified(width, size) {
  const gap = width > 700 ? 6 : 3;
  const usual = Math.min(220, 5.2 * Math.sqrt(width));
  const pageHeight = Math.round((size * USUAL_RATIO * (usual + gap) ** 2) / width);
  const room = (row) => width - gap * (row.length - 1);
  const natural = (row) => room(row) / sum(row);
  const stretch = (rows) => (pageHeight - gap * rows.length) / sum(rows.map(natural));

  function closestFit(ratios) {
    const estimate = Math.round(Math.sqrt((pageHeight * sum(ratios)) / width));
    const tries = [1, 0, -1, -2, -3].map((more) => split(ratios, sum(ratios) / (estimate + more)));
    const error = (rows) => Math.abs(Math.log(stretch(rows)));
    return tries.reduce((best, rows) => (error(rows) < error(best) ? rows : best));
  }

  function arrange(items, full) {
    const ratios = items.map((it) => Math.min(WIDEST, Math.max(NARROWEST, it.width / it.height)));
    const rows = full ? closestFit(ratios) : split(ratios, width / usual);
    const factor = full ? stretch(rows) : 1;
    let y = 0;
    return rows.flatMap((row) => {
      const unfilled = !full && row === rows.at(-1) && natural(row) > 1.25 * usual;
      const scale = unfilled ? usual : natural(row);
      const [top, bottom] = [Math.round(y), Math.round(y + scale * factor)];
      y += scale * factor + gap;
      let x = 0;
      return row.map((ratio) => {
        const [left, right] = [Math.round(x), Math.round(x + scale * ratio)];
        x += scale * ratio + gap;
        return { x: left, y: top, width: right - left, height: bottom - top };
      });
    });
  }

  return { pageHeight, arrange };
}

/** Rows whose ratios add up to about `length`. */
function split(ratios, length) {
  const rows = [];
  let before = 0;
  for (const ratio of ratios) {
    (rows[Math.floor((before + ratio / 2) / length)] ??= []).push(ratio);
    before += ratio;
  }
  return rows.filter(Boolean);
}

/** Cards of one height, in as many columns as fit. */
export function cards(leastWidth, height) {
  const gap = 14;
  return (width, size) => {
    const columns = Math.max(1, Math.floor((width + gap) / (leastWidth + gap)));
    const step = (width + gap) / columns;
    const box = (_, place) => ({
      x: Math.round((place % columns) * step),
      y: Math.floor(place / columns) * (height + gap),
      width: Math.round(step - gap),
      height,
    });
    return {
      pageHeight: Math.ceil(size / columns) * (height + gap),
      arrange: (items) => items.map(box),
    };
  };
}
