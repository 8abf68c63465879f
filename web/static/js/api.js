// Calls to the server.

import { encode } from "./querystring.js";

export class Refusal extends Error {
  /** `status` is 0 if the server could not be reached. */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

export const pictureUrl = (image, kind) => `api/images/${image.id}/${kind}?v=${image.version}`;

export const fileUrl = (image) => `api/images/${image.id}/file`;

export const get = async (path, options = {}, signal) =>
  (await call(`api/${path}?${encode(options)}`, { signal })).json();

/** `image` is an id or a file. */
export function send(path, image, options = {}, signal) {
  const body = new FormData();
  // Some characters of a file's own name would not survive in a header.
  if (image instanceof Blob) body.append("image", image, "upload");
  else if (image) body.append("image", image);
  return call(`api/${path}?${encode(options)}`, { method: "POST", body, signal });
}

export const post = async (...request) => (await send(...request)).json();

/** Ask for a change. */
export async function write(path, fields, options = {}) {
  const headers = { "Content-Type": "application/json" };
  const request = { method: "POST", headers, body: JSON.stringify(fields) };
  return (await call(`api/${path}?${encode(options)}`, request)).json();
}

/** Rejects with the reason why a URL cannot be had, which an image or a download never tells. */
export async function probe(url) {
  await (await call(url)).body.cancel();
}

async function call(url, request) {
  const reply = await fetch(url, request).catch((error) => {
    throw error.name === "AbortError"
      ? error
      : new Refusal(
          0,
          "the server cannot be reached: check the connection, and that it is running",
        );
  });
  if (reply.ok) return reply;
  if (reply.status === 401) location.reload();
  const body = await reply.json().catch(() => ({}));
  throw new Refusal(
    reply.status,
    body.error ?? `the server answered ${reply.status} ${reply.statusText}`,
  );
}
