// The picture that is searched with: an indexed one, or an upload that lives as long as the page.

import { Refusal, get, pictureUrl, post, send } from "./api.js";
import { fileName, fileSize } from "./words.js";

const uploads = new Map();

/** Returns {key, image, name, small, large, regions(method)}; `image` is what the API takes. */
export async function queryOf(state) {
  if (state.upload) {
    if (uploads.has(state.upload)) return uploads.get(state.upload);
    throw new Refusal(
      410,
      "uploads are never stored, so this one was lost when the page was loaded again",
    );
  }
  if (!state.id) return null;
  const found = await get(`images/${encodeURIComponent(state.id)}`);
  return query(`${found.id} ${found.version}`, found.id, fileName(found.path), {
    small: pictureUrl(found, "thumbnail"),
    large: pictureUrl(found, "preview"),
    width: found.width,
    height: found.height,
  });
}

/** Have the server read a file, since browsers cannot show every format. Returns its key. */
export async function upload(file) {
  const limit = Number(document.body.dataset.maxUpload);
  if (file.size > limit) {
    throw new Refusal(413, `at ${fileSize(file.size)}, it is over the limit of ${limit >> 20} MiB`);
  }
  const reply = await send("preview", file);
  const url = URL.createObjectURL(await reply.blob());
  const [width, height] = reply.headers.get("Original-Size").split("x").map(Number);
  const key = Date.now().toString(36);
  uploads.set(key, query(key, file, file.name, { small: url, large: url, width, height }));
  return key;
}

const query = (key, image, name, appearance) => ({
  key,
  image,
  name,
  ...appearance,
  regions: (method) => post("describe", image, { method }),
});
