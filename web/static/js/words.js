// Facts in plain words.

const METHODS = {
  appearance: "Colour and texture",
  semantic: "What it shows",
  watershed: "Fine detail",
  sieve: "Patches of colour",
};

export const methodName = (method) => (METHODS[method] ? `${METHODS[method]} (${method})` : method);

export const fileName = (path) => path.slice(path.lastIndexOf("/") + 1).toWellFormed();

export const folderOf = (path) => path.slice(0, path.lastIndexOf("/")) || "/";

export const counted = (number, noun) =>
  `${number.toLocaleString()} ${noun}${number === 1 ? "" : "s"}`;

export const dimensions = (image) => `${image.width} × ${image.height}`;

export const percent = (share) => `${share > 0 && share < 0.005 ? "<1" : Math.round(share * 100)}%`;

export const day = (date) => new Date(date).toLocaleDateString(undefined, { dateStyle: "medium" });

export const sentence = (text) => text[0].toUpperCase() + text.slice(1).replace(/\.?$/, ".");

export function fileSize(bytes) {
  const power = Math.min(3, Math.floor(Math.log10(Math.max(bytes, 1)) / 3));
  return `${Number((bytes / 1000 ** power).toPrecision(3))} ${["bytes", "kB", "MB", "GB"][power]}`;
}
