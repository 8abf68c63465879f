// The filters and the settings: forms whose fields are named after the state that they show.

import { byId, html, put } from "./dom.js";
import { button } from "./messages.js";
import { FILTERS, change, current, pick } from "./state.js";
import { status } from "./status.js";
import { methodName } from "./words.js";

const filters = byId("filters");
const settings = byId("settings");

const clearFilters = () => change(Object.fromEntries(FILTERS.map((name) => [name, null])));

export const clearFiltersButton = () => button("Clear filters", clearFilters);

for (const form of [filters, settings]) {
  form.addEventListener("submit", (event) => event.preventDefault());
  form.addEventListener("change", ({ target }) => {
    if (target.type === "date" && /^0/.test(target.value)) return; // the year is still being typed
    // Region numbers mean nothing to another method.
    const stale = ["method", "versus"].includes(target.name) && { regions: null };
    change({
      [target.name]: target.type === "checkbox" ? target.checked : target.value.trim(),
      ...stale,
    });
  });
}
filters.addEventListener("reset", clearFilters);
byId("show-filters").addEventListener("click", () => revealFilters(filters.hidden));
new ResizeObserver(([{ target }]) => {
  document.documentElement.style.setProperty("--header", `${target.offsetHeight}px`);
}).observe(filters.parentElement);
byId("settings-box").open = matchMedia("(width > 760px)").matches;

function revealFilters(shown) {
  filters.hidden = !shown;
  byId("show-filters").setAttribute("aria-expanded", shown);
}

export function showForms() {
  const state = current();
  const methods = status.methods ?? [];
  offer(settings.elements.method, ["", ...methods], "The best that is indexed");
  offer(settings.elements.versus, ["", ...methods], "Nothing");
  settings.elements.versus.parentElement.hidden = methods.length < 2;
  byId("one-method").hidden = methods.length !== 1;
  for (const field of [...filters.elements, ...settings.elements].filter(({ name }) => name)) {
    if (field.type === "checkbox") field.checked = ["true", "1"].includes(state[field.name]);
    else field.value = state[field.name] ?? "";
  }
  const { part, expand } = settings.elements;
  part.disabled = Boolean(state.box || state.regions);
  part.checked ||= part.disabled;
  part.parentElement.hidden = expand.parentElement.hidden = !(state.id || state.upload);

  const count = Object.keys(pick(state, FILTERS)).length;
  if (count > Number(byId("filter-count").textContent)) revealFilters(true);
  Object.assign(byId("filter-count"), { hidden: !count, textContent: count });
}

function offer(select, methods, none) {
  if (String([...select.options].map(({ value }) => value)) === String(methods) && select.length)
    return;
  put(
    select,
    methods.map((value) => html("option", { value }, value ? methodName(value) : none)),
  );
}
