// The state of the index: a running build, its watcher, offline drives and failed files.

import { get } from "./api.js";
import { byId, html, icon, renew } from "./dom.js";
import { paragraph, progressBar } from "./messages.js";
import { counted, fileSize, methodName, sentence } from "./phrases.js";

const PAUSE_MILLISECONDS = 800;
const ROWS_SHOWN = 200;

const STAGES = {
  scanning: ({ done }) => `Looking through your folders${done ? `: ${counted(done, "file")}` : ""}`,
  downloading: ({ done, total }) =>
    `Downloading the model: ${fileSize(done)} of ${fileSize(total)}`,
  preparing: () => "Getting ready",
  compiling: ({ done }) => `Compiling, for the first run only${done ? `: step ${done}` : ""}`,
  warming: () => "Warming up: slow on the first run only",
  indexing: ({ done, total }) => `Indexing: ${done.toLocaleString()} of ${counted(total, "file")}`,
  publishing: () => "Finishing the index",
};
const ROOT_REASONS = {
  missing: ["is not there", "Connect its drive, or run `lookalike relocate` if it has moved"],
  unreadable: ["cannot be read", "Check its permissions"],
  empty: ["is empty", "Connect its drive, or run `lookalike forget` if its pictures are gone"],
  "no pictures": ["holds no pictures", "Run `lookalike forget` if they are gone for good"],
};

/**
 * The last answer of /api/status, with that of /api/server as `server`. `refusal` says why there is
 * no newer one.
 */
export let status = {};

let listener = () => {};
let timer;
const dismissed = new Set();

byId("show-status").addEventListener("click", () => {
  byId("status").showModal();
  show();
});
document.addEventListener("visibilitychange", () => checkStatus());

/** Resolves once the status is known. After that, `onCheck(changed)` hears of each look at it. */
export async function followStatus(onCheck) {
  await checkStatus();
  listener = onCheck;
}

export async function checkStatus({ changed = false } = {}) {
  clearTimeout(timer);
  if (document.hidden && status.server) return;
  const before = JSON.stringify(status);
  status = await fetchStatus();
  changed ||= JSON.stringify(status) !== before;
  if (changed) show();
  clearTimeout(timer);
  timer = setTimeout(checkStatus, PAUSE_MILLISECONDS);
  listener(changed);
}

async function fetchStatus() {
  let { server } = status;
  try {
    if (!server || server.warming_up || status.refusal) server = await get("server");
    return { ...(await get("status")), server };
  } catch ({ status: code, message }) {
    // What was known still holds while the server is away.
    return { ...(code === 409 ? {} : status), server, refusal: { status: code, message } };
  }
}

export function progress(building) {
  const text = STAGES[building.stage]?.(building) ?? sentence(building.stage);
  return html(
    "div",
    { class: "progress" },
    html("p", {}, text),
    progressBar(text.split(":")[0], building.done, building.total),
  );
}

/** Why a folder is offline and, if the index holds pictures of it, what to do about that. */
export function rootProblem({ path, reason, images }) {
  if (!reason) return null;
  const [fact, remedy] = ROOT_REASONS[reason];
  if (!images) return `${path} ${fact}.`;
  return `${path} ${fact}, so its ${counted(images, "picture")} can be searched but not opened. ${remedy}.`;
}

function show() {
  const { roots = [], failed = [], images, building, refusal, server } = status;
  const problems = failed.length + roots.filter((root) => root.reason).length;
  Object.assign(byId("problem-count"), {
    hidden: !problems,
    textContent: problems > 99 ? "99+" : problems,
  });
  const busy = building ?? (server?.warming_up && { stage: "warming" });
  renew(byId("activity"), images > 0 && !refusal && busy && progress(busy));
  renew(byId("warnings"), images > 0 && warnings().map(warning));
  if (byId("status").open)
    renew(byId("status-body"), status.roots ? details() : paragraph(sentence(refusal.message)));
}

function warnings() {
  const { refusal, watcher, building, unfinished, error, roots } = status;
  const all = refusal
    ? [sentence(refusal.message)]
    : [
        watcher?.state === "restarting" &&
          "Watching your folders has stopped, and is starting again. Changes show once it has.",
        !building && error && `The last build stopped: ${error}.`,
        !building &&
          !error &&
          unfinished &&
          "The last build did not finish, so pictures may be missing. Run `lookalike build`.",
        ...roots.filter((root) => root.images).map(rootProblem),
      ];
  for (const text of dismissed) if (!all.includes(text)) dismissed.delete(text);
  return all.filter((text) => text && !dismissed.has(text));
}

function warning(text) {
  const onclick = () => {
    dismissed.add(text);
    show();
  };
  return html(
    "div",
    { class: "note warn" },
    icon("warning"),
    paragraph(text),
    html(
      "button",
      { class: "button quiet round", "aria-label": "Dismiss", onclick },
      icon("close"),
    ),
  );
}

function details() {
  const { images, index, roots, coverage, keypoints, failed, notes, skipped, watcher } = status;
  const row = (name, note, kind) =>
    html("li", {}, html("span", {}, name), paragraph(note, { class: `hint ${kind ?? ""}` }));
  const section = (title, items, draw, hint) =>
    items.length > 0 &&
    html(
      "section",
      {},
      html("h3", {}, title),
      hint && paragraph(hint, { class: "hint" }),
      html("ul", {}, items.slice(0, ROWS_SHOWN).map(draw)),
      items.length > ROWS_SHOWN &&
        paragraph("`lookalike status` lists the rest.", { class: "hint" }),
    );
  const share = (count) => (count === images ? "all pictures" : counted(count, "picture"));
  const watching = !watcher
    ? "Not watched: changes show after `lookalike build`."
    : watcher.state === "running"
      ? `Watched: changes show by themselves.${restarts(watcher)}`
      : `The watcher has stopped, and is starting again.${restarts(watcher)}`;
  return [
    html("p", {}, html("b", {}, counted(images, "picture")), ` in ${index}`),
    status.building && progress(status.building),
    section(
      "Folders",
      roots,
      (root) => [
        root.reason
          ? row(root.path, rootProblem(root).replace(root.path, "It"), "problem")
          : row(root.path, counted(root.images, "picture")),
        root.warnings.map((text) => row("", sentence(text), "problem")),
      ],
      watching,
    ),
    section(
      "Ways to search",
      [
        ["This very picture or thing (keypoints)", share(keypoints)],
        ...Object.entries(coverage).map(([name, count]) => [methodName(name), share(count)]),
        ...("words" in coverage ? [] : [[methodName("words"), "off: type a word to turn it on"]]),
      ],
      ([name, note]) => row(name, note),
    ),
    section(`${counted(failed.length, "file")} could not be read`, failed, (file) =>
      row(file.path, file.reason + (file.passing ? "; it will be tried again" : ""), "problem"),
    ),
    section("Indexed, with a flaw", notes, ({ path, note }) => row(path, note)),
    section(
      "Files that were passed over",
      Object.entries(skipped),
      ([extension, count]) =>
        row(extension.startsWith(".") ? extension : "No extension", counted(count, "file")),
      "These are not pictures, or not of a kind that this installation reads. " +
        "A camera's RAW files need the `lookalike[raw]` extra.",
    ),
  ];
}

const restarts = (watcher) =>
  watcher.restarts ? ` It has been restarted ${counted(watcher.restarts, "time")}.` : "";
