// Choosing colours and their shares.

import { arrowKeysAmong, byId, html, icon, put } from "./dom.js";
import { change, current, listed } from "./state.js";
import { percent } from "./phrases.js";

const MOST = 6;
const FIRST_SHARE = 0.4;
const HUES = ["red", "orange", "yellow", "green", "teal", "blue", "purple", "grey"];
const SHADES = {
  "light ": "f2a3a0 f7c690 f7e9a0 aed690 9edbd5 9cc4ee d6aee0 f4f4f2",
  "": "d3302a ee8420 f2cc28 4c9a38 22a09c 2f6fd0 9448b0 8c8c8c",
  "dark ": "7a1c1c 7c4a20 8a7c30 24502a 15505a 182f68 48245c 141414",
};

const swatches = Object.entries(SHADES).flatMap(([shade, row]) =>
  row.split(" ").map((hex, hue) => {
    const name = shade + HUES[hue];
    return html("button", {
      "data-hex": hex,
      "aria-label": name,
      title: name,
      "--colour": `#${hex}`,
      onclick: () => toggle(hex),
    });
  }),
);
put(byId("swatches"), swatches);
arrowKeysAmong(swatches);
byId("other-colour").addEventListener("change", ({ target }) => toggle(target.value.slice(1)));

/** A Map from each hex code to its share. */
function mixture() {
  const pairs = listed(current().colour).map((item) => item.split(":"));
  return new Map(pairs.map(([hex, share]) => [hex, Number(share) || 1 / pairs.length]));
}

/** Give one colour a share, or none. The others shrink if they must, to keep the total within one. */
function setShare(hex, share) {
  const shares = mixture();
  const others = [...shares].reduce((sum, [other, part]) => (other === hex ? sum : sum + part), 0);
  for (const [other, part] of shares) shares.set(other, part * Math.min(1, (1 - share) / others));
  shares.set(hex, share);
  if (!share) shares.delete(hex);
  const colour = [...shares].map(
    ([each, part]) => `${each}:${Math.max(1, Math.floor(part * 1000 + 1e-6)) / 1000}`,
  );
  change({ colour, view: colour.length ? null : "colours" });
}

function toggle(hex) {
  const shares = mixture();
  if (shares.has(hex)) setShare(hex, 0);
  else if (shares.size < MOST) setShare(hex, Math.min(FIRST_SHARE, 1 / (shares.size + 1)));
}

export function showColours() {
  const shares = mixture();
  for (const swatch of swatches) {
    swatch.setAttribute("aria-pressed", shares.has(swatch.dataset.hex));
    swatch.setAttribute("aria-disabled", shares.size >= MOST && !shares.has(swatch.dataset.hex));
  }
  byId("other-colour").disabled = shares.size >= MOST;
  const focused = document.activeElement.id;
  put(
    byId("mixture"),
    [...shares].map(([hex, share]) => row(hex, share, shares.size === 1)),
  );
  const free = 1 - [...shares.values()].reduce((sum, share) => sum + share, 0);
  byId("colour-hint").textContent = !shares.size
    ? `Pick up to ${MOST} colours, then say how much of the picture each fills.`
    : free > 0.01
      ? `The other ${percent(free)} may be anything.`
      : "";
  byId(focused)?.focus();
}

function row(hex, share, alone) {
  const name = swatches.find((swatch) => swatch.dataset.hex === hex)?.title ?? `#${hex}`;
  const output = html("span", {}, percent(share));
  return html(
    "li",
    { "--colour": `#${hex}` },
    html("i"),
    html("input", {
      id: `share-${hex}`,
      type: "range",
      min: 5,
      max: alone ? 100 : 95,
      step: 5,
      value: Math.round(share * 100),
      "aria-label": `Share of ${name}`,
      oninput: ({ target }) => (output.textContent = `${target.value}%`),
      onchange: ({ target }) => setShare(hex, target.value / 100),
    }),
    output,
    html(
      "button",
      { class: "button quiet round", "aria-label": `Remove ${name}`, onclick: () => toggle(hex) },
      icon("close"),
    ),
  );
}
