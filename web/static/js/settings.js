// "How to compare": a form whose fields are named after the state that they show.

import { byId, html, renew } from "./dom.js";
import { methodName } from "./phrases.js";
import { REGIONS, change, isOn, none } from "./state.js";
import { status } from "./status.js";
import { wordsAreOn } from "./words.js";

// Region numbers mean nothing to another method, and each method and metric has its own scale.
const OUTDATES = {
  method: [...REGIONS, "max_distance"],
  versus: [...REGIONS, "versus_distance"],
  metric: ["max_distance", "versus_distance"],
};

const form = byId("settings");

form.addEventListener("submit", (event) => event.preventDefault());
form.addEventListener("change", ({ target }) => {
  if (!target.reportValidity()) return;
  const value = target.type === "checkbox" ? target.checked : target.value;
  change({ [target.name]: value, ...none(OUTDATES[target.name] ?? []) });
});

export function showSettings(state) {
  const { method, metric, versus, versus_distance, part, expand } = form.elements;
  const byPicture = Boolean(state.id || state.upload);
  const byWords = Boolean(state.text || state.without);
  const methods = byWords ? [] : (status.methods ?? []);
  offer(method, methods, "The best that is indexed");
  offer(versus, methods, "Nothing");
  for (const field of [...form.elements].filter(({ name }) => name)) {
    if (field.type === "checkbox") field.checked = isOn(state[field.name]);
    else if (field.type !== "number" || field !== document.activeElement)
      field.value = state[field.name] ?? "";
  }
  part.disabled = Boolean(state.box || state.regions);
  part.checked ||= part.disabled;
  method.parentElement.hidden = versus.parentElement.hidden = methods.length < 2;
  metric.parentElement.hidden = byWords;
  versus_distance.parentElement.hidden = !state.versus;
  part.parentElement.hidden = expand.parentElement.hidden = !byPicture;
  byId("show-settings").hidden = !(byWords ? wordsAreOn() : byPicture || state.colour);
  if (byId("show-settings").hidden) form.hidePopover();
}

function offer(select, methods, nothing) {
  renew(
    select,
    html("option", { value: "" }, nothing),
    methods.map((value) => html("option", { value }, methodName(value))),
  );
}
