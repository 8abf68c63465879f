// What the page says when it has no pictures to show.

import { byId, html, icon } from "./dom.js";
import { sentence } from "./words.js";

const TITLES = {
  0: "The server is not answering",
  404: "That picture is no longer in the index",
  409: "The index is not ready",
  410: "Choose your picture again",
  422: "That search took too long",
};

export const message = (symbol, title, ...rest) =>
  html("div", { class: "message" }, icon(symbol), html("h2", {}, title), ...rest);

export const paragraph = (text) => html("p", {}, text);

export const button = (label, onclick) => html("button", { class: "button", onclick }, label);

/** The server writes commands between backticks. */
export const withCode = (text) =>
  text.split("`").map((piece, place) => (place % 2 ? html("code", {}, piece) : piece));

export function refusal(error, ...actions) {
  if (error.status === undefined) console.error(error);
  return message(
    "warning",
    TITLES[error.status] ?? "That did not work",
    html("p", { role: "alert" }, withCode(sentence(error.message))),
    html(
      "div",
      { class: "actions" },
      actions,
      html("a", { class: "button", href: "./" }, "Show all pictures"),
    ),
  );
}

export const progressBar = (label, done, total) =>
  html("progress", { "aria-label": label, max: total || null, value: total ? done : null });

export const announce = (text) => (byId("announcer").textContent = text);

let toastTimer;

export function toast(text, { problem = false, lasting = false } = {}) {
  clearTimeout(toastTimer);
  byId("toast").textContent = text;
  byId("toast").classList.toggle("failed", problem);
  if (text && !lasting) toastTimer = setTimeout(() => toast(""), 9000);
}
