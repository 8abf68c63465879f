// The picture that is searched with: an indexed one, or an upload that lives as long as the page.

import { Refusal, get, post, send } from "./api.js";
import { toast } from "./messages.js";
import { fileSize } from "./phrases.js";
import { displayed } from "./picture.js";
import { listed } from "./state.js";

const SAMPLE_BYTES = 65536;

const uploads = new Map();

/** Returns what largePicture takes, with `key`, `regions(method)`, and `image` for the API. */
export async function queryOf(state, signal) {
  if (state.upload) {
    if (uploads.has(state.upload)) return uploads.get(state.upload);
    throw new Refusal(
      410,
      "uploads are never stored, so this one was lost when the page was loaded again",
    );
  }
  if (!state.id) return null;
  const found = await get(`images/${encodeURIComponent(state.id)}`, {}, signal);
  return query(`${found.id} ${found.version} ${found.path}`, found.id, displayed(found));
}

/** Have the server read a file, since browsers cannot show every format. Returns its key. */
export async function upload(file, signal) {
  const limit = Number(document.body.dataset.maxUpload);
  if (file.size > limit)
    throw new Refusal(413, `at ${fileSize(file.size)}, it is over the limit of ${limit >> 20} MiB`);
  // A copy, so that searches go on working if the file is moved.
  const bytes = await file.arrayBuffer().catch(() => {
    throw new Refusal(400, "it is a folder, or a file that the browser may not read");
  });
  const image = new Blob([bytes]);
  const reply = await send("preview", image, {}, signal);
  const url = URL.createObjectURL(await reply.blob());
  const [width, height] = reply.headers.get("Original-Size").split("x").map(Number);
  const key = keyOf(new Uint8Array(bytes));
  uploads.set(key, query(key, image, { name: file.name, small: url, large: url, width, height }));
  return key;
}

/** The same for the same file, so that choosing it again brings its searches back. */
function keyOf(bytes) {
  const step = Math.ceil(bytes.length / SAMPLE_BYTES);
  let hash = 0;
  for (let at = 0; at < bytes.length; at += step) hash = (Math.imul(hash, 31) + bytes[at]) >>> 0;
  return bytes.length.toString(36) + hash.toString(36);
}

const query = (key, image, appearance) => ({
  ...appearance,
  key,
  image,
  regions: (method) => post("describe", image, { method }),
});

/** The feedback without the marks that no search could take, or null if it has none such. */
export async function mendedFeedback(state) {
  const [liked, unliked] = [listed(state.like), listed(state.unlike)];
  const exists = (id) =>
    get(`images/${encodeURIComponent(id)}`).then(
      () => id,
      (error) => (error.status === 404 ? null : id),
    );
  const existing = async (ids) => (await Promise.all(ids.map(exists))).filter(Boolean);
  const like = await existing(liked);
  const unlike = await existing(unliked.filter((id) => id !== state.id && !liked.includes(id)));
  if (like.length + unlike.length === liked.length + unliked.length) return null;
  toast("A picture that you marked is gone, or was marked both ways. That mark is dropped.");
  return { like, unlike };
}
