// What the page says when it has no pictures to show, or something to ask.

import { byId, html, icon, put } from "./dom.js";
import { sentence } from "./phrases.js";

const TOAST_MILLISECONDS = 12_000;
const TITLES = {
  0: "The server is not answering",
  404: "That picture is no longer in the index",
  409: "The index is not ready",
  410: "Choose your picture again",
  422: "That search took too long",
  503: "The server is busy",
};

export const message = (symbol, title, ...rest) =>
  html("div", { class: "message" }, icon(symbol), html("h2", {}, title), ...rest);

/** The server writes commands between backticks, and so does the page. */
export const paragraph = (text, attributes = {}) =>
  html(
    "p",
    attributes,
    text.split("`").map((piece, place) => (place % 2 ? html("code", {}, piece) : piece)),
  );

export const button = (label, onclick, kind = "") =>
  html("button", { class: `button ${kind}`, type: "button", onclick }, label);

export const toggle = (label, pressed, onclick) =>
  html("button", { class: "button small", "aria-pressed": String(pressed), onclick }, label);

/** One part of a search, which a click takes away. */
export const chip = (label, onclick, ...content) =>
  html(
    "button",
    { class: "button small chip", title: "Remove", "aria-label": `Remove ${label}`, onclick },
    content.length ? content : html("span", {}, label),
    icon("close"),
  );

export const actions = (...buttons) => html("div", { class: "actions" }, buttons);

export function refusal(error, ...remedies) {
  if (error.status === undefined) console.error(error);
  return message(
    "warning",
    TITLES[error.status] ?? "That did not work",
    paragraph(sentence(error.message), { role: "alert" }),
    actions(remedies),
  );
}

export const progressBar = (label, done, total) =>
  html("progress", { "aria-label": label, max: total || null, value: total ? done : null });

export const announce = (text) => (byId("announcer").textContent = text);

let toastTimer;

export function toast(text, { problem = false, lasting = false, undo } = {}) {
  clearTimeout(toastTimer);
  const undoOnce = () => {
    toast("");
    undo();
  };
  put(byId("toast"), text && paragraph(text), undo && button("Undo", undoOnce));
  byId("toast").classList.toggle("failed", problem);
  if (text && !lasting) toastTimer = setTimeout(() => toast(""), TOAST_MILLISECONDS);
}

export const complain = (error) => toast(sentence(error.message), { problem: true });

/** Resolves to whether the user pressed the button named `yes`. */
export function ask(title, yes, ...content) {
  const dialog = byId("question");
  byId("question-title").textContent = title;
  byId("question-yes").textContent = yes;
  put(byId("question-body"), content);
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.returnValue === "yes")));
}

for (const sheet of document.querySelectorAll("dialog.sheet"))
  sheet.addEventListener("click", ({ target }) => target === sheet && sheet.close());
