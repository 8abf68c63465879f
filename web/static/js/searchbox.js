// The one box: words are typed in it, and a picture is dropped, pasted or chosen.

import { byId, html, icon, put } from "./dom.js";
import { toast } from "./messages.js";
import { sentence } from "./phrases.js";
import { upload } from "./query.js";
import { REGIONS, change, current, endSearch, go, none, searchFor, thisVisit } from "./state.js";
import { joinWords, splitWords } from "./words.js";

const PICTURE = ["id", "upload", "box", ...REGIONS, "part", "expand", "matches"];
const WAYS_TO_COMPARE = ["method", "metric", "versus", "max_distance", "versus_distance"];

const field = byId("words");
let latestFile;

export const chooseFile = () => byId("file").click();

/** Take something out of the search, and end the search if nothing is left to look for. */
export function narrow(changes) {
  const { id, upload, text, colour } = { ...current(), ...changes };
  if (id || upload || text?.length || colour) change(changes);
  else endSearch();
}

export function showWords(state) {
  field.value = joinWords(state);
}

export function showPicture(query) {
  const invitation =
    innerWidth > 520 ? "Type what you are looking for, or drop a picture" : "Search";
  field.placeholder = query ? "Add words" : invitation;
  byId("search-picture").hidden = !query;
  put(byId("search-picture"), query && [html("img", { src: query.small, alt: "" }), icon("close")]);
}

function searchByWords() {
  const words = splitWords(field.value);
  const state = current();
  if (matchMedia("(hover: none)").matches) field.blur(); // puts the keyboard away
  const beside = state.id || state.upload || state.colour;
  // Only `words` knows text, and distances have a scale of their own in each search.
  const fresh = { ...words, ...none([...WAYS_TO_COMPARE, ...REGIONS, "view"]) };
  if (beside) change(fresh);
  else if (words.text.length) go({ ...searchFor({}), ...fresh });
  else if (words.without.length) toast("Say what to look for too, as in “beach, -people”.");
  else if (state.text) endSearch();
}

async function searchByFile(file) {
  const signal = thisVisit();
  latestFile = file;
  toast(`Reading ${file.name}…`, { lasting: true });
  try {
    const key = await upload(file, signal);
    if (latestFile !== file) return;
    signal.throwIfAborted();
    toast("");
    const again = key === current().upload;
    go(again ? current() : searchFor({ upload: key }), { place: again && "resumed" });
  } catch (error) {
    if (latestFile !== file) return;
    if (signal.aborted) toast("");
    else toast(`Cannot search with ${file.name}. ${sentence(error.message)}`, { problem: true });
  }
}

function onDrop(event) {
  const { files, items } = event.dataTransfer;
  if (!files.length && event.target.closest?.("input")) return;
  event.preventDefault();
  byId("drop").hidden = true;
  const refuse = (text) => toast(text, { problem: true });
  if (items[0]?.webkitGetAsEntry()?.isDirectory)
    refuse("That is a folder. Drop one picture, or index the folder with `lookalike build`.");
  else if (files.length) searchByFile(files[0]);
  else refuse("That is a link, not a picture. Copy the picture itself and paste it here.");
}

byId("search").addEventListener("submit", (event) => {
  event.preventDefault();
  searchByWords();
});
byId("search-picture").addEventListener("click", () => narrow(none(PICTURE)));
byId("choose").addEventListener("click", chooseFile);
byId("file").addEventListener("change", ({ target }) => {
  if (target.files.length) searchByFile(target.files[0]);
  target.value = "";
});
addEventListener("paste", (event) => {
  if (!event.clipboardData.files.length) return;
  event.preventDefault();
  searchByFile(event.clipboardData.files[0]);
});
addEventListener("dragover", (event) => {
  event.preventDefault();
  byId("drop").hidden = !event.dataTransfer.types.includes("Files");
});
byId("drop").addEventListener("dragleave", () => (byId("drop").hidden = true));
addEventListener("drop", onDrop);
addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target.closest("input, select, dialog")) return;
  event.preventDefault();
  field.select();
});
