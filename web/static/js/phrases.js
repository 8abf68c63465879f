// Facts in plain words.

const METHODS = {
  words: "What it shows, and words",
  semantic: "What it shows",
  appearance: "Colour and texture",
  watershed: "Fine detail",
  sieve: "Patches of colour",
};

export const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);

export const methodName = (method) => (METHODS[method] ? `${METHODS[method]} (${method})` : method);

export const fileName = (path) => path.slice(path.lastIndexOf("/") + 1).toWellFormed();

export const folderOf = (path) => path.slice(0, path.lastIndexOf("/")) || "/";

export const nameOf = (image) => image.key ?? fileName(image.path);

export const counted = (number, noun, plural = `${noun}s`) =>
  `${number.toLocaleString()} ${number === 1 ? noun : plural}`;

export const dimensions = (image) => `${image.width} × ${image.height}`;

export const percent = (share) => `${share > 0 && share < 0.005 ? "<1" : Math.round(share * 100)}%`;

const dateFormat = (options) => {
  const { format } = new Intl.DateTimeFormat(undefined, options);
  return (date) => format(new Date(`${date.slice(0, 10)}T12:00`));
};

export const day = dateFormat({ dateStyle: "medium" });

export const month = dateFormat({ month: "long", year: "numeric" });

export const shortMonth = dateFormat({ month: "short" });

export const sentence = (text) => text[0].toUpperCase() + text.slice(1).replace(/\.?$/, ".");

export function fileSize(bytes) {
  const power = Math.min(4, Math.floor(Math.log10(Math.max(bytes, 1)) / 3));
  const unit = ["bytes", "kB", "MB", "GB", "TB"][power];
  return `${Number((bytes / 1000 ** power).toPrecision(3))} ${unit}`;
}

/** For each path, its file's name and the run of folders that it does not share with the others. */
export function differences(paths) {
  const folders = paths.map((path) => path.toWellFormed().split("/").slice(0, -1));
  const shared = (at) => folders.every((each) => each.length && each.at(at) === folders[0].at(at));
  // Each keeps a folder, so that no caption is left without one.
  const trim = (at, cut) => {
    while (shared(at) && folders.every((each) => each.length > 1)) folders.forEach(cut);
  };
  trim(0, (each) => each.shift());
  trim(-1, (each) => each.pop());
  return paths.map((path, place) => ({ name: fileName(path), folder: folders[place].join("/") }));
}
