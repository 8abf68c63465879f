// Words: how they are typed, and how the method that knows them is turned on.

import { get, write } from "./api.js";
import { html } from "./dom.js";
import { button, complain, message, paragraph } from "./messages.js";
import { fileSize, sentence } from "./phrases.js";
import { checkStatus, progress, status } from "./status.js";

// After an optional minus, a quoted phrase, or else all up to a comma or the next minus.
const TERM =
  /(-|without\s+)?(?:["“]([^"”]*)["”]|([^,，、\s].*?)(?=[,，、]|\s+-\S|\s+without\s|$))/giu;

/** "dog, red ball -cat" seeks a dog and a red ball, without a cat; so does "… without a cat". */
export function splitWords(typed) {
  const words = { text: [], without: [] };
  for (const [, minus, quoted, plain] of typed.matchAll(TERM)) {
    const term = (quoted ?? plain).trim();
    if (term) words[minus ? "without" : "text"].push(term);
  }
  return words;
}

export function joinWords({ text = [], without = [] }) {
  const quote = (term) => (splitWords(term).text[0] === term ? term : `"${term}"`);
  return [...text.map(quote), ...without.map((term) => `-${quote(term)}`)].join(", ");
}

let asked = false;

export const wordsAreOn = () => status.coverage?.words > 0;

/** What stands in for the results of a search by words, until some picture is described. */
export async function offerWords(signal) {
  const { building, error } = status;
  if ("words" in status.coverage && (building || (asked && !error)))
    return message(
      "words",
      "Turning on search by words",
      progress(building ?? { stage: "preparing" }),
      paragraph("Your results appear here as soon as the first pictures are described."),
    );
  const [{ download_size: size }] = (await get("methods", { name: "words" }, signal)).methods;
  async function turnOn({ target }) {
    target.disabled = true;
    await write("methods", { name: "words" }).then(() => (asked = true), complain);
    await checkStatus({ changed: true });
  }
  const label = `${error ? "Try again" : "Turn it on"}${size ? ` (${fileSize(size)} download)` : ""}`;
  return message(
    "words",
    "Search by words is off",
    paragraph(
      "It needs a model that is downloaded once, and one more pass over your pictures. " +
        "They never leave the computer that Lookalike runs on.",
    ),
    error && paragraph(sentence(error), { class: "problem", role: "alert" }),
    status.server.read_only
      ? html("code", {}, "lookalike build --method words")
      : button(label, turnOn, "primary"),
  );
}
