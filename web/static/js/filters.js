// The filters. A field that is half typed or wrong says so itself, and leaves its filter as it was.

import { get } from "./api.js";
import { byId, html, put, renew } from "./dom.js";
import { button, chip, complain } from "./messages.js";
import { counted, day, fileName, folderOf } from "./phrases.js";
import { FILTERS, change, current, none, pick } from "./state.js";
import { status } from "./status.js";

const SUGGESTIONS = 50;

const form = byId("filters");
const { under, after, before } = form.elements;
const fields = [...form.elements].filter(({ name }) => name);

let applying = false;

class Mistake extends Error {}

const clearFilters = () => change(none(FILTERS));

export const clearFiltersButton = () => button("Clear filters", clearFilters);

/** The API's `before` is the day after the last one that the form asks for. */
function daysLater(date, days) {
  const moment = new Date(Date.parse(date) + days * 86_400_000);
  return moment.toJSON()?.slice(0, 10) ?? "";
}

/** A folder's path from its root's name on, unless two roots share that name. */
function shortPath(path) {
  const roots = status.roots?.map((root) => root.path) ?? [];
  const root = roots.find((each) => `${path}/`.startsWith(`${each}/`));
  const unique = root && roots.filter((each) => fileName(each) === fileName(root)).length === 1;
  return unique ? path.slice(folderOf(root).length).replace(/^\//, "") : path;
}

const SHOWN = { under: shortPath, before: (date) => daysLater(date, -1) };
const LABELS = {
  under: (path) => `in ${fileName(path)}`,
  after: (date) => `from ${day(date)}`,
  before: (date) => `until ${day(daysLater(date, -1))}`,
  min_side: (side) => `at least ${side} px`,
  format: (format) => format.toUpperCase(),
  where: (conditions) => conditions.join(", "),
};

const shownValue = (name, state) =>
  (state[name] && SHOWN[name]?.(state[name])) ?? state[name] ?? "";

export function showFilters(state) {
  for (const field of fields) {
    if (applying && field === document.activeElement) continue; // it may be half typed
    field.value = shownValue(field.name, state);
    tell(field, "");
  }
  const active = Object.entries(pick(state, FILTERS));
  Object.assign(byId("filter-count"), { hidden: !active.length, textContent: active.length });
  renew(
    byId("active-filters"),
    active.map(([name, value]) => chip(LABELS[name](value), () => change({ [name]: null }))),
  );
}

/** The filters of a link that the form would not have let through. */
export function mistakenFilters(state) {
  const mistaken = (field) => {
    const trial = Object.assign(field.cloneNode(), { value: state[field.name] });
    return (
      field.type !== "select-one" && state[field.name] && !(trial.value && trial.validity.valid)
    );
  };
  const names = fields.filter(mistaken).map(({ name }) => name);
  return state.after >= state.before ? [...names, "before"] : names;
}

async function valueOf(field) {
  const text = field.value.trim();
  if (!field.validity.valid) throw new Mistake(field.dataset.mistake);
  if (after.value && before.value && after.value > before.value && field.type === "date")
    throw new Mistake("The first day is after the last.");
  if (!text) return null;
  if (field === under) return folderNamed(text);
  return field === before ? daysLater(text, 1) : text;
}

async function folderNamed(name) {
  const found = await suggest(name);
  const whole = name.replace(/(.)\/$/, "$1");
  const exact = found.filter((path) => [path, shortPath(path)].includes(whole));
  const ending = found.filter((path) => path.toLowerCase().endsWith(`/${whole.toLowerCase()}`));
  const candidates = [exact, ending, found].find((some) => some.length) ?? [];
  if (candidates.length === 1) return candidates[0];
  throw new Mistake(
    candidates.length
      ? `Several folders have that name, such as ${shortPath(candidates[0])}. Choose one.`
      : "No indexed folder has that name.",
  );
}

async function suggest(name) {
  const { folders } = await get("folders", { name, limit: SUGGESTIONS });
  const option = ({ path, count }) =>
    html("option", { value: shortPath(path) }, counted(count, "picture"));
  if (name === under.value.trim()) put(byId("folders"), folders.map(option));
  return folders.map(({ path }) => path);
}

function tell(field, mistake) {
  field.ariaInvalid = mistake ? "true" : null;
  byId(field.getAttribute("aria-describedby"))?.replaceChildren(mistake);
}

let lastChanged = null; // typing a date changes it often, which should make one entry in the history

async function apply(field, { quietly = false } = {}) {
  // Mending one date can make the other valid.
  const together = field.type === "date" ? [after, before] : [field];
  let mistake = "";
  try {
    const changes = {};
    for (const each of together.filter((it) => it === field || it.validity.valid))
      changes[each.name] = await valueOf(each);
    const state = current();
    if (Object.entries(changes).every(([name, value]) => value === (state[name] ?? null))) return;
    applying = true;
    change(changes, { replace: lastChanged === field });
    applying = false;
    lastChanged = field;
  } catch (error) {
    if (!(error instanceof Mistake)) complain(error);
    else if (!quietly) mistake = error.message;
  } finally {
    for (const each of together) tell(each, each === field ? mistake : "");
  }
}

form.addEventListener("change", ({ target }) =>
  apply(target, { quietly: target.type === "date" && !target.validity.valid }),
);
form.addEventListener("focusout", ({ target }) => {
  if (target.type === "date") apply(target).then(() => (lastChanged = null));
  else lastChanged = null;
});
form.addEventListener("submit", (event) => event.preventDefault());
form.addEventListener("reset", clearFilters);
for (const type of ["focus", "input"])
  under.addEventListener(type, () => suggest(under.value.trim()).catch(() => {})); // a mere aid
