// Three ways to bring a picture: drop, paste and choose.

import { byId } from "./dom.js";
import { toast } from "./messages.js";
import { upload } from "./query.js";
import { go, searchFor } from "./state.js";
import { sentence } from "./words.js";

export const chooseFile = () => byId("file").click();

let latest;

async function searchWith(file) {
  latest = file;
  toast(`Reading ${file.name}…`, { lasting: true });
  try {
    const key = await upload(file);
    if (latest !== file) return;
    toast("");
    go(searchFor({ upload: key }));
  } catch (error) {
    toast(`Cannot search with ${file.name}. ${sentence(error.message)}`, { problem: true });
  }
}

export function acceptPictures() {
  byId("choose").addEventListener("click", chooseFile);
  byId("file").addEventListener("change", ({ target }) => {
    if (target.files.length) searchWith(target.files[0]);
    target.value = "";
  });
  addEventListener("paste", ({ clipboardData }) => {
    if (clipboardData.files.length) searchWith(clipboardData.files[0]);
  });
  addEventListener("dragover", (event) => {
    event.preventDefault();
    byId("drop").hidden = !event.dataTransfer.types.includes("Files");
  });
  byId("drop").addEventListener("dragleave", () => (byId("drop").hidden = true));
  addEventListener("drop", (event) => {
    if (event.target.closest?.("input")) return;
    event.preventDefault();
    byId("drop").hidden = true;
    const [file] = event.dataTransfer.files;
    if (file) searchWith(file);
    else
      toast("That is a link, not a picture. Copy the picture itself and paste it here.", {
        problem: true,
      });
  });
}
