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

export const get = async (path, options = {}, signal) =>
  (await call(path, options, { signal })).json();

/** `image` is an id or a file. */
export function send(path, image, options = {}, signal) {
  const body = new FormData();
  // Some characters of a file's own name would not survive in a header.
  if (image instanceof Blob) body.append("image", image, "upload");
  else body.append("image", image);
  return call(path, options, { method: "POST", body, signal });
}

export const post = async (...request) => (await send(...request)).json();

async function call(path, options, request) {
  const reply = await fetch(`api/${path}?${encode(options)}`, request).catch((error) => {
    throw error.name === "AbortError"
      ? error
      : new Refusal(0, "check that Lookalike is still running");
  });
  if (reply.ok) return reply;
  if (reply.status === 401) location.reload();
  const body = await reply.json().catch(() => ({}));
  throw new Refusal(
    reply.status,
    body.error ?? `the server answered ${reply.status} ${reply.statusText}`,
  );
}
